package symbolize

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/ulikunitz/xz"
)

type symbol struct {
	span
	size       uint64 // as stated: 0 for many functions written in assembly
	rank       int    // position among all the symbols read
	name, file []byte // file is known only for local symbols
}

// A symbolTable holds the symbols of code, one per address, in order.
type symbolTable []symbol

// symbols merges .dynsym, MiniDebugInfo and .symtab, since each may hold what
// the others lack. Of several names for one address (aliases, or functions
// folded by the linker) the largest wins, then the last, as in LLVM.
func (o *object) symbols(ctx context.Context) (symbolTable, error) {
	t, err := o.appendSymbols(ctx, nil, elf.SHT_DYNSYM)
	if err != nil {
		return nil, err
	}
	if o.has(".gnu_debugdata") {
		mini, err := o.miniDebugInfo(ctx)
		if err == nil {
			t, err = mini.appendSymbols(ctx, t, elf.SHT_SYMTAB)
		}
		if err != nil {
			return nil, fmt.Errorf("in its MiniDebugInfo (.gnu_debugdata): %w", err)
		}
	}
	if t, err = o.appendSymbols(ctx, t, elf.SHT_SYMTAB); err != nil {
		return nil, err
	}
	slices.SortFunc(t, func(a, b symbol) int {
		if a.low != b.low {
			return cmp.Compare(a.low, b.low)
		}
		return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(b.rank, a.rank))
	})
	return slices.CompactFunc(t, func(a, b symbol) bool { return a.low == b.low }), nil
}

func (o *object) miniDebugInfo(ctx context.Context) (*object, error) {
	s, err := o.load(ctx, o.Section(".gnu_debugdata"))
	if err != nil {
		return nil, err
	}
	r, err := xz.NewReader(bytes.NewReader(s.data))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(interruptible{ctx, r}, int64(o.room)+1))
	if err != nil {
		return nil, err
	}
	if uint64(len(data)) > o.room {
		return nil, errExpansion
	}
	return parseObject(data, o.room-uint64(len(data)))
}

var errSymbols = errors.New("its symbol table is damaged; copy or download it again")

// appendSymbols leaves the names in place: debug/elf would copy every one.
func (o *object) appendSymbols(ctx context.Context, t symbolTable, kind elf.SectionType) (symbolTable, error) {
	header := o.SectionByType(kind)
	if !stored(header) {
		return t, nil
	}
	if uint64(header.Link) >= uint64(len(o.Sections)) {
		return nil, errSymbols
	}
	entries, err := o.load(ctx, header)
	if err != nil {
		return nil, err
	}
	names, err := o.load(ctx, o.Sections[header.Link])
	if err != nil {
		return nil, err
	}
	t = slices.Grow(t, len(entries.data)/elf.Sym64Size)
	var file []byte
	for e := entries.data; len(e) >= elf.Sym64Size; e = e[elf.Sym64Size:] {
		le := binary.LittleEndian
		offset, info, index, low, size := le.Uint32(e), e[4], int(le.Uint16(e[6:])), le.Uint64(e[8:]), le.Uint64(e[16:])
		if int64(offset) >= int64(len(names.data)) {
			return nil, errSymbols
		}
		name := names.data[offset:]
		switch elf.ST_TYPE(info) {
		case elf.STT_FILE:
			file = name
			continue
		case elf.STT_FUNC, elf.STT_GNU_IFUNC, elf.STT_NOTYPE:
		default:
			continue
		}
		// AArch64 marks code and data with symbols named $x and $d.
		if index >= len(o.Sections) || o.Sections[index].Flags&elf.SHF_EXECINSTR == 0 || name[0] == 0 || name[0] == '$' {
			continue
		}
		s := symbol{span: span{low, low + size}, size: size, rank: len(t), name: name}
		if size == 0 {
			// It reaches to the next symbol of its section, which .dynsym may lack.
			s.high = o.Sections[index].Addr + o.Sections[index].Size
			if kind == elf.SHT_DYNSYM {
				s.high = min(s.high, low+1)
			}
		}
		if elf.ST_BIND(info) == elf.STB_LOCAL {
			s.file = file
		}
		if s.low < s.high {
			t = append(t, s)
		}
	}
	return t, nil
}

// find returns the symbol that holds an address, or nil. Its name and file
// run on to the end of their string table.
func (t symbolTable) find(address uint64) *symbol {
	i := sort.Search(len(t), func(i int) bool { return t[i].low > address })
	if i == 0 || address >= t[i-1].high {
		return nil
	}
	return &t[i-1]
}
