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

// ScoreOf scores the kept ones among distinct traces, or all if keep is nil.
func ScoreOf(traces []Item, keep []bool) (s Score) {
	all, kept := pattern.Counts(traces), map[uint64]int{}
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
	s.Patterns, s.Entropy = len(kept), pattern.Entropy(kept)
	return s
}

// A Bound has the most that any choice within a budget can reach of each figure by itself.
type Bound struct {
	Errors   int     `json:"errors"`
	Patterns int     `json:"patterns"`
	Entropy  float64 `json:"entropy"`
	OnceSeen int     `json:"once_seen"`
}

// BestPossible bounds every choice among distinct traces that includes the propagated ones.
func BestPossible(traces []Item, b Budget) Bound {
	counts, cheapest := pattern.Counts(traces), map[uint64]int{}
	left := b.limit(traces)
	var onceSeen, failed []int
	for _, t := range traces {
		cost := b.cost(t)
		if t.Propagated {
			left, cost = left-cost, 0
		}
		if least, found := cheapest[t.Fingerprint]; !found || cost < least {
			cheapest[t.Fingerprint] = cost
		}
		if counts[t.Fingerprint] == 1 {
			onceSeen = append(onceSeen, cost)
		}
		if t.Failed {
			failed = append(failed, cost)
		}
	}
	patterns := mostThatFit(slices.Collect(maps.Values(cheapest)), left)
	return Bound{
		Errors: mostThatFit(failed, left), OnceSeen: mostThatFit(onceSeen, left),
		Patterns: patterns, Entropy: math.Log2(float64(max(1, patterns))),
	}
}

func mostThatFit(costs []int, left int) int {
	slices.Sort(costs)
	left = max(0, left)
	for i, cost := range costs {
		if left -= cost; left < 0 {
			return i
		}
	}
	return len(costs)
}
