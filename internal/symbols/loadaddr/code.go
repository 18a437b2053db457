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
	if b[lookBack-5] == 0xe8 || b[lookBack-11] == 0xeb && b[lookBack-10] == 9 {
		return true
	}
	for length := 2; length <= 7; length++ {
		// An indirect call is FF /2, and its operand decides its length.
		call := b[lookBack-length:]
		if call[0] != 0xff || call[1]>>3&7 != 2 {
			continue
		}
		mod, rm := call[1]>>6, call[1]&7
		want := 2 + [4]int{0, 1, 4, 0}[mod]
		if mod != 3 && rm == 4 {
			want++
			if length == 2 {
				continue
			}
			rm = call[2] & 7
		}
		if mod == 0 && rm == 5 {
			want += 4
		}
		if want == length {
			return true
		}
	}
	return false
}

// afterCallARM is afterCallX86 for AArch64: BL, BLR and its authenticated forms, or a sled's B.
func afterCallARM(b []byte) bool {
	last := binary.LittleEndian.Uint32(b[len(b)-4:])
	return last>>26 == 0b100101 || last&0xfefff000 == 0xd63f0000 || binary.LittleEndian.Uint32(b[len(b)-lookBack:]) == 0x14000008
}

// code is the witness of an executable's instructions: a return address follows a call.
type code struct {
	sections  []*elf.Section
	afterCall func([]byte) bool
	alignment uint64
	density   float64
	before    [lookBack]byte
}

func (im *Image) openCode(context.Context) (witness, error) {
	c := &code{}
	switch im.file.Machine {
	case elf.EM_X86_64:
		c.afterCall, c.alignment = afterCallX86, 1
	case elf.EM_AARCH64:
		c.afterCall, c.alignment = afterCallARM, 4
	default:
		return nil, nil
	}
	for _, s := range im.file.Sections {
		if isCode(s) && s.Type == elf.SHT_PROGBITS {
			c.sections = append(c.sections, s)
		}
	}
	if c.sections == nil {
		return nil, nil
	}
	// Functions are aligned, so calls favour some offsets. The densest bounds them all.
	var calls [16]float64
	var size float64
	err := c.scan(max(PageSize, (im.end-im.start)/256&^(PageSize-1)), func(page uint64, b []byte, from, to uint64) error {
		for offset := from; offset < to; offset++ {
			if c.fits(offset, b[:offset+lookBack]) {
				calls[offset%16]++
			}
		}
		size += float64(to - from)
		return nil
	})
	c.density = min(1, (slices.Max(calls[:])+1)/(size/16+1))
	return c, err
}

func (c *code) fits(address uint64, before []byte) bool {
	return address&(c.alignment-1) == 0 && c.afterCall(before)
}

// scan visits a page of code every stride bytes. b begins lookBack bytes before
// the page, and the offsets from..to of the page lie in a section.
func (c *code) scan(stride uint64, visit func(page uint64, b []byte, from, to uint64) error) error {
	b := make([]byte, lookBack+PageSize)
	for _, s := range c.sections {
		for page := s.Addr &^ (PageSize - 1); page < s.Addr+s.Size; page += stride {
			from, to := max(page, s.Addr)-page, min(PageSize, s.Addr+s.Size-page)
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
	clear(b[:uint64(len(b))-n])
	if _, err := s.ReadAt(b[uint64(len(b))-n:], int64(address-s.Addr-n)); err != nil {
		return fmt.Errorf("cannot read section %s; the file may be cut: %w", s.Name, err)
	}
	return nil
}

func (c *code) test(s *site, base uint64) (bool, float64) {
	if s.interrupted {
		return false, 0
	}
	address := s.address - base
	for _, section := range c.sections {
		if address > section.Addr && address-section.Addr <= section.Size {
			return readBefore(section, address, c.before[:]) == nil && c.fits(address, c.before[:]), c.density
		}
	}
	return false, c.density
}

func (c *code) propose(ctx context.Context, sites []*site, vote func(uint64)) error {
	return c.scan(PageSize, func(page uint64, b []byte, from, to uint64) error {
		for _, s := range sites {
			offset := s.address % PageSize
			if offset >= from && offset < to && s.address >= page && c.fits(offset, b[:offset+lookBack]) {
				vote(s.address - offset - page)
			}
		}
		return ctx.Err()
	})
}

// The few that miss are entry points of fibers and signal trampolines.
func (*code) share() (float64, float64) { return 0.95, 0.98 }
func (*code) claim() string             { return "return addresses follow a call instruction" }
