package top

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/report"
)

func heading(name string) string {
	if first, size := utf8.DecodeRuneInString(name); unicode.IsLower(first) {
		return string(unicode.ToUpper(first)) + name[size:]
	}
	return name
}

// Report lays the ranking out.
func (r *Ranking) Report() *report.Report {
	column := r.profile.Columns[r.profile.Drawn]
	weight := func(n int64) []string { return []string{human.Quantity(n, column.Unit), human.Share(n, r.Total)} }
	number := func(name string) report.Column { return report.Column{Name: name, Right: true} }
	name := report.Column{Name: heading(Names[r.by]), Fit: report.Cut}

	table := report.Table{Title: r.profile.Summary(), Columns: []report.Column{number(heading(column.Name)), number("Share"), name}}
	add := func(weights []string, cells ...string) { table.Rows = append(table.Rows, append(weights, cells...)) }
	none := func() []string { return []string{"", ""} }
	switch r.by {
	case ByFunction, ByLine:
		table.Columns = []report.Column{number("Self"), number("Self %"), number("Total"), number("Total %"), name}
		for _, row := range r.Rows {
			add(append(weight(row.Self), weight(row.Total)...), row.Name)
		}
	case ByStack:
		table.Columns[2].Name = "Stack, leaf first"
		for _, row := range r.Rows {
			add(weight(row.Self), row.stack[0])
			for _, caller := range row.stack[1:] {
				add(none(), caller)
			}
		}
	case ByQuery:
		table.Columns[2].Fit = report.Keep
		table.Columns = append(table.Columns, report.Column{Name: "Text", Fit: report.Cut})
		for _, row := range r.Rows {
			add(weight(row.Self), row.Name, strings.Join(strings.Fields(row.Text), " "))
		}
		if !slices.ContainsFunc(r.Rows, func(row *Row) bool { return row.Text != "" }) {
			table = *table.Without(3)
		}
		// The peaks of several queries add up to nothing that a share could be of.
		if r.profile.Type == chtrace.MemoryPeak {
			table = *table.Without(1)
		}
	case ByWait:
		table.Columns[2].Fit = report.Keep
		table.Columns = append(table.Columns, report.Column{Name: "Caller", Fit: report.Cut})
		for _, row := range r.Rows {
			add(weight(row.Self), row.Name, "")
			for _, caller := range row.Callers {
				add(weight(caller.Self), "", caller.Name)
			}
		}
	default:
		for _, row := range r.Rows {
			add(weight(row.Self), row.Name)
		}
	}
	if r.omitted > 0 {
		table.Title += fmt.Sprintf("; the first %d of %s", len(r.Rows), human.Count(len(r.Rows)+r.omitted, "row"))
	}
	return &report.Report{Tables: []report.Table{table}, Data: r, Notices: r.profile.Notices}
}
