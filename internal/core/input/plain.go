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

// regularSize returns the size of the file at a path, and whether that is a regular file.
func regularSize(path string) (size int64, regular bool) {
	if path == "-" {
		return 0, false
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, false
	}
	return info.Size(), info.Mode().IsRegular()
}

// openPlain opens a regular file without compression.
// It returns nil for any other input, and for one that cannot be read.
func openPlain(ctx context.Context, path string) io.ReadCloser {
	if _, regular := regularSize(path); !regular {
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
	return &plainFile{file: file, ctx: ctx, line: progress.From(ctx)}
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

// withoutPath strips the path from an error of the file system, since callers name the file themselves.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
