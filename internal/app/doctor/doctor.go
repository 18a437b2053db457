// Package doctor judges what a cluster says of its profiler, and gives the fix for each finding.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/report"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/source/server"
)

// A Status grades a finding.
type Status string

// The statuses. A problem leaves nothing to read; a warning makes results poorer.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
)

// A Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Findings are in the order of the checks.
type Findings []Finding

func (f *Findings) add(check string, status Status, fix, format string, args ...any) {
	*f = append(*f, Finding{check, status, fmt.Sprintf(format, args...), fix})
}

// Unreachable is the finding for a server that could not be examined.
func Unreachable(err error) Findings { return Findings{{"connection", Problem, err.Error(), ""}} }

// Examine checks the cluster, and then each query id.
func Examine(ctx context.Context, client *server.Client, ids []string) Findings {
	h, err := client.Inspect(ctx)
	if err != nil {
		return Unreachable(err)
	}
	var f Findings
	f.add("connection", OK, "", "ClickHouse %s, as user %s.", h.Version, h.Grantee)
	if len(h.Notices) == 0 {
		f.add("cluster", OK, "", "Reading %s.", client)
	}
	for _, n := range h.Notices {
		f.add("cluster", Warning, clusterFix(n), "%s", n.Message)
	}
	if h.NoTraceLog != nil {
		f.add("tables", Problem, addLog("trace_log"), "%v.", h.NoTraceLog)
		return f
	}
	e := examination{&f, h}
	for _, check := range []func(){e.tables, e.grants, e.profiler, e.symbols, e.xray, e.losses, e.size} {
		check()
	}
	for _, name := range slices.Sorted(maps.Keys(h.Unchecked)) {
		f.add(name, Warning, fmt.Sprintf("GRANT SELECT ON system.* TO %s", h.Grantee), "Not checked: %s.", conn.Reason(h.Unchecked[name]))
	}
	for _, id := range ids {
		f.query(ctx, client, id)
	}
	return f
}

// query counts a query's rows, and says why it has no samples if that is so.
func (f *Findings) query(ctx context.Context, src plan.Source, id string) {
	sel := chtrace.Selection{QueryIDs: []string{id}, Types: []chtrace.Type{chtrace.CPU}}
	t, err := src.Run(ctx, plan.Plan{Selection: sel, SkipStacks: true}, plan.Sink{Event: plan.Discard})
	if err != nil {
		f.add("query", Problem, "", "%v.", err)
		return
	}
	var counts []string
	for _, typ := range slices.Sorted(maps.Keys(t.Rows)) {
		counts = append(counts, human.Number(t.Rows[typ])+" "+string(typ))
	}
	var lost int64
	for _, q := range t.Queries {
		lost += q.LostSamples
	}
	const few = 100
	switch n := t.Rows[chtrace.CPU]; {
	case len(counts) == 0:
		f.add("query", Problem, t.WhyEmpty, "%s has no rows.", id)
	case n == 0:
		f.add("query", Warning, t.WhyEmpty, "%s has no CPU samples. Its rows are: %s.", id, strings.Join(counts, ", "))
	case n < few:
		f.add("query", Warning, sampleFaster, "%s has too few CPU samples for a reliable profile. Its rows are: %s.", id, strings.Join(counts, ", "))
	default:
		f.add("query", OK, "", "%s has rows: %s.", id, strings.Join(counts, ", "))
	}
	if lost > 0 {
		f.add("query", Warning, sampleSlower, "The server dropped %s of %s.", human.Count(lost, "sample"), id)
	}
}

// Reword applies a front end's wording to every finding.
func (f Findings) Reword(wording option.Wording) {
	for i := range f {
		f[i].Message = wording(f[i].Message)
		f[i].Fix = wording(f[i].Fix)
	}
}

// Problems counts the findings that leave nothing to read.
func (f Findings) Problems() (n int) {
	for _, finding := range f {
		if finding.Status == Problem {
			n++
		}
	}
	return n
}

// Report lays the findings out, each fix on a row of its own so that it can be copied.
func (f Findings) Report() *report.Report {
	table := report.Table{Columns: []report.Column{{Name: "Check"}, {Name: "Status"}, {Name: "Finding", Fit: report.Wrap}}}
	for _, finding := range f {
		table.Rows = append(table.Rows, []string{finding.Check, string(finding.Status), finding.Message})
		if finding.Fix != "" {
			table.Rows = append(table.Rows, []string{"", "fix", finding.Fix})
		}
	}
	return &report.Report{Tables: []report.Table{table}, Data: map[string]Findings{"findings": f}}
}

// Incomplete reports whether a read may miss replicas or their logs.
func (f Findings) Incomplete() bool {
	return slices.ContainsFunc(f, func(f Finding) bool { return f.Status != OK && (f.Check == "cluster" || f.Check == "tables") })
}
