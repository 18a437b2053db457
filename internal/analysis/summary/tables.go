package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/report"
)

// A Layout says how trees are shown to a person.
type Layout struct {
	// Markdown drops leading spaces, so its trees are indented with dots.
	Markdown bool
	// Width is the terminal's, or 0.
	Width int
	// Wording words the advice in the notes.
	Wording option.Wording
}

// longestList is the number of a phase's children that a table shows.
const longestList = 10

const (
	overlapMark = "*"
	outsideMark = "+"
)

func (l Layout) indented(depth int, name string) string {
	if l.Markdown {
		return strings.Repeat("· ", depth) + name
	}
	return strings.Repeat("  ", depth) + name
}

func (l Layout) title(text string) string {
	return (&runewidth.Condition{StrictEmojiNeutral: true}).Truncate(text, cmp.Or(l.Width, 200), "…")
}

func duration(ns int64) string { return human.Quantity(ns, human.UnitNanoseconds) }

// Report lays the result out: a tree for each group, and then a key.
func (r *Result) Report(l Layout) *report.Report {
	out := &report.Report{Data: r}
	var used treeRows
	untraced := false
	for _, g := range r.Groups {
		tree := treeRows{Layout: l}
		tree.add(g.Root, 0)
		heading := human.Count(g.Requests, "request")
		if g.Failed > 0 {
			heading += fmt.Sprintf(" (%s failed)", human.Number(int64(g.Failed)))
		}
		out.Tables = append(out.Tables,
			tree.table(l.title(fmt.Sprintf("%s, %s: %s", heading, duration(g.Total), cmp.Or(g.Title, g.Key)))),
			report.Table{Columns: []report.Column{{Name: "The slowest took " + duration(g.Slowest.Duration) + ". To see it:"}}, Rows: [][]string{{g.Slowest.Command}}})
		used.busy, used.overlap, used.outside = used.busy || tree.busy, used.overlap || tree.overlap, used.outside || tree.outside
		untraced = untraced || g.Untraced > 0
	}
	key := report.Table{Columns: []report.Column{{Name: "Notes", Fit: report.Wrap}}}
	note := func(applies bool, text string) {
		if applies {
			key.Rows = append(key.Rows, []string{text})
		}
	}
	note(true, "Times are elapsed, in the requests that have the phase. Share is of the group's total time.")
	note(used.busy, "Busy is the mean sum of a phase's spans, where they ran in parallel.")
	note(used.overlap, overlapMark+" ran at the same time as a sibling, so these shares do not add up.")
	note(used.outside, outsideMark+" ran partly outside its parent. Only time within the request has a share.")
	note(untraced, "An untraced query's execution is unexplained time.")
	if r.LeftOut > 0 {
		note(true, l.Wording("Left out: "+human.Count(r.LeftOut, "lighter group")+". "+option.Limit+" 0 shows all."))
	}
	out.Tables = append(out.Tables, key)
	return out
}

// treeRows are the rows of a group, and which of the optional signs they use.
type treeRows struct {
	Layout
	rows                   [][]string
	busy, overlap, outside bool
}

func (t *treeRows) table(title string) report.Table {
	table := report.Table{Title: title, Columns: []report.Column{{Name: "Phase", Fit: report.Cut}}, Rows: t.rows}
	for _, name := range []string{"Count", "Mean", "p50", "p95", "p99", "Max", "Share", "Busy"} {
		table.Columns = append(table.Columns, report.Column{Name: name, Right: true})
	}
	if !t.busy {
		last := len(table.Columns) - 1
		table.Columns = table.Columns[:last]
		for i, row := range table.Rows {
			table.Rows[i] = row[:last]
		}
	}
	return table
}

func (t *treeRows) row(depth int, name string, f Figures, marks, busy string) {
	const parts = 1e12
	t.rows = append(t.rows, []string{t.indented(depth, name), human.Number(int64(f.Count)), duration(f.Mean),
		duration(f.P50), duration(f.P95), duration(f.P99), duration(f.Max), marks + human.Share(int64(f.Share*parts), parts), busy})
}

func (t *treeRows) add(p Phase, depth int) {
	var marks, busy string
	if p.Overlapping > 0 {
		marks, t.overlap = overlapMark, true
	}
	if p.Outside > 0 {
		marks, t.outside = marks+outsideMark, true
	}
	if duration(p.Busy) != duration(p.Mean) {
		busy, t.busy = duration(p.Busy), true
	}
	t.row(depth, p.Name, p.Figures, marks, busy)
	shown := heaviest(p.Children, func(c Phase) float64 { return float64(c.Mean) * float64(c.Count) })
	for _, c := range shown {
		t.add(c, depth+1)
	}
	if more := len(p.Children) - len(shown); more > 0 {
		t.rows = append(t.rows, append([]string{t.indented(depth+1, fmt.Sprintf("(%d more in JSON)", more))}, make([]string, 8)...))
	}
	if p.Unexplained != nil {
		t.row(depth+1, "(unexplained)", *p.Unexplained, "", "")
	}
}

// heaviest caps a list, and keeps its order.
func heaviest[T any](all []T, weight func(T) float64) (kept []T) {
	if len(all) <= longestList {
		return all
	}
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weight(all[b]), weight(all[a])) })
	for _, i := range slices.Sorted(slices.Values(order[:longestList])) {
		kept = append(kept, all[i])
	}
	return kept
}
