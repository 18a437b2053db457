// Package output writes result files whole or not at all.
package output

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/internal/core/env"
)

// A File is a result that takes its place only when it is committed.
type File struct {
	path   string // as the user gave it
	target string // behind any links; empty when writing directly
	file   *os.File
	made   []string // folders that Create made, deepest first
}

// Create starts a result beside its destination, so that a path which cannot
// be written fails before any work is done. It refuses to replace an input.
// Devices and pipes are written directly.
func Create(environment env.Env, name string, inputs []string) (*File, error) {
	path := environment.Path(name)
	f := &File{path: name, target: path}
	mode := fs.FileMode(0o666)
	existing, err := os.Stat(path)
	if err == nil {
		isExisting := func(input string) bool {
			info, err := stat(environment, input)
			return err == nil && os.SameFile(existing, info)
		}
		if existing.Mode().IsRegular() && slices.ContainsFunc(inputs, isExisting) {
			return nil, fmt.Errorf("%s is an input, and would be replaced. Choose another --output", name)
		}
		if !existing.Mode().IsRegular() {
			f.target = ""
			f.file, err = os.OpenFile(path, os.O_WRONLY, 0)
			return f, f.explain(err)
		}
		if f.target, err = filepath.EvalSymlinks(path); err != nil {
			return nil, f.explain(err)
		}
		mode = existing.Mode().Perm()
	}
	folder := filepath.Dir(f.target)
	f.made = absent(folder)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		f.removeFolders()
		return nil, f.explain(err)
	}
	f.file, err = os.OpenFile(filepath.Join(folder, ".chtrace-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		f.removeFolders()
	} else if existing != nil {
		// The umask must not narrow the mode of a replaced file. Some file systems have no modes.
		_ = f.file.Chmod(mode)
	}
	return f, f.explain(err)
}

// stat describes an input, which may be a stdin that was redirected from a file.
func stat(environment env.Env, input string) (fs.FileInfo, error) {
	if stdin, ok := environment.Stdin.(fs.File); ok && input == "-" {
		return stdin.Stat()
	}
	return os.Stat(environment.Path(input))
}

// Commit fills the file and moves it into place, unless ctx ends first.
func (f *File) Commit(ctx context.Context, write func(io.Writer) error) error {
	if err := write(Interruptible(ctx, f)); err != nil {
		return err
	}
	err := f.file.Close()
	if err == nil && f.target != "" {
		err = os.Rename(f.file.Name(), f.target)
	}
	return f.explain(err)
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	return n, f.explain(err)
}

// Discard removes what was not committed.
func (f *File) Discard() {
	f.file.Close()
	if f.target != "" {
		os.Remove(f.file.Name())
	}
	f.removeFolders()
}

// absent lists a folder and its parents, up to the first that exists.
func absent(folder string) (folders []string) {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		folders = append(folders, folder)
	}
	return folders
}

// removeFolders removes those that Create made and that are still empty.
func (f *File) removeFolders() {
	for _, folder := range f.made {
		os.Remove(folder)
	}
}

// explain names the destination instead of the temporary file.
func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot write %s: %w. Choose another --output", f.path, err)
}

// Interruptible returns a writer that fails once ctx has ended.
func Interruptible(ctx context.Context, w io.Writer) io.Writer { return interruptible{ctx, w} }

type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (i interruptible) Write(p []byte) (int, error) {
	if err := context.Cause(i.ctx); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}
