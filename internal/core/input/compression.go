package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/chtrace/chtrace/internal/core/progress"
)

// Real dumps shrink about a hundredfold, and those of idle servers some ten times more.
const (
	maxSize      = 1 << 40
	maxExpansion = 5000
	anyExpansion = 256 << 20 // content up to this size may have any ratio
	maxWindow    = 128 << 20 // of zstd and xz; the most that their presets ask for
)

var errTooLarge = fmt.Errorf("it decompresses to more than the limit of %d times its size or %d TiB; if it is a real dump, pipe it in decompressed", maxExpansion, maxSize>>40)

// CheckExpansion fails if content is too large for the stored bytes that it came from.
func CheckExpansion(size, stored int64) error {
	if size > maxSize || size > anyExpansion && size/maxExpansion > stored {
		return errTooLarge
	}
	return nil
}

type compression struct {
	name, magic string
	open        func(io.Reader) (io.Reader, error)
}

const longestMagic = 6

var compressions = []compression{
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", "\x28\xb5\x2f\xfd", openZstd},
	{"zstd", "\x50\x2a\x4d\x18", openZstd}, // the skippable frame that pzstd begins with
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.Reader, error) { return xz.ReaderConfig{DictCap: maxWindow}.NewReader(r) }},
	{"lz4", "\x04\x22\x4d\x18", func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }},
}

func openZstd(r io.Reader) (io.Reader, error) {
	d, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

func compressionOf(magic []byte) *compression {
	for i, c := range compressions {
		if bytes.HasPrefix(magic, []byte(c.magic)) {
			return &compressions[i]
		}
	}
	return nil
}

// Compressed reports whether a stream that starts with head is compressed.
func Compressed(head []byte) bool { return compressionOf(head) != nil }

// Decompress unpacks a stream, or passes a plain one through. The caller must bound what it reads.
func Decompress(in *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := in.Peek(longestMagic) // the next read repeats an error
	c := compressionOf(magic)
	if c == nil {
		return io.NopCloser(in), nil
	}
	r, err := c.open(in)
	if closer, ok := r.(io.ReadCloser); ok {
		return closer, err
	}
	return io.NopCloser(r), err
}

func (c *compression) unpack(out io.Writer, in io.Reader, source *counter) error {
	r, err := c.open(in)
	if err == nil {
		if closer, ok := r.(io.Closer); ok {
			defer closer.Close()
		}
		_, err = io.Copy(out, &limited{r: r, source: source})
	}
	_, wideXZ := errors.AsType[*lzma.ErrDictSize](err)
	switch {
	case err == nil || err == errTooLarge:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Cut(fmt.Errorf("its %s stream has no end", c.name))
	case wideXZ:
		return fmt.Errorf("the xz stream needs a dictionary larger than the limit of %d MiB; pipe it in from xz -dc", maxWindow>>20)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd stream is damaged, or needs a window larger than the limit of %d MiB; pipe it in from zstd -dc --long=31", maxWindow>>20)
	case c.name == "xz":
		return fmt.Errorf("the xz stream is damaged or, as INTO OUTFILE writes it, has a filter that chtrace lacks (%w); pipe it in from xz -dc", err)
	}
	return fmt.Errorf("the %s stream is damaged: %w", c.name, err)
}

// A counter counts the bytes read. A decoder may read it from a goroutine of its own.
type counter struct {
	io.Reader
	n    atomic.Int64
	line *progress.Line
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n.Add(int64(n))
	c.line.Add(n)
	return n, err
}

// limited fails once it has given too much for what its source gave.
type limited struct {
	r      io.Reader
	source *counter
	n      int64
}

func (l *limited) Read(p []byte) (int, error) {
	if err := CheckExpansion(l.n, l.source.n.Load()); err != nil {
		return 0, err
	}
	n, err := l.r.Read(p)
	l.n += int64(n)
	return n, err
}
