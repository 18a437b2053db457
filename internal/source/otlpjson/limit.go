package otlpjson

import (
	"bytes"
	"fmt"
	"io"
)

// A batch is decoded whole, and an empty span of three bytes then takes
// nearly two hundred. So its values are bounded too, by counting commas.
const (
	maxBatchBytes  = 128 << 20
	maxBatchValues = 4_000_000
)

var errLargeBatch = fmt.Errorf("it is larger than the limit of %d MiB or %d million values; export smaller batches, one a line", maxBatchBytes>>20, maxBatchValues/1_000_000)

// A batchLimit fails once too much has been read since it was made or reset.
type batchLimit struct {
	in           io.Reader
	size, values int
}

func (l *batchLimit) reset() { l.size, l.values = 0, 0 }

func (l *batchLimit) Read(p []byte) (int, error) {
	if l.size > maxBatchBytes || l.values > maxBatchValues {
		return 0, errLargeBatch
	}
	// Short reads keep the decoder from running far into the next batch.
	n, err := l.in.Read(p[:min(len(p), 64<<10)])
	l.size, l.values = l.size+n, l.values+bytes.Count(p[:n], []byte{','})
	return n, err
}
