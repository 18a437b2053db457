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
	sampleSize    = 256 // how many sites are tried at every page
	shortlistSize = 16  // how many bases are then tried with every site
	// rivalSupport is the share of the best base's support at which a second one makes it ambiguous.
	rivalSupport = 0.9
)

// A trial is a base, with the stacks that it explains.
type trial struct {
	base   uint64
	stacks []*chtrace.Stack
	own    score // of those stacks
	all    score // of all unplaced stacks
}

// try finds the unplaced stacks that a base explains.
func (p *placer) try(c checker, base uint64) trial {
	inCode := p.stacksInCode(p.unplaced, base)
	t := trial{base: base, all: p.score(c, sitesOf(inCode), base)}
	var undecided []*chtrace.Stack
	otherProcess := false
	for _, group := range p.groupByProcess(inCode, base) {
		switch support := p.score(c, sitesOf(group), base).support; {
		case support > 0 || p.fixed(): // a fixed image has one base in every process
			t.stacks = append(t.stacks, group...)
		case support == 0:
			undecided = append(undecided, group...)
		default:
			otherProcess = true
		}
	}
	if !otherProcess {
		t.stacks = append(t.stacks, undecided...)
	}
	t.own = p.score(c, sitesOf(t.stacks), base)
	return t
}

// showsRightBuild reports whether a trial that chance cannot explain places stacks of this very build,
// and not of one much like it.
func (p *placer) showsRightBuild(c checker, t trial) bool {
	switch {
	case len(t.stacks) == 0:
		return false
	case p.SameBuild && is[*callSiteChecker](c):
		return true
	case t.base == 0 && !p.SameBuild:
		// ELF addresses do not change with a restart, so no stack is excused as another process's.
		return t.own.believable(c, 0) && t.all.believable(c, 0)
	}
	return t.own.believable(c, t.base)
}

// tryLikelyBases places stacks at 0 or at another run's base, and reports whether any fit.
func (p *placer) tryLikelyBases(c checker) bool {
	bases := slices.Concat([]uint64{0}, p.ProvenBases)
	for _, base := range bases {
		method := Inferred
		maxChance := searchChance
		if slices.Contains(p.ProvenBases, base) {
			method = Borrowed
			maxChance = likelyChance
		}
		t := p.try(c, base)
		chance := t.all.chance(float64(len(bases)))
		significant := chance <= maxChance
		if significant && p.showsRightBuild(c, t) {
			p.accept(c, t, method, chance)
			return true
		}
		p.reject(c, t, significant)
	}
	return false
}

// tryEveryPage places the stacks that the best of all bases explains, and reports whether there is one.
// It fails if two bases explain the same stacks about as well.
func (p *placer) tryEveryPage(ctx context.Context, c checker) (bool, error) {
	sites := slices.DeleteFunc(sitesOf(p.unplaced), func(s *site) bool {
		if is[*nameChecker](c) {
			return s.name == "" && s.probe == ""
		}
		return s.interrupted
	})
	if len(sites) == 0 {
		return false, nil
	}
	bases, err := p.shortlist(ctx, c, sites)
	if err != nil {
		return false, err
	}
	pages := p.possibleBases(sites)
	proven := p.prove(c, bases, sites, pages)
	if len(proven) == 0 {
		return false, nil
	}
	best := proven[0]
	if p.outdoneByNearMiss(c, best) {
		return false, nil
	}
	for _, rival := range proven[1:] {
		shareStacks := len(without(best.stacks, rival.stacks)) < len(best.stacks)
		if shareStacks && rival.own.support >= rivalSupport*best.own.support {
			reason := fmt.Sprintf("load addresses %#x and %#x both fit",
				min(best.base, rival.base), max(best.base, rival.base))
			return false, &Error{Several: true, reason: reason}
		}
	}
	p.accept(c, best, Inferred, best.all.chance(pages))
	return true, nil
}

// prove returns the trials of those bases whose fit is beyond chance, best first.
// Pages is the number of bases that they were picked from.
func (p *placer) prove(c checker, bases []uint64, sites []*site, pages float64) (proven []trial) {
	for _, base := range bases {
		all := p.score(c, sites, base)
		// With the right build, the probe's function is certain to be under the hook: uniqueness is proof.
		byProbe := all.probed && p.SameBuild
		if all.chance(pages) > searchChance && !byProbe {
			p.reject(c, trial{base: base, all: all}, false)
			continue
		}
		t := p.try(c, base)
		if p.showsRightBuild(c, t) {
			proven = append(proven, t)
		} else {
			p.reject(c, t, true)
		}
	}
	slices.SortStableFunc(proven, func(a, b trial) int { return cmp.Compare(b.own.support, a.own.support) })
	return proven
}

// outdoneByNearMiss reports whether a rejected base explains more of a trial's stacks than the trial.
// Then the file is another build, and the trial fits only because code is repeated far away.
func (p *placer) outdoneByNearMiss(c checker, t trial) bool {
	n := p.nearest
	if !n.significant || n.checker != c {
		return false
	}
	return n.all.fit > t.all.fit && len(p.stacksInCode(t.stacks, n.base)) > 0
}

// shortlist returns the bases at which a sample of the sites fits best.
func (p *placer) shortlist(ctx context.Context, c checker, sites []*site) ([]uint64, error) {
	sample := make([]*site, min(sampleSize, len(sites)))
	for i := range sample {
		sample[i] = sites[i*len(sites)/len(sample)]
	}
	votes := map[uint64]int{}
	if err := c.propose(ctx, sample, func(base uint64) { votes[base]++ }); err != nil {
		return nil, err
	}
	// A base is ranked by its share of the sites in the code, so that a crowd of library frames cannot outvote it.
	const typicalChance = 0.05
	rank := make(map[uint64]float64, len(votes))
	for base, fit := range votes {
		tried := max(fit, len(p.sitesInCode(sample, base)))
		rank[base] = uniformScore(fit, tried, typicalChance).logBound()
	}
	bases := slices.SortedFunc(maps.Keys(rank), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a, b))
	})
	return bases[:min(shortlistSize, len(bases))], nil
}

// possibleBases counts the bases that put any of the sorted sites in the code.
func (im *Image) possibleBases(sites []*site) float64 {
	size := im.end - im.start
	covered := float64(size)
	for i, s := range sites[1:] {
		covered += float64(min(size, s.address-sites[i].address))
	}
	return covered/PageSize + 1
}

// without returns a copy of stacks that lacks the removed ones.
func without(stacks, removed []*chtrace.Stack) []*chtrace.Stack {
	gone := make(map[*chtrace.Stack]bool, len(removed))
	for _, s := range removed {
		gone[s] = true
	}
	return slices.DeleteFunc(slices.Clone(stacks), func(s *chtrace.Stack) bool { return gone[s] })
}
