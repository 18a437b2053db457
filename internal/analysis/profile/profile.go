// Package profile adds up a selection's events by stack. Every profile
// format is written from its [Profile], which is why their totals agree.
package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A Profile is the weights of the stacks of one trace type.
type Profile struct {
	Type chtrace.Type
	// Title says what the drawn column holds where the type alone does not, such as "ReadCompressedBytes" or "in use at the peak".
	Title   string
	Columns []Column
	// Drawn is the column that flame graphs and reports count, and Default the one that pprof shows first.
	Drawn, Default int
	// Period is that of most samples; 0 for types without one.
	Period  time.Duration
	Samples []Sample // in a fixed order, whatever that of the rows

	Trace *chtrace.Trace
	// Rows counts the rows that went into the samples.
	Rows int64
	// Notices holds the trace's notices, then the profile's own.
	Notices []chtrace.Notice

	thinned bool // filters dropped samples whose rows still count in Rows
}

// A Column is what pprof calls a sample type.
type Column struct{ Name, Unit string }

// A Sample is a stack with a value for each column.
type Sample struct {
	Stack   []*frames.Location // leaf first; never empty
	Values  []int64
	Replica string
	Query   *chtrace.Query  // nil unless the selection's Detail has ByQuery
	Thread  *chtrace.Thread // nil unless it has ByThread
}

// draw makes the column with a name the drawn and default one. The empty name changes nothing.
func (p *Profile) draw(name string) error {
	if name == "" {
		return nil
	}
	var names []string
	for i, c := range p.Columns {
		if strings.EqualFold(c.Name, name) {
			if p.Type == chtrace.Instrumentation && i != p.Drawn {
				p.Title = c.Name
			}
			p.Drawn, p.Default = i, i
			return nil
		}
		names = append(names, c.Name)
	}
	return fmt.Errorf("a %s profile has no weight %q. Pass "+option.Weight+" with one of: %s", p.Type, name, strings.Join(names, ", "))
}

// Total sums a column.
func (p *Profile) Total(column int) (total int64) {
	for _, s := range p.Samples {
		total += s.Values[column]
	}
	return total
}

func (p *Profile) sort() {
	slices.SortFunc(p.Samples, func(a, b Sample) int {
		if c := cmp.Compare(a.Replica, b.Replica); c != 0 {
			return c
		}
		if a.Query != b.Query && a.Query.ID != b.Query.ID {
			return cmp.Compare(a.Query.ID, b.Query.ID)
		}
		if a.Thread != b.Thread && a.Thread.ID != b.Thread.ID {
			return cmp.Compare(a.Thread.ID, b.Thread.ID)
		}
		if c := slices.CompareFunc(a.Stack, b.Stack, compareLocations); c != 0 {
			return c
		}
		return slices.Compare(a.Values, b.Values)
	})
}

func compareLocations(a, b *frames.Location) int {
	if a == b {
		return 0
	}
	if c := cmp.Compare(a.Frame.Address, b.Frame.Address); c != 0 {
		return c
	}
	// One address is two frames if it was seen both as a leaf and under the signal handler.
	if a.Frame.Interrupted != b.Frame.Interrupted {
		if a.Frame.Interrupted {
			return -1
		}
		return 1
	}
	return cmp.Or(slices.CompareFunc(a.Lines, b.Lines, func(a, b frames.Line) int {
		return cmp.Or(cmp.Compare(a.Function.Symbol, b.Function.Symbol), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	}), cmp.Compare(a.Frame.Run.BuildID, b.Frame.Run.BuildID), a.Frame.Run.Start.Compare(b.Frame.Run.Start))
}
