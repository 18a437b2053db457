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
	// defaultRuleCount is the number of rules that [DefaultRules] returns.
	defaultRuleCount = 12
	// maxNames limits the services or operations in a derived rule, so that a person can read it.
	maxNames = 20
)

// DefaultRules derives a catalogue from a sample of traffic, with the most useful rules first.
//
// Each rule's threshold is chosen so that the rule takes a fixed part of the budget. If half of
// the rules together took far more than the budget, the penalty would be at its maximum for most
// subsets, and the bandit would learn only that more rules give more entropy.
func DefaultRules(items []pattern.Item, o Options) []Rule {
	f := newRuleFitter(items, o)
	rules := []Rule{
		f.fitLatency(Rule{Name: "slow"}, 0.45),
		f.fitSpans(Rule{Name: "large"}, 0.3),
		f.fitOperations(Rule{Name: "rare-operations"}, 0.2),
		f.fitLatency(Rule{Name: "fairly-slow"}, 0.65),
		f.fitPercent(Rule{Name: "uniform"}, 0.15),
		f.fitServices(Rule{Name: "rare-services"}, 0.15),
		f.fitLatency(Rule{Name: "very-slow"}, 0.2),
		f.fitSpans(Rule{Name: "very-large"}, 0.1),
		f.fitLatency(f.fitSpans(Rule{Name: "large-and-slow"}, 2), 0.35),
		f.fitPercent(f.fitLatency(Rule{Name: "some-slow"}, 2), 0.2),
		f.fitPercent(Rule{Name: "uniform-few"}, 0.05),
	}
	// If nothing fails, the rule for errors comes last, so that a shortened catalogue wastes no place on it.
	position := len(rules)
	if slices.ContainsFunc(items, func(it pattern.Item) bool { return it.Failed }) {
		position = 1
	}
	return slices.Insert(rules, position, Rule{Name: "errors", Errors: true})
}

// A ruleFitter adds conditions to rules. Each of its fit methods chooses the loosest
// condition with which a rule takes at most a part of the budget in a sample of traffic.
type ruleFitter struct {
	items   []pattern.Item
	options Options
	budget  float64 // the volume that may be kept of the items
}

func newRuleFitter(items []pattern.Item, o Options) ruleFitter {
	return ruleFitter{items: items, options: o, budget: o.budget(totalsOf(items, o))}
}

// partOfBudget returns the part of the budget that a rule takes.
func (f ruleFitter) partOfBudget(r Rule) float64 {
	volume := 0
	for _, it := range f.items {
		if r.Matches(it) {
			volume += f.options.volume(it)
		}
	}
	if volume == 0 {
		return 0
	}
	return float64(volume) / f.budget
}

func (f ruleFitter) fitLatency(r Rule, part float64) Rule {
	fits := func(i int) bool {
		trial := r
		trial.LatencyMs = 1 + int64(i)
		return f.partOfBudget(trial) <= part
	}
	r.LatencyMs = 1 + int64(sort.Search(math.MaxInt32, fits))
	return r
}

func (f ruleFitter) fitSpans(r Rule, part float64) Rule {
	fits := func(i int) bool {
		trial := r
		trial.MinSpans = 1 + i
		return f.partOfBudget(trial) <= part
	}
	r.MinSpans = 1 + sort.Search(1<<24, fits)
	return r
}

// fitPercent makes a rule keep a random share of its matches, rounded to a thousandth of a percent.
func (f ruleFitter) fitPercent(r Rule, part float64) Rule {
	share := min(1, part/f.partOfBudget(r))
	r.Percent = max(0.001, math.Round(1e5*share)/1e3)
	return r
}

func (f ruleFitter) fitServices(r Rule, part float64) Rule {
	services := f.rarestNames(func(it pattern.Item) []string { return it.Services })
	return f.fitNames(services, part, func(chosen []string) Rule {
		r.Services = chosen
		return r
	})
}

func (f ruleFitter) fitOperations(r Rule, part float64) Rule {
	operations := f.rarestNames(func(it pattern.Item) []string { return it.Operations })
	return f.fitNames(operations, part, func(chosen []string) Rule {
		r.Operations = chosen
		return r
	})
}

// fitNames returns the rule for as many of the first names as fit. If none does,
// the rule keeps a random share of the traces that have the first.
func (f ruleFitter) fitNames(names []string, part float64, ruleFor func([]string) Rule) Rule {
	fitting := sort.Search(len(names), func(i int) bool { return f.partOfBudget(ruleFor(names[:i+1])) > part })
	if fitting == 0 {
		return f.fitPercent(ruleFor(names[:min(1, len(names))]), part)
	}
	return ruleFor(names[:fitting])
}

// rarestNames returns up to maxNames of the names that the items have, the rarest first.
func (f ruleFitter) rarestNames(namesOf func(pattern.Item) []string) []string {
	counts := map[string]int{}
	for _, it := range f.items {
		for _, name := range namesOf(it) {
			// A Collector's configuration can hold no other names.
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
