package loadaddr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

const (
	voters    = 256 // how many sites are tried at every page
	finalists = 16  // how many bases are then tried with every site
)

// A trial is a base with the stacks that it explains.
type trial struct {
	base   uint64
	stacks []*chtrace.Stack
	// own counts the sites of those stacks, and all those of any stack.
	own, all tally
}

func (p *placer) try(w witness, base uint64) trial {
	t := trial{base: base}
	reaching := p.reaching(p.rest, base)
	t.all = p.count(w, sitesOf(reaching), base)
	var silent []*chtrace.Stack
	foreign := false
	for _, family := range p.families(reaching, base) {
		// Only a build that moves can have a second life at another base.
		switch count := p.count(w, sitesOf(family), base); {
		case count.support > 0 || p.fixed():
			t.stacks = append(t.stacks, family...)
		case count.support == 0:
			silent = append(silent, family...)
		default:
			foreign = true
		}
	}
	if !foreign {
		t.stacks = append(t.stacks, silent...)
	}
	t.own = p.count(w, sitesOf(t.stacks), base)
	return t
}

// sound reports whether a significant trial shows the right build, and not one much like it.
func (p *placer) sound(w witness, t trial) bool {
	if _, gaps := w.(*callSites); gaps && p.SameBuild {
		return true
	}
	// ELF addresses do not change with a restart, so no stack is excused as another life's.
	return t.own.believable(w, t.base) && (t.base != 0 || p.SameBuild || t.all.believable(w, 0))
}

// tryLikely places stacks at 0 or at a neighbour's base, where they fit.
func (p *placer) tryLikely(w witness) bool {
	for _, base := range slices.Concat([]uint64{0}, p.Neighbours) {
		limit, how := searchChance, Inferred
		if slices.Contains(p.Neighbours, base) {
			limit, how = likelyChance, Borrowed
		}
		t := p.try(w, base)
		chance := t.all.chance(float64(1 + len(p.Neighbours)))
		if chance <= limit && len(t.stacks) > 0 && p.sound(w, t) {
			p.accept(w, t, how, chance)
			return true
		}
		p.remember(w, t, chance <= limit)
	}
	return false
}

// search tries every page, and places the stacks that the best one explains.
func (p *placer) search(ctx context.Context, w witness) (bool, error) {
	sites := slices.DeleteFunc(sitesOf(p.rest), func(s *site) bool {
		if _, ok := w.(*names); ok {
			return s.name == "" && s.probe == ""
		}
		return s.interrupted
	})
	if len(sites) == 0 {
		return false, nil
	}
	bases, err := p.shortlist(ctx, w, sites)
	if err != nil {
		return false, err
	}
	var proven []trial
	pages := p.pagesFor(sites)
	for _, base := range bases {
		// With the right build, the probe's function is certain to be under the hook: uniqueness is proof.
		if all := p.count(w, sites, base); all.chance(pages) > searchChance && !(all.probed && p.SameBuild) {
			p.remember(w, trial{base: base, all: all}, false)
		} else if t := p.try(w, base); len(t.stacks) > 0 && p.sound(w, t) {
			proven = append(proven, t)
		} else {
			p.remember(w, t, true)
		}
	}
	if proven == nil {
		return false, nil
	}
	slices.SortStableFunc(proven, func(a, b trial) int { return cmp.Compare(b.own.support, a.own.support) })
	best := proven[0]
	// Repeated code lets a few sites fit far away. What explains more of the same stacks, yet not enough, is another build.
	if p.nearest.significant && p.nearest.all.fit > best.all.fit && len(p.reaching(best.stacks, p.nearest.base)) > 0 && p.nearest.witness == w {
		return false, nil
	}
	for _, rival := range proven[1:] {
		if shared := without(best.stacks, without(best.stacks, rival.stacks)); len(shared) > 0 && rival.own.support >= 0.9*best.own.support {
			return false, &Error{Several: true, reason: fmt.Sprintf("load addresses %#x and %#x both fit", min(best.base, rival.base), max(best.base, rival.base))}
		}
	}
	p.accept(w, best, Inferred, best.all.chance(pages))
	return true, nil
}

// shortlist returns the bases at which a sample of the sites fits best.
func (p *placer) shortlist(ctx context.Context, w witness, sites []*site) ([]uint64, error) {
	sample := make([]*site, min(voters, len(sites)))
	for i := range sample {
		sample[i] = sites[i*len(sites)/len(sample)]
	}
	votes := map[uint64]int{}
	if err := w.propose(ctx, sample, func(base uint64) { votes[base]++ }); err != nil {
		return nil, err
	}
	// A base is ranked by its share of the sites in reach, so that a crowd of library frames cannot outvote it.
	const typicalChance = 0.05
	rank := make(map[uint64]float64, len(votes))
	for base, n := range votes {
		rank[base] = uniform(n, max(n, len(p.within(sample, base))), typicalChance).logBound()
	}
	bases := slices.SortedFunc(maps.Keys(rank), func(a, b uint64) int { return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a, b)) })
	return bases[:min(finalists, len(bases))], nil
}

// pagesFor counts the bases that put any of the sorted sites in the code.
func (im *Image) pagesFor(sites []*site) float64 {
	size := im.end - im.start
	covered := float64(size)
	for i, s := range sites[1:] {
		covered += float64(min(size, s.address-sites[i].address))
	}
	return covered/PageSize + 1
}

func without(stacks, taken []*chtrace.Stack) []*chtrace.Stack {
	gone := make(map[*chtrace.Stack]bool, len(taken))
	for _, s := range taken {
		gone[s] = true
	}
	return slices.DeleteFunc(slices.Clone(stacks), func(s *chtrace.Stack) bool { return gone[s] })
}
