package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/chtrace/chtrace/internal/core/progress"
)

// A plainFile is a regular file without compression. It neither blocks nor has
// work to overlap with parsing, so a goroutine would only add a copy.
type plainFile struct {
	file *os.File
	ctx  context.Context
	line *progress.Line
}

// openPlain returns nil for any other input, and for one that cannot be read.
func openPlain(ctx context.Context, path string) io.ReadCloser {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	magic := make([]byte, longestMagic)
	if _, err := file.ReadAt(magic, 0); err != nil || compressionOf(magic) != nil {
		file.Close()
		return nil
	}
	return &plainFile{file, ctx, progress.From(ctx)}
}

func (f *plainFile) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.file.Read(p)
	f.line.Add(n)
	return n, withoutPath(err)
}

func (f *plainFile) Close() error { return f.file.Close() }

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
