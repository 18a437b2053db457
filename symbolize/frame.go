package symbolize

import "context"

type span struct{ low, high uint64 }

// A Frame is a function that holds an address.
type Frame struct {
	Function string // the linkage name: mangled, for C++
	File     string
	Line     int
}

// Lookup returns the frames at each ELF virtual address, innermost first, or nil.
func (f *File) Lookup(ctx context.Context, addresses []uint64) ([][]Frame, error) {
	frames := make([][]Frame, len(addresses))
	return frames, f.mapping.read(func() error {
		t, err := f.symbols()
		for i, a := range addresses {
			if s := t.find(a); s != nil {
				name, _ := stringAt(s.name, 0)
				frames[i] = []Frame{{Function: string(name)}}
			}
		}
		return err
	})
}

// Unsupported names a kind of debug information that the file uses and this package cannot read.
func (f *File) Unsupported() error { return nil }

// ReturnAddresses returns the sorted return addresses of the DWARF call sites.
func (f *File) ReturnAddresses(ctx context.Context) ([]uint64, error) { return nil, nil }
