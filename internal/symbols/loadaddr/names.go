package loadaddr

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/frames"
)

// A nameChecker tests, by the symbol table, that an address lies in the function that its row names.
type nameChecker struct {
	functions  []elf.Symbol // by address
	codeSize   float64
	shortNames map[string]string
}

// loadNameChecker returns nil if there is no symbol table.
func (im *Image) loadNameChecker() (checker, error) {
	if im.nameChecker != nil {
		return im.nameChecker, nil
	}
	symbols, err := im.debug.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the symbol table: %w", err)
	}
	functions := slices.DeleteFunc(symbols, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0
	})
	slices.SortFunc(functions, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	im.nameChecker = &nameChecker{
		functions:  functions,
		codeSize:   float64(im.end - im.start),
		shortNames: map[string]string{},
	}
	return im.nameChecker, nil
}

// shorten is [frames.ShortName], remembered. Short names are compared, because demanglers disagree on the rest.
func (n *nameChecker) shorten(name string) string {
	short, ok := n.shortNames[name]
	if !ok {
		short = frames.ShortName(name)
		n.shortNames[name] = short
	}
	return short
}

// at returns the aliases of the function that holds an address.
func (n *nameChecker) at(address uint64) []elf.Symbol {
	search := func(a uint64) int {
		i, _ := slices.BinarySearchFunc(n.functions, a, func(s elf.Symbol, a uint64) int {
			return cmp.Compare(s.Value, a)
		})
		return i
	}
	end := search(address + 1)
	if end == 0 || address-n.functions[end-1].Value >= n.functions[end-1].Size {
		return nil
	}
	return n.functions[search(n.functions[end-1].Value):end]
}

// minNameChance is the lowest chance that is assumed for a false fit of a name.
// It allows for all the overloads and instances that share a short name.
const minNameChance = 0.01

func (n *nameChecker) test(s *site, base uint64) (bool, float64) {
	name := s.name
	if name == "" && s.probe != "" && n.calledXRay(s, base) {
		name = s.probe
	}
	if name == "" {
		return false, 0
	}
	// The server names the stored address, which after a function's last call lies in the next.
	for _, f := range slices.Concat(n.at(s.address-base), n.at(s.address-base-1)) {
		if n.shorten(f.Name) == n.shorten(name) {
			return true, max(minNameChance, float64(f.Size)/n.codeSize)
		}
	}
	return false, minNameChance
}

// calledXRay reports whether the site is the one under XRay's entry hook, and so lies in the probe's function.
func (n *nameChecker) calledXRay(s *site, base uint64) bool {
	isHook := func(f elf.Symbol) bool { return f.Name == "__xray_FunctionEntry" }
	return slices.ContainsFunc(n.at(s.callee-base), isHook)
}

func (n *nameChecker) propose(ctx context.Context, sites []*site, vote func(uint64)) error {
	byName := map[string][]*site{}
	for _, s := range sites {
		if name := cmp.Or(s.name, s.probe); name != "" {
			byName[n.shorten(name)] = append(byName[n.shorten(name)], s)
		}
	}
	for name, sites := range byName {
		// Only symbols that hold the last identifier are worth demangling.
		identifier := name[strings.LastIndexAny(name, ":~ ")+1:]
		for _, f := range n.functions {
			if !strings.Contains(f.Name, identifier) || n.shorten(f.Name) != name {
				continue
			}
			for _, s := range sites {
				n.proposeWithin(f, s, vote)
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// proposeWithin votes for each base that puts a site in a function: one for each page of the function.
func (n *nameChecker) proposeWithin(f elf.Symbol, s *site, vote func(uint64)) {
	size := min(f.Size, uint64(n.codeSize))
	first := f.Value + (s.address-f.Value)%PageSize
	for address := first; address-f.Value <= size && address <= s.address; address += PageSize {
		base := s.address - address
		if fits, _ := n.test(s, base); fits {
			vote(base)
		}
	}
}

func (*nameChecker) fitShares() (expected, least float64) { return 0.95, 0.98 }

func (*nameChecker) claim() string { return "addresses lie in the function that their row names" }
