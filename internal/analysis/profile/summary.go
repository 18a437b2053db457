package profile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
)

// Summary says in one line how much the profile holds, from where and when.
func (p *Profile) Summary() string {
	noun := " row"
	if p.Period != 0 {
		noun = " sample"
	}
	text := human.Count(p.Rows, string(p.Type)+noun)
	if amount := p.amount(); amount != "" {
		text += " (" + amount + ")"
	}
	var replicas []string
	for _, s := range p.Samples {
		if len(replicas) == 0 || replicas[len(replicas)-1] != s.Replica {
			replicas = append(replicas, s.Replica)
		}
	}
	if len(replicas) > 0 {
		text += " from " + human.List(replicas)
	}
	if !p.Trace.Start.IsZero() {
		start, end := p.Trace.Start.UTC().Format(time.DateTime), p.Trace.End.UTC().Format(time.DateTime)
		text += ", " + start + " to " + strings.TrimPrefix(end, start[:len("2006-01-02 ")]) + " UTC"
	}
	return text
}

// amount describes the weight that the filters left, unless the number of rows does.
func (p *Profile) amount() string {
	main, total := p.Columns[p.Default], p.Total(p.Default)
	if main == samplesColumn {
		return ""
	}
	text := human.Quantity(total, main.Unit)
	if p.Type == chtrace.MemoryPeak && len(p.Samples) > 1 {
		highest := slices.MaxFunc(p.Samples, func(a, b Sample) int { return cmp.Compare(a.Values[p.Default], b.Values[p.Default]) })
		text = human.Count(len(p.Samples), "peak") + ", the highest " + human.Quantity(highest.Values[p.Default], main.Unit)
	} else if p.PeriodAssumed() {
		text += " at an assumed period"
	} else if p.Title != "" {
		text += ", " + p.Title
	}
	if p.thinned {
		text += ", after filters"
	}
	return text
}
