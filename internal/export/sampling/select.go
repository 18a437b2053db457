package sampling

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/export/pattern"
)

// Select says which items of a finite selection to keep. Items of one trace share their fate.
func Select(items []Item, o Options) (keep []bool, notices []chtrace.Notice, err error) {
	if !o.Limited() || len(items) == 0 {
		return slices.Repeat([]bool{true}, len(items)), nil, nil
	}
	traces, index := pattern.Traces(items)
	rank := byLot
	var wanted []bool
	switch o.Sampler {
	case Novelty:
		rank = byNovelty
	case Radar:
		if _, wanted, err = train(traces, o); err != nil {
			return nil, nil, err
		}
	}
	kept, over := spend(traces, rank(traces, o), wanted, o.Budget)
	keep = make([]bool, len(items))
	for i, trace := range index {
		keep[i] = kept[trace]
	}
	return keep, over.notices(o.Budget.Unit), nil
}

// spend keeps the propagated traces, then the errors that fit, then the wanted
// ones that fit, each in the given order. If wanted is nil, all are.
func spend(traces []Item, order []int, wanted []bool, b Budget) (keep []bool, over strain) {
	keep = make([]bool, len(traces))
	left := b.limit(traces)
	for i, t := range traces {
		if t.Propagated {
			keep[i], left = true, left-b.cost(t)
		}
	}
	over.excess = max(0, -left)
	over.nothingFits = !slices.ContainsFunc(traces, func(t Item) bool { return t.Propagated || b.cost(t) <= left })
	take := func(i int) bool {
		if cost := b.cost(traces[i]); !keep[i] && cost <= left {
			keep[i], left = true, left-cost
		}
		return keep[i]
	}
	for _, i := range order {
		if traces[i].Failed && !take(i) {
			over.lostErrors++
		}
	}
	for _, i := range order {
		if wanted == nil || wanted[i] {
			take(i)
		}
	}
	return keep, over
}

// byLot shuffles the positions of the traces.
func byLot(traces []Item, o Options) []int {
	order, lots := make([]int, len(traces)), make([]float64, len(traces))
	for i, t := range traces {
		order[i], lots[i] = i, t.Lot(o.Seed)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(lots[a], lots[b]) })
	return order
}

// byNovelty ranks one trace of every pattern before a second of any. Within a
// round the rarer come first, and of those the cheaper, so that the most fit.
func byNovelty(traces []Item, o Options) []int {
	order := byLot(traces, o)
	type rank struct{ round, count, cost int }
	ranks := make([]rank, len(traces))
	counts, taken := pattern.Counts(traces), map[uint64]int{}
	for _, i := range order {
		t := traces[i]
		ranks[i] = rank{taken[t.Fingerprint], counts[t.Fingerprint], o.Budget.cost(t)}
		taken[t.Fingerprint]++
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := ranks[i], ranks[j]
		return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.count, b.count), cmp.Compare(a.cost, b.cost))
	})
	return order
}
