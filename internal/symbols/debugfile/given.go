package debugfile

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/progress"
)

const rpmMagic = "\xed\xab\xee\xdb"

// filesAt returns the files that one of Paths holds: at least one.
func (f *Finder) filesAt(ctx context.Context, path string) ([]*file, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the binary: %w", err)
	case info.IsDir():
		return f.filesUnder(ctx, path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, and a binary is not read from start to end. Save it to a file first", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty. Some ClickHouse packages hold such a placeholder: pass the executable instead", path)
	}
	raw, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the binary: %w", err)
	}
	defer raw.Close()
	head := make([]byte, 512)
	n, err := raw.ReadAt(head, 0)
	if err != nil && err != io.EOF {
		return nil, fmt.Errorf("cannot read the binary: %w", err)
	}
	switch head = head[:n]; {
	case starts(head, rpmMagic):
		return nil, fmt.Errorf("%s is an rpm, which chtrace does not unpack. Run `rpm2cpio FILE | cpio -id` in an empty directory and pass that, or pass the .deb or .tgz of the same version", path)
	case !starts(head, elf.ELFMAG) && isPackage(head):
		return f.filesOfPackage(ctx, raw, info)
	}
	found, err := f.inspect(path, path)
	if err != nil {
		return nil, err
	}
	f.onDisk = append(f.onDisk, path)
	return []*file{found}, nil
}

// filesUnder follows links to files, but not to other directories.
func (f *Finder) filesUnder(ctx context.Context, dir string) (files []*file, err error) {
	defer progress.Step(ctx, "Looking through "+dir, nil)()
	// With the separator, dir itself may be a link.
	err = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			f.note(notice.DebugFileSkipped, "A part of %s was passed over: %v.", dir, err)
		} else if !entry.IsDir() {
			if found := f.candidate(path, path); found != nil {
				files = append(files, found)
			}
		}
		return ctx.Err()
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the directory %s holds no readable ELF executable, library or debug file. To use a package or a download in it, pass that file itself", dir)
	}
	return files, err
}
