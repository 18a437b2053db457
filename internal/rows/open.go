package rows

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferSize = 256 << 10

// openText returns a file's content as UTF-8. The work runs in a goroutine, so
// that it overlaps with parsing, and so that a blocked open or read, which
// nothing can interrupt, is left behind when ctx ends.
func openText(ctx context.Context, path string) io.ReadCloser {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	stdin := os.Stdin
	go func() {
		defer stop()
		out := bufio.NewWriterSize(w, bufferSize)
		err := copyText(out, path, stdin)
		_ = out.Flush() // fails only when nobody is reading
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err // File.Fail adds the path
		}
		w.CloseWithError(err)
	}()
	return r
}

func copyText(out io.Writer, path string, stdin *os.File) error {
	file := stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	in := bufio.NewReaderSize(file, bufferSize)
	magic, err := in.Peek(4)
	if err != nil && err != io.EOF {
		return err
	}
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		r, err := gzip.NewReader(in)
		if err == nil {
			err = decode(out, r)
		}
		return unpackError("gzip", err)
	case isZstd(magic):
		r, err := zstd.NewReader(in)
		if err == nil {
			defer r.Close()
			err = decode(out, r)
		}
		return unpackError("zstd", err)
	}
	return decode(out, in)
}

// isZstd accepts a data frame, or the skippable frame that pzstd begins with.
func isZstd(magic []byte) bool {
	return string(magic) == "\x28\xb5\x2f\xfd" || string(magic) == "\x50\x2a\x4d\x18"
}

func decode(out io.Writer, in io.Reader) error {
	_, err := io.Copy(out, transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	return err
}

func unpackError(compression string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Cut(fmt.Errorf("its %s stream has no end", compression))
	}
	return fmt.Errorf("the %s stream is damaged: %w", compression, err)
}
