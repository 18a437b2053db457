package radar

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

// A Rule keeps the traces that meet all of its conditions, each exactly as the
// Collector's tail_sampling policy does. A zero field is no condition.
type Rule struct {
	// Name is unique in a catalogue. It also seeds the random choice under Percent.
	Name string `json:"name"`
	// LatencyMs must be exceeded by the trace's duration, rounded down to whole milliseconds.
	LatencyMs int64 `json:"latency_ms,omitempty"`
	MinSpans  int   `json:"min_spans,omitempty"`
	// Services and Operations hold exact names, of which the trace must have one.
	Services   []string `json:"services,omitempty"`
	Operations []string `json:"operations,omitempty"`
	// Errors requires a failed span.
	Errors bool `json:"errors,omitempty"`
	// Percent keeps that share of the traces, chosen by a hash of the trace id.
	Percent float64 `json:"percent,omitempty"`
}

// Matches reports whether the rule keeps a trace.
func (r Rule) Matches(it pattern.Item) bool {
	return (r.LatencyMs == 0 || it.Duration.Milliseconds() > r.LatencyMs) &&
		it.Spans >= r.MinSpans &&
		(!r.Errors || it.Failed) &&
		(r.Percent == 0 || r.inPercent(it.TraceID)) &&
		hasAny(it.Services, r.Services) &&
		hasAny(it.Operations, r.Operations)
}

// MatchesAny reports whether a Collector with these rules keeps a trace.
func MatchesAny(rules []Rule, it pattern.Item) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Matches(it) })
}

// hasAny reports whether names has one of the wanted names, or none is wanted.
func hasAny(names, wanted []string) bool {
	isPresent := func(name string) bool { return slices.Contains(names, name) }
	return len(wanted) == 0 || slices.ContainsFunc(wanted, isPresent)
}

// inPercent reports whether a trace is in the rule's random share. Like the Collector's
// probabilistic policy, it compares the FNV-1a hash of a salt and the id with that share of 2⁶⁴.
func (r Rule) inPercent(traceID [16]byte) bool {
	if r.Percent >= 100 {
		return true
	}
	hash := fnv.New64a()
	hash.Write([]byte(r.Name))
	hash.Write(traceID[:])
	threshold := uint64(math.Ceil(math.Ldexp(r.Percent/100, 64)))
	return hash.Sum64() < threshold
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
	if len(r.Services) > 0 {
		parts = append(parts, "service "+describeNames(r.Services))
	}
	if len(r.Operations) > 0 {
		parts = append(parts, "operation "+describeNames(r.Operations))
	}
	if r.Errors {
		parts = append(parts, "failed")
	}
	if r.Percent > 0 {
		parts = append(parts, fmt.Sprintf("%g%% by lot", r.Percent))
	}
	return strings.Join(parts, ", ")
}

func describeNames(names []string) string {
	if len(names) == 1 {
		return fmt.Sprintf("%q", names[0])
	}
	return fmt.Sprintf("%q or %d more", names[0], len(names)-1)
}
