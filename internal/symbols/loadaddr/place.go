// Package loadaddr finds where a server's executable was loaded, and whether a file is that executable.
//
// A load address, or base, is a multiple of the page size, so the low bits of
// every address are already right. Each page is tried, and the addresses that
// fit there are counted: see [witness]. A base is accepted when chance cannot
// explain the count, the addresses that miss are few, and no other base does
// as well. Stacks that it does not explain are searched again, because one run
// can hold ELF addresses, raw addresses, and a restart that went unnoticed.
package loadaddr

import (
	"context"
	"fmt"

	"github.com/chtrace/chtrace/chtrace"
)

// Facts are what is known of some stacks before their addresses are looked at.
type Facts struct {
	// SameBuild says that the image is the stacks' build.
	SameBuild bool
	// Linux says that raw addresses, if any, lie far above the ELF addresses. On FreeBSD they need not.
	Linux bool
	// Given is the user's base. It is used whatever the evidence says.
	Given *uint64
	// Neighbours are bases that were proven for other runs.
	Neighbours []uint64
}

// An Origin says how a base was arrived at.
type Origin uint8

// The origins of a base.
const (
	Inferred Origin = iota
	Borrowed
	Given
	ByBuildID // ELF addresses of the right build, which need no evidence
)

// A Placement is a base, and the stacks that were recorded at it.
type Placement struct {
	Base   uint64
	Stacks []*chtrace.Stack
	Origin Origin
	// Evidence is a clause such as "9 of 9 return addresses follow a call instruction", or empty.
	Evidence string
	// Fit counts the addresses that support the base.
	Fit int
	// Chance bounds the probability of such a fit at a wrong base.
	Chance float64
	// Exact says that the evidence would have told a similar build from this one.
	Exact bool
	// ByProbe says that the base was found by elimination, and Chance says nothing.
	ByProbe bool
	// Contradicted says that the evidence is against a given base.
	Contradicted bool
	// Misfits are addresses where the image's code is not what the rows ran.
	Misfits []uint64
}

// An Error says why stacks could not be placed.
type Error struct {
	Several bool // more than one base fits
	reason  string
}

func (e *Error) Error() string { return e.reason }

type placer struct {
	*Image
	Facts
	rest   []*chtrace.Stack
	placed []Placement
	// nearest is the best of the trials that failed.
	nearest struct {
		trial
		witness     witness
		significant bool
	}
}

// Place returns the bases of one run's stacks. Stacks that are in no placement
// lie in libraries, or are too few to tell. If there is none, the error is an [*Error].
func (im *Image) Place(ctx context.Context, stacks []*chtrace.Stack, facts Facts) ([]Placement, error) {
	p := &placer{Image: im, Facts: facts, rest: stacks}
	if p.Given != nil {
		if err := p.takeGiven(ctx); err != nil {
			return nil, err
		}
	}
	if p.SameBuild && (p.Linux || p.fixed()) {
		p.take(Placement{Stacks: p.reaching(p.rest, 0), Origin: ByBuildID})
	}
	for found := true; found && len(p.rest) > 0 && !(p.fixed() && len(p.placed) > 0); {
		found = false
		err := im.each(ctx, func(w witness) (_ bool, err error) {
			if found = p.tryLikely(w); !found && !p.fixed() {
				found, err = p.search(ctx, w)
			}
			return found, err
		})
		if err != nil {
			return nil, err
		}
	}
	if p.placed == nil && p.SameBuild && !p.against(0) {
		p.take(Placement{Stacks: p.reaching(p.rest, 0), Origin: ByBuildID})
	}
	if p.placed == nil {
		return nil, p.failure()
	}
	return p.placed, nil
}

func (p *placer) take(placement Placement) {
	if len(placement.Stacks) > 0 {
		p.placed = append(p.placed, placement)
		p.rest = without(p.rest, placement.Stacks)
		p.nearest.trial, p.nearest.witness, p.nearest.significant = trial{}, nil, false
	}
}

func (p *placer) takeGiven(ctx context.Context) error {
	given := Placement{Base: *p.Given, Stacks: p.reaching(p.rest, *p.Given), Origin: Given}
	if len(given.Stacks) == 0 {
		return nil
	}
	err := p.each(ctx, func(w witness) (bool, error) {
		t := p.count(w, sitesOf(given.Stacks), given.Base)
		if t.tried > 0 {
			given.Evidence, given.Fit, given.Contradicted = evidence(w, t), t.fit, !t.believable(w, given.Base)
			_, given.Exact = w.(*code)
		}
		return t.tried > 0, nil
	})
	p.take(given)
	return err
}

// against reports whether a witness that was consulted speaks against a base.
func (p *placer) against(base uint64) bool {
	sites := sitesOf(p.rest)
	for _, w := range p.witnesses {
		if w != nil && !p.count(w, sites, base).believable(w, base) {
			return true
		}
	}
	return false
}

func (p *placer) accept(w witness, t trial, origin Origin, chance float64) {
	placement := Placement{Base: t.base, Stacks: t.stacks, Origin: origin, Evidence: evidence(w, t.own), Fit: t.own.fit, Chance: chance}
	_, placement.Exact = w.(*code)
	placement.ByProbe = t.own.probed && chance > searchChance && origin == Inferred
	if _, gaps := w.(*callSites); !gaps && !p.SameBuild {
		for _, s := range t.own.missed {
			placement.Misfits = append(placement.Misfits, s.address)
		}
	}
	p.take(placement)
}

func (p *placer) remember(w witness, t trial, significant bool) {
	if t.all.tried > 0 && (p.nearest.witness == nil || t.all.logBound() < p.nearest.all.logBound()) {
		p.nearest.trial, p.nearest.witness, p.nearest.significant = t, w, significant
	}
}

func (p *placer) failure() *Error {
	n := p.nearest
	switch {
	case n.significant:
		return &Error{reason: fmt.Sprintf("it seems to be a similar build, but not the same: at load address %#x, only %s", n.base, evidence(n.witness, n.all))}
	case n.witness != nil:
		return &Error{reason: fmt.Sprintf("no load address is proven: at best %s, which chance can explain", evidence(n.witness, n.all))}
	case p.fixed():
		return &Error{reason: "it is not relocatable, and nothing shows that the addresses lie in its code"}
	}
	return &Error{reason: "no load address fits: that takes return addresses and the file's code or DWARF, or rows that name some functions"}
}

func evidence(w witness, t tally) string {
	return fmt.Sprintf("%d of %d %s", t.fit, t.tried, w.claim())
}
