package loadaddr

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
)

// lookBack is how many bytes before a return address decide whether it is one.
const lookBack = 16

// afterCallX86 reports whether b ends with a call, or with the XRay sled that a running server turns into one.
func afterCallX86(b []byte) bool {
	b = b[len(b)-lookBack:]
	directCall := b[lookBack-5] == 0xe8
	sled := b[lookBack-11] == 0xeb && b[lookBack-10] == 9 // a jump over the nine bytes that follow
	if directCall || sled {
		return true
	}
	for length := 2; length <= 7; length++ {
		// An indirect call is FF /2, and its operand decides its length.
		call := b[lookBack-length:]
		if call[0] != 0xff || call[1]>>3&7 != 2 {
			continue
		}
		mod := call[1] >> 6
		register := call[1] & 7
		want := 2 + [4]int{0, 1, 4, 0}[mod] // with the displacement
		if mod != 3 && register == 4 {      // a SIB byte follows, and names the register
			if length == 2 {
				continue
			}
			want++
			register = call[2] & 7
		}
		if mod == 0 && register == 5 { // a 32-bit displacement takes the register's place
			want += 4
		}
		if want == length {
			return true
		}
	}
	return false
}

// afterCallARM is afterCallX86 for AArch64.
func afterCallARM(b []byte) bool {
	const sledJump = 0x14000008
	last := binary.LittleEndian.Uint32(b[len(b)-4:])
	isBL := last>>26 == 0b100101
	isBLR := last&0xfefff000 == 0xd63f0000 // with its authenticated forms
	return isBL || isBLR || binary.LittleEndian.Uint32(b[len(b)-lookBack:]) == sledJump
}

// A codeChecker tests, by an executable's instructions, that a return address follows a call.
type codeChecker struct {
	sections  []*elf.Section
	afterCall func([]byte) bool
	alignment uint64         // of instructions
	density   float64        // bounds the chance that a random address follows a call
	before    [lookBack]byte // a buffer for test
}

// loadCodeChecker returns nil if the file has no instructions, or those of an unknown processor.
func (im *Image) loadCodeChecker() (checker, error) {
	if im.codeChecker != nil {
		return im.codeChecker, nil
	}
	var c *codeChecker
	switch im.code.Machine {
	case elf.EM_X86_64:
		c = &codeChecker{afterCall: afterCallX86, alignment: 1}
	case elf.EM_AARCH64:
		c = &codeChecker{afterCall: afterCallARM, alignment: 4}
	default:
		return nil, nil
	}
	for _, s := range im.code.Sections {
		if isCode(s) && s.Type == elf.SHT_PROGBITS {
			c.sections = append(c.sections, s)
		}
	}
	if c.sections == nil {
		return nil, nil
	}
	if err := c.measureDensity(im.end - im.start); err != nil {
		return nil, err
	}
	im.codeChecker = c
	return c, nil
}

// measureDensity sets the density from a sample of the code's pages.
func (c *codeChecker) measureDensity(codeSize uint64) error {
	const sampledPages = 256
	stride := max(PageSize, (codeSize/sampledPages)&^(PageSize-1))
	// Functions are aligned, so calls favour some offsets. The densest bounds them all.
	var calls [16]float64
	var scanned float64
	err := c.scan(stride, func(_ uint64, b []byte, from, to uint64) error {
		for offset := from; offset < to; offset++ {
			if c.fits(offset, b[:offset+lookBack]) {
				calls[offset%16]++
			}
		}
		scanned += float64(to - from)
		return nil
	})
	c.density = min(1, (slices.Max(calls[:])+1)/(scanned/16+1))
	return err
}

// fits reports whether an address can be a return address, given the bytes before it.
func (c *codeChecker) fits(address uint64, before []byte) bool {
	return address&(c.alignment-1) == 0 && c.afterCall(before)
}

// scan visits a page of code every stride bytes. b begins lookBack bytes before
// the page, and the offsets from..to of the page lie in a section.
func (c *codeChecker) scan(stride uint64, visit func(page uint64, b []byte, from, to uint64) error) error {
	b := make([]byte, lookBack+PageSize)
	for _, s := range c.sections {
		for page := s.Addr &^ (PageSize - 1); page < s.Addr+s.Size; page += stride {
			from := max(page, s.Addr) - page
			to := min(PageSize, s.Addr+s.Size-page)
			if err := readBefore(s, page+to, b[:lookBack+to]); err != nil {
				return err
			}
			if err := visit(page, b, from, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// readBefore fills b with the bytes that end at an address; those before the section are zero.
func readBefore(s *elf.Section, address uint64, b []byte) error {
	n := min(uint64(len(b)), address-s.Addr)
	padding := uint64(len(b)) - n
	clear(b[:padding])
	if _, err := s.ReadAt(b[padding:], int64(address-s.Addr-n)); err != nil {
		return fmt.Errorf("cannot read section %s; the file may be cut: %w", s.Name, err)
	}
	return nil
}

func (c *codeChecker) test(s *site, base uint64) (bool, float64) {
	if s.interrupted {
		return false, 0
	}
	address := s.address - base
	for _, section := range c.sections {
		if address > section.Addr && address-section.Addr <= section.Size {
			err := readBefore(section, address, c.before[:])
			return err == nil && c.fits(address, c.before[:]), c.density
		}
	}
	return false, c.density
}

func (c *codeChecker) propose(ctx context.Context, sites []*site, vote func(uint64)) error {
	return c.scan(PageSize, func(page uint64, b []byte, from, to uint64) error {
		for _, s := range sites {
			offset := s.address % PageSize
			inSection := offset >= from && offset < to
			if inSection && s.address >= page && c.fits(offset, b[:offset+lookBack]) {
				vote(s.address - offset - page)
			}
		}
		return ctx.Err()
	})
}

// The few that miss are entry points of fibers and signal trampolines.
func (*codeChecker) fitShares() (expected, least float64) { return 0.95, 0.98 }

func (*codeChecker) claim() string { return "return addresses follow a call instruction" }
