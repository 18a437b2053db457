package loadaddr

import (
	"context"
	"slices"
)

// callSites is the witness of the return addresses that DWARF records.
// Compilers leave many out, virtual calls above all.
type callSites struct {
	addresses []uint64 // sorted
	density   float64
}

func (im *Image) openCallSites(ctx context.Context) (witness, error) {
	addresses, err := im.callSites(ctx)
	if err != nil || len(addresses) == 0 {
		return nil, err
	}
	c := &callSites{addresses: slices.Compact(slices.Sorted(slices.Values(addresses)))}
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
	return c, nil
}

func (c *callSites) test(s *site, base uint64) (bool, float64) {
	if s.interrupted {
		return false, 0
	}
	_, found := slices.BinarySearch(c.addresses, s.address-base)
	return found, c.density
}

func (c *callSites) propose(ctx context.Context, sites []*site, vote func(uint64)) error {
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
func (c *callSites) shifted(missed []*site, base uint64) bool {
	var votes [2 * PageSize]int
	for _, s := range missed {
		address := s.address - base
		i, _ := slices.BinarySearch(c.addresses, max(address, PageSize)-PageSize)
		for ; i < len(c.addresses) && c.addresses[i] < address+PageSize; i++ {
			votes[c.addresses[i]+PageSize-address]++
		}
	}
	best := slices.Max(votes[:])
	return 3*best >= len(missed) && uniform(best, len(missed), c.density).chance(float64(len(votes))) <= likelyChance
}

func (*callSites) share() (float64, float64) { return 0.5, 0.2 }
func (*callSites) claim() string             { return "return addresses are call sites in the DWARF" }
