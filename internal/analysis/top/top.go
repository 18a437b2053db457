// Package top ranks what a profile's weight belongs to.
package top

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A By is what the rows of a ranking stand for.
type By int

// The kinds of ranking, in the order of [Names].
const (
	ByFunction By = iota
	ByLine
	ByStack
	ByThread
	ByReplica
	ByQuery
	ByTable
	ByWait
)

// Names spells each [By].
var Names = []string{"function", "line", "stack", "thread", "replica", "query", "table", "wait"}

// Labels says which samples the profile must keep apart.
func (by By) Labels() chtrace.Detail {
	switch by {
	case ByThread:
		return chtrace.ByThread
	case ByQuery, ByTable:
		return chtrace.ByQuery | chtrace.QueryDetails
	}
	return 0
}

// A Ranking is the heaviest rows of a profile's drawn column. The Self values of all rows add up to Total.
type Ranking struct {
	Total int64  `json:"total"`
	Unit  string `json:"unit"`
	Rows  []*Row `json:"rows"`

	by      By
	profile *profile.Profile
	omitted int
}

// A Row is one function, line, stack and so on.
type Row struct {
	Name string `json:"name"`
	// Self is the weight of the samples that end here, and Total of those that pass through.
	Self  int64 `json:"self"`
	Total int64 `json:"total"`
	// Text is a query's text, where query_log has it.
	Text string `json:"text,omitempty"`
	// Callers splits a class of waits among the functions responsible.
	Callers []*Row `json:"callers,omitempty"`

	stack  []string // leaf first
	sample int      // the last that counted towards Total, from 1
}

// Options say which rows a ranking keeps.
type Options struct {
	By By
	// Limit is the most rows, and for waits the most callers of each. 0 keeps all.
	Limit int
	// Cumulative orders by Total instead of Self.
	Cumulative bool
}

// Rank adds up a profile. It must have been read with the Labels that o.By names.
func Rank(p *profile.Profile, o Options) *Ranking {
	r := &Ranking{Total: p.Total(p.Drawn), Unit: p.Columns[p.Drawn].Unit, by: o.By, profile: p}
	if r.Unit == human.UnitCount {
		r.Unit = p.Columns[p.Drawn].Name
	}
	rows, group := tally{}, newGrouper(o.By, p)
	for i, s := range p.Samples {
		if weight := s.Values[p.Drawn]; weight != 0 {
			group(s, entry{rows, i + 1, weight})
		}
	}
	r.Rows = rows.of("", o.Cumulative)
	if o.By == ByWait {
		for _, row := range r.Rows {
			row.Callers = rows.callers(row.Name, o.Limit)
		}
	} else if o.Limit > 0 && len(r.Rows) > o.Limit {
		r.Rows, r.omitted = r.Rows[:o.Limit], len(r.Rows)-o.Limit
	}
	return r
}

// A tally holds rows by name, and the callers of waits by class and name.
type tally map[rowKey]*Row

type rowKey struct{ class, name string }

// An entry counts one sample.
type entry struct {
	rows   tally
	sample int
	weight int64
}

// count adds the sample to a row's total, once however often it recurs, and to its self weight if it ends there.
func (e entry) count(key rowKey, self bool) *Row {
	row := e.rows[key]
	if row == nil {
		row = &Row{Name: safetext.Valid(key.name)}
		e.rows[key] = row
	}
	if row.sample != e.sample {
		row.sample, row.Total = e.sample, row.Total+e.weight
	}
	if self {
		row.Self += e.weight
	}
	return row
}

func (t tally) of(class string, cumulative bool) []*Row {
	rows := []*Row{}
	for key, row := range t {
		if key.class == class {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		bySelf, byTotal := cmp.Compare(b.Self, a.Self), cmp.Compare(b.Total, a.Total)
		if cumulative {
			bySelf, byTotal = byTotal, bySelf
		}
		return cmp.Or(bySelf, byTotal, cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func (t tally) callers(class string, limit int) []*Row {
	rows := t.of(class, false)
	if limit > 0 {
		rows = rows[:min(limit, len(rows))]
	}
	return rows
}
