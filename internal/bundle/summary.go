package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/units"
)

// Summary counts what the draft holds.
func (d *Draft) Summary() string {
	var counts []string
	var total int64
	for _, t := range slices.Sorted(maps.Keys(d.Rows)) {
		counts, total = append(counts, units.Grouped(d.Rows[t])+" "+string(t)), total+d.Rows[t]
	}
	replicas := map[*chtrace.Replica]bool{}
	for _, run := range d.Trace.Runs {
		replicas[run.Replica] = true
	}
	logged, spans := 0, 0
	for _, q := range d.Trace.Queries {
		if q.Log != nil {
			logged, spans = logged+1, spans+len(q.Spans)
		}
	}
	queries := notice.Count(logged, "logged query") + " with " + notice.Count(spans, "span")
	if total == 0 {
		return queries + ", and no rows"
	}
	rows := fmt.Sprintf("%s (%s) in %s, from %s", notice.Count(total, "row"), strings.Join(counts, ", "),
		notice.Count(len(d.Trace.Stacks), "stack"), notice.Count(len(replicas), "replica"))
	if logged == 0 {
		return rows
	}
	return rows + "; " + queries
}

// Disclosure tells the person who will pass the bundle on what it gives away.
func (d *Draft) Disclosure(withText bool) string {
	const always = "The bundle holds stacks, source paths, query ids, and the names of hosts, threads and tables. "
	switch {
	case !slices.ContainsFunc(d.Trace.Queries, func(q *chtrace.Query) bool { return q.Log != nil && (q.Log.Text != "" || q.Log.User != "") }):
		return always + "The source gave no query text."
	case withText:
		return always + "It also holds user names and query text, with its literals."
	}
	return always + "Query text and user names are left out; --include-query-text adds them."
}

// Notices returns those that the bundle keeps, and then the doubts about its
// frames, which are best settled while the server is at hand.
func (d *Draft) Notices() []chtrace.Notice {
	return slices.Concat(d.Trace.Notices, frames.Doubts(d.Trace))
}
