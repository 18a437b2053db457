package sampling

import (
	"maps"
	"math"
	"slices"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

// A Score describes the traces that a sampler kept.
type Score struct {
	Traces   int     `json:"traces"`
	Spans    int     `json:"spans"`
	Errors   int     `json:"errors"`
	Patterns int     `json:"patterns"`
	Entropy  float64 `json:"entropy"` // bits
	// OnceSeen counts the kept patterns that the whole selection has just once.
	OnceSeen int `json:"once_seen"`
}

// ScoreOf describes the traces for which keep is true, or all of them if keep is nil.
// Each item must be a whole trace, as from [pattern.Traces].
func ScoreOf(traces []Item, keep []bool) Score {
	var s Score
	all := pattern.Counts(traces)
	kept := map[uint64]int{}
	for i, t := range traces {
		if keep != nil && !keep[i] {
			continue
		}
		kept[t.Fingerprint]++
		s.Traces++
		s.Spans += t.Spans
		if t.Failed {
			s.Errors++
		}
		if all[t.Fingerprint] == 1 {
			s.OnceSeen++
		}
	}
	s.Patterns = len(kept)
	s.Entropy = pattern.Entropy(kept)
	return s
}

// A Bound has an upper limit for each figure of a [Score] within a budget.
// Each limit holds by itself: one choice of traces need not reach them all.
type Bound struct {
	Errors   int     `json:"errors"`
	Patterns int     `json:"patterns"`
	Entropy  float64 `json:"entropy"`
	OnceSeen int     `json:"once_seen"`
}

// BestPossible returns the bound on every choice that includes the propagated traces.
// Each item must be a whole trace.
func BestPossible(traces []Item, b Budget) Bound {
	left := b.limit(traces)
	counts := pattern.Counts(traces)
	cheapest := map[uint64]int{} // the lowest cost of each pattern
	var onceSeenCosts, errorCosts []int
	for _, t := range traces {
		cost := b.cost(t)
		if t.Propagated { // it is paid for in any case
			left -= cost
			cost = 0
		}
		if least, found := cheapest[t.Fingerprint]; !found || cost < least {
			cheapest[t.Fingerprint] = cost
		}
		if counts[t.Fingerprint] == 1 {
			onceSeenCosts = append(onceSeenCosts, cost)
		}
		if t.Failed {
			errorCosts = append(errorCosts, cost)
		}
	}
	left = max(0, left)
	patterns := mostThatFit(slices.Collect(maps.Values(cheapest)), left)
	return Bound{
		Errors:   mostThatFit(errorCosts, left),
		Patterns: patterns,
		Entropy:  math.Log2(float64(max(1, patterns))),
		OnceSeen: mostThatFit(onceSeenCosts, left),
	}
}

// mostThatFit returns how many of the costs can be paid from a volume. It sorts costs.
func mostThatFit(costs []int, volume int) int {
	slices.Sort(costs)
	for i, cost := range costs {
		if cost > volume {
			return i
		}
		volume -= cost
	}
	return len(costs)
}
