package debugfile

import (
	"context"
	"fmt"
	"io"
)

// What one package or download may expand to. Real packages grow up to about tenfold.
const (
	maxBytes     = 16 << 30
	maxFiles     = 10_000
	anyExpansion = 64 << 20
	maxExpansion = 100
)

var (
	errTooLarge = fmt.Errorf("it expands past the limit of %d MiB plus %d times its size, of %d GiB, or of %d ELF files. If it is a real package, unpack it and pass the directory",
		anyExpansion>>20, maxExpansion, maxBytes>>30, maxFiles)
	errLongDownload = fmt.Errorf("its file is past the limit of %d GiB", maxBytes>>30)
)

// A bounded reader fails with errTooLarge past so many bytes, and once its context ends.
type bounded struct {
	ctx      context.Context
	r        io.Reader
	left     int64
	progress func(bytes int) // may be nil
}

func (b *bounded) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, errTooLarge // bufio reads on for as long as bytes come
	}
	if b.progress != nil {
		b.progress(n)
	}
	return n, err
}
