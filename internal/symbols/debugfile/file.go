package debugfile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/chtrace/chtrace/symbolize"
)

// A grade says how much a file knows about addresses.
type grade int

const (
	exportsOnly grade = iota
	symbolTable
	dwarf
)

// A file is an ELF file that was looked at. It is opened again on its first use.
type file struct {
	path, name string // where it is, and what the user calls it
	id         string
	grade      grade
	code       bool
	kept       bool   // unpacked or downloaded, so that its path means nothing
	link       string // the name in .gnu_debuglink
	info       os.FileInfo
	reader     *symbolize.File
}

// inspect looks at a regular file, once per path.
func (f *Finder) inspect(path, name string) (*file, error) {
	if known := f.inspected[path]; known != nil {
		return known, nil
	}
	raw, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	info, err := raw.Stat()
	if err != nil {
		return nil, err
	}
	if selfExtracting(raw, info.Size()) {
		return nil, fmt.Errorf("%s is ClickHouse's self-extracting download, which holds the real program in compressed form. "+
			"Run it once on a machine of its kind, as in `clickhouse --version`: it replaces itself with the file to pass here", name)
	}
	reader, err := symbolize.Open(path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	headers, err := elf.NewFile(raw)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as an ELF file: %w", name, err)
	}
	found := &file{path: path, name: name, id: reader.BuildID(), info: info}
	for _, section := range headers.Sections {
		switch {
		case section.Type == elf.SHT_PROGBITS && section.Flags&elf.SHF_EXECINSTR != 0:
			found.code = true
		case section.Type == elf.SHT_SYMTAB:
			found.grade = symbolTable
		case section.Name == ".gnu_debuglink":
			text, _ := io.ReadAll(io.LimitReader(section.Open(), 256)) // only a hint
			text, _, _ = bytes.Cut(text, []byte{0})
			found.link = filepath.Base(string(text))
		}
	}
	if reader.HasDWARF() {
		found.grade = dwarf
	}
	f.inspected[path] = found
	return found, nil
}

// candidate is inspect for a guess. It returns nil for whatever is absent or of no use, such as an empty placeholder.
func (f *Finder) candidate(path, name string) *file {
	found, known := f.inspected[path]
	if !known {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			found, _ = f.inspect(path, name)
		}
		f.inspected[path] = found
	}
	return found
}

// selfExtracting recognises ClickHouse's single-file download: a small decompressor, zstd frames, a
// record per packed file, and last the number of records and the offset of the first. A record starts
// with the offset of its file's first frame. All numbers are little-endian and 8 bytes wide.
func selfExtracting(r io.ReaderAt, size int64) bool {
	number := func(offset int64) int64 {
		var b [8]byte
		if _, err := r.ReadAt(b[:], offset); err != nil {
			return -1
		}
		return int64(binary.LittleEndian.Uint64(b[:]))
	}
	const mostFiles = 1000
	count, records := number(size-16), number(size-8)
	const zstdMagic = 0xfd2fb528
	return count > 0 && count <= mostFiles && records > 0 && uint32(number(number(records))) == zstdMagic
}
