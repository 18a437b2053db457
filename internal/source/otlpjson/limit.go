package otlpjson

import (
	"bytes"
	"fmt"
	"io"

	"github.com/chtrace/chtrace/internal/core/input"
)

// batchLimits bound one batch, which is decoded whole.
type batchLimits struct {
	size input.Size
	// values bounds its JSON values too, since an empty span of three bytes takes nearly two hundred in memory.
	values int
}

var defaultLimits = batchLimits{size: 128 << 20, values: 4_000_000}

// A limitedReader fails once too much has been read since it was made or reset.
type limitedReader struct {
	in     io.Reader
	limits batchLimits
	size   input.Size
	values int // estimated by counting commas
}

func (l *limitedReader) reset() {
	l.size = 0
	l.values = 0
}

func (l *limitedReader) Read(p []byte) (int, error) {
	if l.size > l.limits.size || l.values > l.limits.values {
		return 0, fmt.Errorf("it is larger than the limit of %s or %g million values; export smaller batches, one a line",
			l.limits.size, float64(l.limits.values)/1e6)
	}
	// Short reads keep the decoder from running far into the next batch.
	n, err := l.in.Read(p[:min(len(p), 64<<10)])
	l.size += input.Size(n)
	l.values += bytes.Count(p[:n], []byte{','})
	return n, err
}
