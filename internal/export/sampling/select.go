package sampling

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/export/pattern"
	"github.com/chtrace/chtrace/internal/export/radar"
)

// Select reports for each item of a finite selection whether to keep it. The items of
// one trace are kept or dropped together. The notices say where the budget was too small.
func Select(items []Item, o Options) (keep []bool, notices []chtrace.Notice, err error) {
	if !o.Limited() || len(items) == 0 {
		return slices.Repeat([]bool{true}, len(items)), nil, nil
	}
	traces, traceOf := pattern.Traces(items)
	var order []int
	if o.Sampler == Novelty {
		order = noveltyOrder(traces, o)
	} else {
		order = randomOrder(traces, o.Seed)
	}
	var wanted []bool
	if o.Sampler == Radar {
		training, err := radar.Train(traces, o.RadarOptions(), o.Rules)
		if err != nil {
			return nil, nil, err
		}
		wanted = matching(traces, training.Learned)
	}

	keepTrace, short := fillBudget(traces, order, wanted, o.Budget)
	keep = make([]bool, len(items))
	for i, trace := range traceOf {
		keep[i] = keepTrace[trace]
	}
	return keep, short.notices(o.Budget.Unit), nil
}

// fillBudget keeps the propagated traces, then the failed ones that fit, then the wanted ones
// that fit. It tries them in the given order of indexes. If wanted is nil, every trace is wanted.
func fillBudget(traces []Item, order []int, wanted []bool, b Budget) (keep []bool, short shortfall) {
	keep = make([]bool, len(traces))
	left := b.limit(traces)
	for i, t := range traces {
		if t.Propagated {
			keep[i] = true
			left -= b.cost(t)
		}
	}
	short.excess = max(0, -left)
	short.nothingFits = !slices.ContainsFunc(traces, func(t Item) bool { return t.Propagated || b.cost(t) <= left })

	keepIfItFits := func(i int) {
		if cost := b.cost(traces[i]); !keep[i] && cost <= left {
			keep[i] = true
			left -= cost
		}
	}
	for _, i := range order {
		if !traces[i].Failed {
			continue
		}
		keepIfItFits(i)
		if !keep[i] {
			short.droppedErrors++
		}
	}
	for _, i := range order {
		if wanted == nil || wanted[i] {
			keepIfItFits(i)
		}
	}
	return keep, short
}

// matching reports for each trace whether any of the rules matches it.
func matching(traces []Item, rules []radar.Rule) []bool {
	matched := make([]bool, len(traces))
	for i, t := range traces {
		matched[i] = radar.MatchesAny(rules, t)
	}
	return matched
}

// indexes returns the numbers from 0 to n-1.
func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// randomOrder returns the indexes of the traces, in an order that depends only on their ids and the seed.
func randomOrder(traces []Item, seed uint64) []int {
	keys := make([]float64, len(traces))
	for i, t := range traces {
		keys[i] = t.Random(seed)
	}
	order := indexes(len(traces))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	return order
}

// noveltyOrder returns the indexes of the traces, with one trace of every pattern before a second
// of any. Within such a round the rarer patterns come first, and of those the cheaper traces,
// so that the most fit. Ties are broken at random.
func noveltyOrder(traces []Item, o Options) []int {
	type rank struct{ round, patternCount, cost int }
	ranks := make([]rank, len(traces))
	counts := pattern.Counts(traces)
	nextRound := map[uint64]int{} // by fingerprint
	order := randomOrder(traces, o.Seed)
	for _, i := range order {
		t := traces[i]
		ranks[i] = rank{round: nextRound[t.Fingerprint], patternCount: counts[t.Fingerprint], cost: o.Budget.cost(t)}
		nextRound[t.Fingerprint]++
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := ranks[i], ranks[j]
		return cmp.Or(
			cmp.Compare(a.round, b.round),
			cmp.Compare(a.patternCount, b.patternCount),
			cmp.Compare(a.cost, b.cost),
		)
	})
	return order
}
