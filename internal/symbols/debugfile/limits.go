package debugfile

import (
	"context"
	"fmt"
	"io"
)

// What one package or download may expand to. Real packages grow up to about tenfold.
const (
	maxBytes      = 16 << 30
	maxFiles      = 10_000
	baseAllowance = 64 << 20 // for a package of any size
	maxExpansion  = 100      // times its size, on top of that
)

var (
	errTooLarge = fmt.Errorf("it expands past the limit of %d MiB plus %d times its size, "+
		"of %d GiB, or of %d ELF files. If it is a real package, unpack it and pass the directory",
		baseAllowance>>20, maxExpansion, maxBytes>>30, maxFiles)
	errLongDownload = fmt.Errorf("its file is past the limit of %d GiB", maxBytes>>30)
)

// A boundedReader fails with errTooLarge past so many bytes, and once its context ends.
type boundedReader struct {
	ctx      context.Context
	r        io.Reader
	left     int64
	progress func(bytes int) // may be nil
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		return 0, errTooLarge // bufio reads on for as long as bytes come
	}
	if b.progress != nil {
		b.progress(n)
	}
	return n, err
}
