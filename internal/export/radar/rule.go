package radar

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/export/pattern"
)

// A Rule keeps the traces that meet all of its conditions, each exactly as the
// Collector's tail_sampling policy does. A zero field is no condition.
type Rule struct {
	// Name is unique in a catalogue, and salts the hash of Percent.
	Name string `json:"name"`
	// LatencyMs must be exceeded by the trace's duration, cut down to whole milliseconds.
	LatencyMs int64 `json:"latency_ms,omitempty"`
	MinSpans  int   `json:"min_spans,omitempty"`
	// Services and Operations hold exact names, of which the trace must have one.
	Services   []string `json:"services,omitempty"`
	Operations []string `json:"operations,omitempty"`
	Errors     bool     `json:"errors,omitempty"`
	Percent    float64  `json:"percent,omitempty"`
}

// Matches reports whether the rule keeps a trace.
func (r Rule) Matches(it pattern.Item) bool {
	return (r.LatencyMs == 0 || it.Duration.Milliseconds() > r.LatencyMs) &&
		it.Spans >= r.MinSpans &&
		(!r.Errors || it.Failed) &&
		(r.Percent == 0 || r.drawn(it.TraceID)) &&
		hasAny(it.Services, r.Services) && hasAny(it.Operations, r.Operations)
}

// MatchesAny reports whether a Collector with these rules keeps a trace.
func MatchesAny(rules []Rule, it pattern.Item) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Matches(it) })
}

func hasAny(names, wanted []string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(names, name) })
}

// drawn compares FNV-1a of the salt and the id with a share of 2⁶⁴−1, rounded down.
func (r Rule) drawn(traceID [16]byte) bool {
	if r.Percent >= 100 {
		return true
	}
	hash := fnv.New64a()
	hash.Write([]byte(r.Name))
	hash.Write(traceID[:])
	return hash.Sum64() < uint64(math.Ceil(math.Ldexp(r.Percent/100, 64)))
}

// String describes the conditions to a person.
func (r Rule) String() string {
	var parts []string
	if r.LatencyMs > 0 {
		parts = append(parts, fmt.Sprintf("over %d ms", r.LatencyMs))
	}
	if r.MinSpans > 0 {
		parts = append(parts, fmt.Sprintf("%d+ spans", r.MinSpans))
	}
	names := func(kind string, list []string) {
		if len(list) == 1 {
			parts = append(parts, fmt.Sprintf("%s %q", kind, list[0]))
		} else if len(list) > 1 {
			parts = append(parts, fmt.Sprintf("%s %q or %d more", kind, list[0], len(list)-1))
		}
	}
	names("service", r.Services)
	names("operation", r.Operations)
	if r.Errors {
		parts = append(parts, "failed")
	}
	if r.Percent > 0 {
		parts = append(parts, fmt.Sprintf("%g%% by lot", r.Percent))
	}
	return strings.Join(parts, ", ")
}

// A subset has bit i set for rule i of a catalogue.
type subset uint32

func (s subset) has(rule int) bool { return s>>rule&1 == 1 }

func (s subset) of(catalogue []Rule) (rules []Rule) {
	for i, r := range catalogue {
		if s.has(i) {
			rules = append(rules, r)
		}
	}
	return rules
}

// firstRules cuts a catalogue to the number that the options ask for.
func firstRules(catalogue []Rule, o Options) ([]Rule, error) {
	if o.Rules > len(catalogue) {
		return nil, fmt.Errorf("RADAR was asked for %d rules, but the catalogue has %d. Ask for fewer, or list more with "+option.Rules, o.Rules, len(catalogue))
	}
	if o.Rules > 0 {
		catalogue = catalogue[:o.Rules]
	}
	if len(catalogue) > maxRules {
		return nil, fmt.Errorf("the catalogue has %d rules, but RADAR takes at most %d", len(catalogue), maxRules)
	}
	return catalogue, nil
}
