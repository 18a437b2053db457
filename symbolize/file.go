// Package symbolize turns addresses into functions, source lines and inlined
// calls, from the DWARF 4 or 5 and the symbols of a 64-bit little-endian ELF
// file. It knows nothing of ClickHouse.
//
// The file is mapped, and nothing is parsed before it is needed. A look-up
// sorts its addresses by compilation unit and passes once over each unit that
// holds any, keeping only the answers. One call with many addresses is
// therefore far cheaper than many calls with one.
package symbolize

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
)

// A File is an executable, a library or a debug file. It is safe for
// concurrent use.
type File struct {
	mapping      *mapping
	buildID      string
	hasDWARF     bool
	supplemented bool // part of its DWARF is in a file that dwz made
	symbols      func() (symbolTable, error)
	dwarf        func() (*debugInfo, error)
}

// Open maps an ELF file and reads its headers. The caller must close it.
func Open(path string) (*File, error) {
	m, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	f := &File{mapping: m}
	err = m.read(func() error {
		o, err := parseObject(m.data)
		if err != nil {
			return err
		}
		f.buildID, f.hasDWARF = o.buildID(), o.has(".debug_info")
		f.supplemented = o.has(".gnu_debugaltlink") || o.has(".debug_sup")
		f.symbols = sync.OnceValues(o.symbols)
		f.dwarf = sync.OnceValues(o.debugInfo)
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	return f, nil
}

// Close unmaps the file, once the calls in progress have returned.
func (f *File) Close() error { return f.mapping.close() }

// BuildID returns the file's build id in lowercase hex, or "" if it has none.
func (f *File) BuildID() string { return f.buildID }

// HasDWARF reports whether the file has debug information beyond symbols.
func (f *File) HasDWARF() bool { return f.hasDWARF }

// An object is an ELF image whose sections all lie within its bytes.
type object struct {
	*elf.File
	data []byte
}

var errCut = errors.New("it is cut short; copy or download it again")

func parseObject(data []byte) (*object, error) {
	switch string(data[:min(4, len(data))]) {
	case elf.ELFMAG:
	case "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xfe\xed\xfa\xcf", "\xfe\xed\xfa\xce", "\xca\xfe\xba\xbe", "\xca\xfe\xba\xbf":
		return nil, errors.New("it is a Mach-O file, and only ELF is supported; for macOS, use the names that the server wrote")
	default:
		return nil, errors.New("it is not an ELF file; give an executable, a library or a debug file")
	}
	e, err := elf.NewFile(bytes.NewReader(data))
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), len(data) < 64:
		return nil, errCut
	case err != nil:
		return nil, fmt.Errorf("its ELF headers are damaged: %w", err)
	case e.Class != elf.ELFCLASS64 || e.Data != elf.ELFDATA2LSB:
		return nil, errors.New("only 64-bit little-endian ELF files are supported")
	case e.Type != elf.ET_EXEC && e.Type != elf.ET_DYN:
		return nil, fmt.Errorf("its ELF type is %v; give a linked executable or library, or its debug file", e.Type)
	}
	o := &object{e, data}
	for _, s := range e.Sections {
		if stored(s) && uint64(len(o.slice(s.Offset, s.FileSize))) != s.FileSize {
			return nil, errCut
		}
	}
	return o, nil
}

// slice returns nil if the bytes are not all there.
func (o *object) slice(offset, size uint64) []byte {
	if n := uint64(len(o.data)); offset > n || size > n-offset {
		return nil
	}
	return o.data[offset : offset+size]
}

func (o *object) buildID() string {
	for _, s := range o.Sections {
		if s.Type == elf.SHT_NOTE {
			if id := buildIDNote(o.slice(s.Offset, s.FileSize), s.Addralign); id != "" {
				return id
			}
		}
	}
	for _, p := range o.Progs {
		if p.Type == elf.PT_NOTE {
			if id := buildIDNote(o.slice(p.Off, p.Filesz), p.Align); id != "" {
				return id
			}
		}
	}
	return ""
}

func buildIDNote(notes []byte, align uint64) string {
	const header, gnuBuildID = 12, 3
	if align != 8 {
		align = 4
	}
	pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	for len(notes) >= header {
		word := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(notes[4*i:])) }
		start := pad(header + word(0))
		end := start + word(1)
		if end > uint64(len(notes)) {
			break
		}
		if word(2) == gnuBuildID && string(notes[header:header+word(0)]) == "GNU\x00" {
			return hex.EncodeToString(notes[start:end])
		}
		notes = notes[min(pad(end), uint64(len(notes))):]
	}
	return ""
}
