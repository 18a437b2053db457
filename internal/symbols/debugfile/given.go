package debugfile

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/progress"
)

const rpmMagic = "\xed\xab\xee\xdb"

// contents are the ELF files that one of Paths holds, and the notices about reading it.
type contents struct {
	files   []*file
	notices []chtrace.Notice
}

// givenAt returns the files that one of Paths holds: at least one.
// If the path is gone, they are those that it held and that are still open.
func (f *Finder) givenAt(ctx context.Context, path string) ([]*file, error) {
	earlier := f.contents[path]
	files := slices.DeleteFunc(slices.Clone(earlier.files), func(file *file) bool { return !file.isOpen() })
	if len(files) > 0 && isAbsent(path) {
		for _, n := range earlier.notices {
			f.notify(n)
		}
	} else {
		noticesBefore := len(f.search.notices)
		var err error
		if files, err = f.filesAt(ctx, path); err != nil {
			return nil, err
		}
		f.contents[path] = contents{files: files, notices: slices.Clone(f.search.notices[noticesBefore:])}
	}
	if files[0].path == path {
		f.search.givenFiles = append(f.search.givenFiles, path)
	}
	return files, nil
}

// filesAt reads an ELF file, a directory or a package. It fails unless it finds at least one file.
func (f *Finder) filesAt(ctx context.Context, path string) ([]*file, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the binary: %w", err)
	case info.IsDir():
		return f.filesUnder(ctx, path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, and a binary is not read from start to end. "+
			"Save it to a file first", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty. Some ClickHouse packages hold such a placeholder: "+
			"pass the executable instead", path)
	}
	handle, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the binary: %w", err)
	}
	defer handle.Close()
	head := make([]byte, 512)
	n, err := handle.ReadAt(head, 0)
	if err != nil && err != io.EOF {
		return nil, fmt.Errorf("cannot read the binary: %w", err)
	}
	head = head[:n]
	switch {
	case hasMagic(head, rpmMagic):
		return nil, fmt.Errorf("%s is an rpm, which chtrace does not unpack. "+
			"Run `rpm2cpio FILE | cpio -id` in an empty directory and pass that, "+
			"or pass the .deb or .tgz of the same version", path)
	case !hasMagic(head, elf.ELFMAG) && isPackage(head):
		return f.filesOfPackage(ctx, handle, info)
	}
	found, err := f.inspect(path, path)
	if err != nil {
		return nil, err
	}
	return []*file{found}, nil
}

// filesUnder returns the ELF files at any depth of a directory, and the open ones that have left it.
// It follows links to files, but not to other directories.
func (f *Finder) filesUnder(ctx context.Context, dir string) ([]*file, error) {
	defer progress.Step(ctx, "Looking through "+dir, nil)()
	var files []*file
	// With the separator, dir itself may be a link.
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			f.notify(notice.New(notice.DebugFileSkipped, "A part of %s was passed over: %v.", dir, err))
		} else if !entry.IsDir() {
			if found := f.candidate(path, path); found != nil {
				files = append(files, found)
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	for _, earlier := range f.contents[dir].files {
		if earlier.outlivedPath() && !slices.ContainsFunc(files, earlier.sameAs) {
			files = append(files, earlier)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the directory %s holds no readable ELF executable, library or debug file. "+
			"To use a package or a download in it, pass that file itself", dir)
	}
	return files, nil
}
