package intern

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/container"
)

// Movable reports whether an address is taken to change at each start of the
// server. ELF addresses, and those of an executable that is not relocated, are lower.
func Movable(address uint64) bool { return address >= 1<<32 }

const pageOffset = 0xfff

// A group is a set of stacks that seem to come from one run.
type group struct {
	stacks []*chtrace.Stack
	span   span
	// roots maps the page offsets of the two outermost frames, which survive
	// a restart, to the addresses, which do not.
	roots map[pair]pair
}

type pair [2]uint64

// splitRuns divides the stacks of one build among the server's runs.
//
// Stacks that share two adjacent movable addresses come from one run. (One
// address is not enough: load ranges overlap on AArch64.) The sets so formed
// are then joined, in order of time, unless the same thread entry point lies at
// different addresses in them.
func splitRuns(stacks []*chtrace.Stack, spans []span) []*group {
	var runs []*group
	for _, g := range connect(stacks, spans) {
		i := len(runs) - 1
		for i >= 0 && runs[i].conflicts(g) {
			i--
		}
		// A set that fits a run which another has since succeeded proves nothing by fitting.
		if i < 0 || i < len(runs)-1 && g.span.first > runs[i].span.last {
			runs = append(runs, g)
			continue
		}
		runs[i].stacks = append(runs[i].stacks, g.stacks...)
		runs[i].span.add(g.span)
		maps.Copy(runs[i].roots, g.roots)
	}
	return runs
}

// connect returns the sets of stacks linked by shared pairs of movable addresses, earliest first.
func connect(stacks []*chtrace.Stack, spans []span) []*group {
	// Where times tie or are absent, the order of the rows must not decide.
	stacks = slices.SortedFunc(slices.Values(stacks), func(a, b *chtrace.Stack) int {
		return slices.CompareFunc(a.Frames, b.Frames, func(a, b *chtrace.Frame) int { return cmp.Compare(a.Address, b.Address) })
	})
	sets := container.NewDisjointSets(len(stacks))
	holder := map[pair]int{}
	for i, s := range stacks {
		for j := 1; j < len(s.Frames); j++ {
			p := pair{s.Frames[j-1].Address, s.Frames[j].Address}
			if !p.movable() {
				continue
			}
			if other, ok := holder[p]; ok {
				sets.Join(i, other)
			} else {
				holder[p] = i
			}
		}
	}

	var groups []*group
	byRoot := make([]*group, len(stacks))
	for i, s := range stacks {
		g := byRoot[sets.Find(i)]
		if g == nil {
			g = &group{}
			byRoot[sets.Find(i)] = g
			groups = append(groups, g)
		}
		g.stacks = append(g.stacks, s)
		g.span.add(spans[s.ID])
		if n := len(s.Frames); n >= 2 {
			if p := (pair{s.Frames[n-2].Address, s.Frames[n-1].Address}); p.movable() {
				if g.roots == nil {
					g.roots = map[pair]pair{}
				}
				g.roots[pair{p[0] & pageOffset, p[1] & pageOffset}] = p
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.span.first, b.span.first) })
	if len(groups) > 0 && groups[0].roots == nil {
		groups[0].roots = map[pair]pair{}
	}
	return groups
}

func (p pair) movable() bool { return Movable(p[0]) || Movable(p[1]) }

func (g *group) conflicts(o *group) bool {
	for offsets, addresses := range o.roots {
		if own, ok := g.roots[offsets]; ok && own != addresses {
			return true
		}
	}
	return false
}
