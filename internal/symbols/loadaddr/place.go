// Package loadaddr finds where a server's executable was loaded, and whether a file is that executable.
//
// A load address, or base, is a multiple of the page size, so the low bits of
// every address are already right. Each page is tried, and the addresses that
// fit there are counted: those that follow a call instruction, for example.
// A base is accepted when chance cannot explain the count, the addresses that
// miss are few, and no other base does as well. Stacks that it does not explain
// are searched again, because one run can hold ELF addresses, raw addresses,
// and a restart that went unnoticed.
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
	// ProvenBases are those of other runs. They are tried first, and need less evidence.
	ProvenBases []uint64
}

// A Method says how a base was arrived at.
type Method uint8

// The methods.
const (
	Inferred  Method = iota // from the stacks alone
	Borrowed                // one of [Facts.ProvenBases], which the stacks fit
	Given                   // by the user
	ByBuildID               // ELF addresses of the right build, which need no evidence
)

// A Placement is a base, and the stacks that were recorded at it.
type Placement struct {
	Base   uint64
	Stacks []*chtrace.Stack
	Method Method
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

// A placer is the state of one call of Place.
type placer struct {
	*Locator
	Facts
	unplaced []*chtrace.Stack
	placed   []Placement
	nearest  nearMiss // since the last placement
}

// A nearMiss is the best of the trials that failed. In the zero value, there has been none.
type nearMiss struct {
	trial
	checker checker
	// significant says that chance cannot explain the fit, so that the file is much like the right one.
	significant bool
}

// Place returns the bases of one run's stacks. Stacks that are in no placement
// lie in libraries, or are too few to tell. If there is none, the error is an [*Error].
func (l *Locator) Place(ctx context.Context, stacks []*chtrace.Stack, facts Facts) ([]Placement, error) {
	p := &placer{Locator: l, Facts: facts, unplaced: stacks}
	if p.Given != nil {
		if err := p.placeAtGiven(ctx); err != nil {
			return nil, err
		}
	}
	if p.SameBuild && (p.Linux || p.fixed()) {
		p.placeByBuildID()
	}
	for p.mayHaveAnotherBase() {
		found, err := p.placeByEvidence(ctx)
		if err != nil {
			return nil, err
		}
		if !found {
			break
		}
	}
	if p.placed == nil && p.SameBuild && !p.refuted(0) {
		p.placeByBuildID()
	}
	if p.placed == nil {
		return nil, p.failure()
	}
	return p.placed, nil
}

func (p *placer) mayHaveAnotherBase() bool {
	if p.fixed() && len(p.placed) > 0 {
		return false
	}
	return len(p.unplaced) > 0
}

// add records a placement, unless it has no stacks.
func (p *placer) add(placement Placement) {
	if len(placement.Stacks) > 0 {
		p.placed = append(p.placed, placement)
		p.unplaced = without(p.unplaced, placement.Stacks)
		p.nearest = nearMiss{}
	}
}

// placeByBuildID takes the addresses that lie in the code as ELF addresses, without evidence.
func (p *placer) placeByBuildID() {
	p.add(Placement{Stacks: p.stacksInCode(p.unplaced, 0), Method: ByBuildID})
}

// placeAtGiven places stacks at the user's base, and records what the best evidence says of it.
func (p *placer) placeAtGiven(ctx context.Context) error {
	given := Placement{Base: *p.Given, Stacks: p.stacksInCode(p.unplaced, *p.Given), Method: Given}
	if len(given.Stacks) == 0 {
		return nil
	}
	err := p.eachChecker(ctx, func(c checker) (bool, error) {
		s := p.score(c, sitesOf(given.Stacks), given.Base)
		if s.tried == 0 {
			return false, nil
		}
		given.Evidence = evidence(c, s)
		given.Fit = s.fit
		given.Contradicted = !s.believable(c, given.Base)
		given.Exact = is[*codeChecker](c)
		return true, nil
	})
	p.add(given)
	return err
}

// placeByEvidence looks for one more base, and reports whether it found one.
func (p *placer) placeByEvidence(ctx context.Context) (found bool, err error) {
	err = p.eachChecker(ctx, func(c checker) (bool, error) {
		var err error
		found = p.tryLikelyBases(c)
		if !found && !p.fixed() {
			found, err = p.tryEveryPage(ctx, c)
		}
		return found, err
	})
	return found, err
}

// refuted reports whether any checker that has been consulted speaks against a base.
func (p *placer) refuted(base uint64) bool {
	sites := sitesOf(p.unplaced)
	for _, c := range p.consulted {
		if c != nil && !p.score(c, sites, base).believable(c, base) {
			return true
		}
	}
	return false
}

// accept places the stacks of a trial.
func (p *placer) accept(c checker, t trial, method Method, chance float64) {
	placement := Placement{
		Base:     t.base,
		Stacks:   t.stacks,
		Method:   method,
		Evidence: evidence(c, t.own),
		Fit:      t.own.fit,
		Chance:   chance,
		Exact:    is[*codeChecker](c),
		ByProbe:  t.own.probed && chance > searchChance && method == Inferred,
	}
	// DWARF leaves many call sites out, so a miss there says nothing of the code.
	if !is[*callSiteChecker](c) && !p.SameBuild {
		for _, s := range t.own.missed {
			placement.Misfits = append(placement.Misfits, s.address)
		}
	}
	p.add(placement)
}

// reject keeps a failed trial for the error message, if it is the best so far.
func (p *placer) reject(c checker, t trial, significant bool) {
	if t.all.tried == 0 {
		return
	}
	if p.nearest.checker == nil || t.all.logBound() < p.nearest.all.logBound() {
		p.nearest = nearMiss{trial: t, checker: c, significant: significant}
	}
}

// failure says why no stack was placed.
func (p *placer) failure() *Error {
	var reason string
	switch n := p.nearest; {
	case n.significant:
		reason = fmt.Sprintf("it seems to be a similar build, but not the same: at load address %#x, only %s",
			n.base, evidence(n.checker, n.all))
	case n.checker != nil:
		reason = fmt.Sprintf("no load address is proven: at best %s, which chance can explain",
			evidence(n.checker, n.all))
	case p.fixed():
		reason = "it is not relocatable, and nothing shows that the addresses lie in its code"
	default:
		reason = "no load address fits: that takes return addresses and the file's code or DWARF, " +
			"or rows that name some functions"
	}
	return &Error{reason: reason}
}

// evidence words a score, as in "9 of 9 return addresses follow a call instruction".
func evidence(c checker, s score) string {
	return fmt.Sprintf("%d of %d %s", s.fit, s.tried, c.claim())
}

// is reports whether a checker has the type C.
func is[C checker](c checker) bool {
	_, ok := c.(C)
	return ok
}
