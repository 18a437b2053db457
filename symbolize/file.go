// Package symbolize turns addresses into function names, from an ELF file.
// It knows nothing of ClickHouse.
package symbolize

import (
	"cmp"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// A Frame is a function that holds an address.
type Frame struct {
	Function string // the linkage name: mangled, for C++
	File     string
	Line     int
}

// A File is an executable, a library or a debug file.
type File struct {
	buildID string
	symbols []elf.Symbol // functions, by address
}

// Open reads the symbol table of an ELF file: .symtab, or else .dynsym.
func Open(path string) (*File, error) {
	e, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as an ELF file: %w", path, err)
	}
	defer e.Close()
	symbols, err := e.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		symbols, err = e.DynamicSymbols()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the symbols of %s: %w", path, err)
	}
	f := &File{symbols: slices.DeleteFunc(symbols, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Section == elf.SHN_UNDEF || s.Size == 0
	})}
	slices.SortFunc(f.symbols, func(a, b elf.Symbol) int { return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Name, b.Name)) })
	if section := e.Section(".note.gnu.build-id"); section != nil {
		const header = 16 // three words, then "GNU\0"
		if note, err := section.Data(); err == nil && len(note) > header {
			f.buildID = hex.EncodeToString(note[header:])
		}
	}
	return f, nil
}

// BuildID returns the file's build id in lowercase hex, or "" if it has none.
func (f *File) BuildID() string { return f.buildID }

// Lookup returns the frames at an ELF virtual address, innermost first, or nil.
func (f *File) Lookup(address uint64) []Frame {
	i, _ := slices.BinarySearchFunc(f.symbols, address+1, func(s elf.Symbol, a uint64) int { return cmp.Compare(s.Value, a) })
	if i == 0 || address-f.symbols[i-1].Value >= f.symbols[i-1].Size {
		return nil
	}
	return []Frame{{Function: f.symbols[i-1].Name}}
}
