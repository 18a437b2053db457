package cache

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ErrUnwritable marks a failure of the store, as opposed to one of the data that was to go in.
var ErrUnwritable = errors.New("cannot keep the file")

const manifestName = "manifest"

// A File is a member of a set. On disk it is named by its position alone.
type File struct {
	Path  string `json:"-"`
	Label string // what people call it
	Tag   string // what Tagged finds it by

	Size, Modified int64
	Checksum       uint32
}

// A Set is a set of files in the making.
type Set struct {
	dir   string
	files []File
}

// Add copies r into the set. The caller may fill in the result's Tag, until the next Add.
func (s *Set) Add(label string, r io.Reader) (*File, error) {
	path := filepath.Join(s.dir, strconv.Itoa(len(s.files)))
	file, err := os.Create(path)
	if err != nil {
		return nil, unwritable(err)
	}
	sum := crc32.New(castagnoli)
	size, err := io.CopyBuffer(io.MultiWriter(file, sum), r, make([]byte, 256<<10))
	if err != nil {
		file.Close()
		if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == path {
			return nil, unwritable(err)
		}
		return nil, err
	}
	// Without Sync, a power cut could leave the right size and time over the wrong bytes.
	err = errors.Join(file.Sync(), file.Close())
	info, statErr := os.Stat(path)
	if err = errors.Join(err, statErr); err != nil {
		return nil, unwritable(err)
	}
	s.files = append(s.files, File{Path: path, Label: label, Size: size, Modified: info.ModTime().UnixNano(), Checksum: sum.Sum32()})
	return &s.files[len(s.files)-1], nil
}

func unwritable(err error) error { return fmt.Errorf("%w: %w", ErrUnwritable, err) }

// Files returns the named set, first calling fill if it is absent or damaged.
func (s *Store) Files(name string, fill func(*Set) error) ([]File, error) {
	dir := s.entry(filesPrefix, name)
	if files, ok := intactSet(dir); ok {
		return files, nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, unwritable(err)
	}
	temporary, err := os.MkdirTemp(s.dir, temporaryPrefix)
	if err != nil {
		return nil, unwritable(err)
	}
	defer os.RemoveAll(temporary)
	set := &Set{dir: temporary}
	if err := fill(set); err != nil {
		return nil, err
	}
	if err := writeManifest(temporary, set.files); err != nil {
		return nil, unwritable(err)
	}
	// The rename fails if a damaged set is in the way, or if another run was faster, whose set is as good.
	err = os.Rename(temporary, dir)
	files, ok := intactSet(dir)
	if !ok {
		os.RemoveAll(dir)
		err = errors.Join(err, os.Rename(temporary, dir))
		if files, ok = intactSet(dir); !ok {
			return nil, errors.Join(ErrUnwritable, err)
		}
	}
	s.trim()
	return files, nil
}

// Tagged returns the files of every intact set that bear the tag. A nil store has none.
func (s *Store) Tagged(tag string) (found []File) {
	if s == nil {
		return nil
	}
	other := func(f File) bool { return f.Tag != tag }
	for _, entry := range children(s.dir) {
		if !strings.HasPrefix(entry.Name(), filesPrefix) {
			continue
		}
		dir := filepath.Join(s.dir, entry.Name())
		files, _ := readManifest(dir)
		if files = slices.DeleteFunc(files, other); len(files) > 0 && !slices.ContainsFunc(files, damaged) {
			touch(dir)
			found = append(found, files...)
		}
	}
	return found
}

func intactSet(dir string) ([]File, bool) {
	files, ok := readManifest(dir)
	if !ok || slices.ContainsFunc(files, damaged) {
		return nil, false
	}
	touch(dir)
	return files, true
}

// damaged reads a file, which may be gigabytes, only if something has written to it since it was kept.
func damaged(f File) bool {
	info, err := os.Stat(f.Path)
	if err != nil || info.Size() != f.Size {
		return true
	}
	if info.ModTime().UnixNano() == f.Modified {
		return false
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return true
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	_, err = io.Copy(sum, file)
	return err != nil || sum.Sum32() != f.Checksum
}

// A manifest is a checksum, and then the files as JSON.
func writeManifest(dir string, files []File) error {
	text, err := json.Marshal(files)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestName), append(order.AppendUint32(nil, checksum(nil, text)), text...), 0o600)
}

func readManifest(dir string) (files []File, ok bool) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil || len(data) < crc32.Size {
		return nil, false
	}
	if text := data[crc32.Size:]; order.Uint32(data) != checksum(nil, text) || json.Unmarshal(text, &files) != nil {
		return nil, false
	}
	for i := range files {
		files[i].Path = filepath.Join(dir, strconv.Itoa(i))
	}
	return files, true
}
