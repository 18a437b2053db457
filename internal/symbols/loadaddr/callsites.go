package loadaddr

import (
	"context"
	"slices"
)

// A callSiteChecker tests that an address is among the return addresses that DWARF records.
// Compilers leave many out, virtual calls above all.
type callSiteChecker struct {
	source    []uint64 // what it was made from
	addresses []uint64 // sorted and distinct
	density   float64  // bounds the chance that a random address is one of them
}

// loadCallSiteChecker returns nil if there are no addresses.
func (im *Image) loadCallSiteChecker(addresses []uint64) checker {
	if len(addresses) == 0 {
		return nil
	}
	// A download can bring a better debug file than the last trace had.
	if im.callSiteChecker == nil || !slices.Equal(im.callSiteChecker.source, addresses) {
		im.callSiteChecker = newCallSiteChecker(addresses)
	}
	return im.callSiteChecker
}

func newCallSiteChecker(addresses []uint64) *callSiteChecker {
	c := &callSiteChecker{source: addresses, addresses: slices.Compact(slices.Sorted(slices.Values(addresses)))}
	// Functions are aligned, so calls favour some offsets. The densest bounds them all.
	var counts [16]float64
	for _, a := range c.addresses {
		counts[a%16]++
	}
	// Code without DWARF must not make the rest seem sparse.
	var covered uint64
	for i, a := range c.addresses[1:] {
		covered += min(a-c.addresses[i], PageSize)
	}
	c.density = min(1, slices.Max(counts[:])/(float64(covered)/16+1))
	return c
}

func (c *callSiteChecker) test(s *site, base uint64) (bool, float64) {
	if s.interrupted {
		return false, 0
	}
	_, found := slices.BinarySearch(c.addresses, s.address-base)
	return found, c.density
}

func (c *callSiteChecker) propose(ctx context.Context, sites []*site, vote func(uint64)) error {
	var byOffset [PageSize][]uint64
	for _, s := range sites {
		byOffset[s.address%PageSize] = append(byOffset[s.address%PageSize], s.address)
	}
	for _, a := range c.addresses {
		for _, raw := range byOffset[a%PageSize] {
			if raw >= a {
				vote(raw - a)
			}
		}
	}
	return ctx.Err()
}

// shifted reports whether many of the sites that missed lie at one distance from a call site.
// Misses alone prove nothing here, but that is the mark of another build, in which code has moved.
func (c *callSiteChecker) shifted(missed []*site, base uint64) bool {
	var votes [2 * PageSize]int // by distance, from a page before to a page after
	for _, s := range missed {
		address := s.address - base
		i, _ := slices.BinarySearch(c.addresses, max(address, PageSize)-PageSize)
		for ; i < len(c.addresses) && c.addresses[i] < address+PageSize; i++ {
			votes[c.addresses[i]+PageSize-address]++
		}
	}
	best := slices.Max(votes[:])
	chance := uniformScore(best, len(missed), c.density).chance(float64(len(votes)))
	return 3*best >= len(missed) && chance <= likelyChance
}

func (*callSiteChecker) fitShares() (expected, least float64) { return 0.5, 0.2 }

func (*callSiteChecker) claim() string { return "return addresses are call sites in the DWARF" }
