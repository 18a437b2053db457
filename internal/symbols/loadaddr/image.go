package loadaddr

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
)

// PageSize divides every load address.
const PageSize = 4096

// An Image is one build, as far as it tells where it was loaded.
// It reads each kind of evidence only when that is needed.
type Image struct {
	file       *elf.File // has the code, if either does
	debug      *elf.File // may be nil
	start, end uint64    // the ELF addresses of the code
	callSites  func(context.Context) ([]uint64, error)
	witnesses  [3]witness
}

// Open reads the headers of a build's executable and debug file; either path may be empty.
// callSites gives the return addresses that its DWARF records.
func Open(codePath, debugPath string, callSites func(context.Context) ([]uint64, error)) (*Image, error) {
	path := cmp.Or(codePath, debugPath)
	file, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	im := &Image{file: file, callSites: callSites}
	if debugPath != "" && debugPath != path {
		if im.debug, err = elf.Open(debugPath); err != nil {
			im.Close()
			return nil, fmt.Errorf("cannot read %s: %w", debugPath, err)
		}
	}
	// A debug file keeps the addresses and sizes of the sections that it leaves out.
	for _, s := range file.Sections {
		if isCode(s) {
			if im.end == 0 || s.Addr < im.start {
				im.start = s.Addr
			}
			im.end = max(im.end, s.Addr+s.Size)
		}
	}
	if im.end <= im.start {
		im.Close()
		return nil, fmt.Errorf("%s has no code section. Pass the server's executable or its debug file", path)
	}
	return im, nil
}

func isCode(s *elf.Section) bool {
	const flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR
	return s.Flags&(flags|elf.SHF_COMPRESSED) == flags && s.Size > 0
}

// Close releases the files.
func (im *Image) Close() {
	im.file.Close()
	if im.debug != nil {
		im.debug.Close()
	}
}

// Holds reports whether an address lies in the code, when that is loaded at base.
func (im *Image) Holds(base, address uint64) bool {
	return address >= base && address-base >= im.start && address-base < im.end
}

// fixed reports whether the image can be loaded only at its ELF addresses.
func (im *Image) fixed() bool { return im.file.Type == elf.ET_EXEC }

// A witness tells whether sites belong at ELF addresses.
type witness interface {
	// test returns the chance that the site would fit at a wrong base, or 0 if it shows nothing.
	test(s *site, base uint64) (fits bool, chance float64)
	// propose calls vote with each base at which one of the sites fits.
	propose(ctx context.Context, sites []*site, vote func(base uint64)) error
	// expected is the share of sites that fit at the right base, and least the lowest that is believed.
	share() (expected, least float64)
	// claim says what the sites that fit do.
	claim() string
}

// each calls try with the image's witnesses, best first, until it returns true.
// Code leaves nothing for the others to add.
func (im *Image) each(ctx context.Context, try func(witness) (bool, error)) error {
	for i, open := range []func(context.Context) (witness, error){im.openCode, im.openCallSites, im.openNames} {
		if im.witnesses[i] == nil {
			var err error
			if im.witnesses[i], err = open(ctx); err != nil {
				return err
			}
		}
		if w := im.witnesses[i]; w != nil {
			if done, err := try(w); done || err != nil || i == 0 {
				return err
			}
		}
	}
	return nil
}
