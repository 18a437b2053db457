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

// names is the witness of the symbol table: an address lies in the function that its row names.
type names struct {
	functions []elf.Symbol // by address
	size      float64
	short     map[string]string
}

func (im *Image) openNames(context.Context) (witness, error) {
	file := cmp.Or(im.debug, im.file)
	symbols, err := file.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the symbol table: %w", err)
	}
	n := &names{size: float64(im.end - im.start), short: map[string]string{}}
	n.functions = slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 })
	slices.SortFunc(n.functions, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	return n, nil
}

// Short names are compared, because demanglers disagree on the rest.
func (n *names) shorten(name string) string {
	short, ok := n.short[name]
	if !ok {
		short = frames.ShortName(name)
		n.short[name] = short
	}
	return short
}

// at returns the aliases of the function that holds an address.
func (n *names) at(address uint64) []elf.Symbol {
	search := func(a uint64) int {
		i, _ := slices.BinarySearchFunc(n.functions, a, func(s elf.Symbol, a uint64) int { return cmp.Compare(s.Value, a) })
		return i
	}
	end := search(address + 1)
	if end == 0 || address-n.functions[end-1].Value >= n.functions[end-1].Size {
		return nil
	}
	return n.functions[search(n.functions[end-1].Value):end]
}

// leastShare stands for all the overloads and instances that share a short name.
const leastShare = 0.01

func (n *names) test(s *site, base uint64) (bool, float64) {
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
			return true, max(leastShare, float64(f.Size)/n.size)
		}
	}
	return false, leastShare
}

// calledXRay reports whether the site is the one under XRay's entry hook, and so lies in the probe's function.
func (n *names) calledXRay(s *site, base uint64) bool {
	return slices.ContainsFunc(n.at(s.callee-base), func(f elf.Symbol) bool { return f.Name == "__xray_FunctionEntry" })
}

func (n *names) propose(ctx context.Context, sites []*site, vote func(uint64)) error {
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
				for a := f.Value + (s.address-f.Value)%PageSize; a-f.Value <= min(f.Size, uint64(n.size)) && a <= s.address; a += PageSize {
					if fits, _ := n.test(s, s.address-a); fits {
						vote(s.address - a)
					}
				}
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (*names) share() (float64, float64) { return 0.95, 0.98 }
func (*names) claim() string             { return "addresses lie in the function that their row names" }
