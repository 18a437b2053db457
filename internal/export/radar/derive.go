package radar

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

const (
	defaultRules = 12
	maxNames     = 20 // in a derived rule, so that a person can read it
)

// DefaultRules derives a catalogue from a sample of traffic, the most useful rules first.
// Each is sized to a part of the budget. If half of them together were far above it,
// the penalty would be flat, and the bandit would learn only that more rules give more entropy.
func DefaultRules(items []pattern.Item, o Options) []Rule {
	s := survey{items: items, all: periodOf(items, o), o: o}
	services := func(r *Rule) *[]string { return &r.Services }
	operations := func(r *Rule) *[]string { return &r.Operations }
	byService := s.rarestFirst(func(it pattern.Item) []string { return it.Services })
	byOperation := s.rarestFirst(func(it pattern.Item) []string { return it.Operations })
	rules := []Rule{
		s.slow(Rule{Name: "slow"}, 0.45),
		s.large(Rule{Name: "large"}, 0.3),
		s.rare(Rule{Name: "rare-operations"}, operations, byOperation, 0.2),
		s.slow(Rule{Name: "fairly-slow"}, 0.65),
		s.thinned(Rule{Name: "uniform"}, 0.15),
		s.rare(Rule{Name: "rare-services"}, services, byService, 0.15),
		s.slow(Rule{Name: "very-slow"}, 0.2),
		s.large(Rule{Name: "very-large"}, 0.1),
		s.slow(s.large(Rule{Name: "large-and-slow"}, 2), 0.35),
		s.thinned(s.slow(Rule{Name: "some-slow"}, 2), 0.2),
		s.thinned(Rule{Name: "uniform-few"}, 0.05),
	}
	// Where nothing fails, a short catalogue has no place to waste on errors.
	at := len(rules)
	if slices.ContainsFunc(items, func(it pattern.Item) bool { return it.Failed }) {
		at = 1
	}
	return slices.Insert(rules, at, Rule{Name: "errors", Errors: true})
}

type survey struct {
	items []pattern.Item
	all   period
	o     Options
}

// cost is the part of the budget that a rule would use.
func (s survey) cost(r Rule) float64 {
	volume := 0
	for _, it := range s.items {
		if r.Matches(it) {
			volume += s.o.volume(it)
		}
	}
	if volume == 0 {
		return 0
	}
	return float64(volume) / s.o.budget(s.all)
}

// slow gives a rule the lowest latency threshold that fits a part of the budget.
func (s survey) slow(r Rule, part float64) Rule {
	r.LatencyMs = 1 + int64(sort.Search(math.MaxInt32, func(ms int) bool {
		r.LatencyMs = 1 + int64(ms)
		return s.cost(r) <= part
	}))
	return r
}

// large gives a rule the lowest span count that fits a part of the budget.
func (s survey) large(r Rule, part float64) Rule {
	r.MinSpans = 1 + sort.Search(1<<24, func(n int) bool {
		r.MinSpans = 1 + n
		return s.cost(r) <= part
	})
	return r
}

// thinned keeps by lot as much of a rule as fits a part of the budget.
func (s survey) thinned(r Rule, part float64) Rule {
	r.Percent = max(0.001, math.Round(1e5*min(1, part/s.cost(r)))/1e3)
	return r
}

// rare gives a rule as many of the names as fit a part of the budget, or a share of the first.
func (s survey) rare(r Rule, list func(*Rule) *[]string, names []string, part float64) Rule {
	fit := sort.Search(len(names), func(n int) bool {
		*list(&r) = names[:n+1]
		return s.cost(r) > part
	})
	*list(&r) = names[:min(max(fit, 1), len(names))]
	if fit == 0 {
		return s.thinned(r, part)
	}
	return r
}

func (s survey) rarestFirst(names func(pattern.Item) []string) []string {
	counts := map[string]int{}
	for _, it := range s.items {
		for _, name := range names(it) {
			// A Collector's configuration can hold no others.
			if name != "" && utf8.ValidString(name) {
				counts[name]++
			}
		}
	}
	sorted := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[a], counts[b]), cmp.Compare(a, b))
	})
	return sorted[:min(len(sorted), maxNames)]
}
