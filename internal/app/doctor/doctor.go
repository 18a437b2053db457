// Package doctor judges what a cluster says of its profiler, and gives the fix for each finding.
package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/source/server"
)

// fewSamples is the number of CPU samples below which a profile is mostly noise.
const fewSamples = 100

// Unreachable is the finding for a server that could not be examined.
func Unreachable(err error) Findings {
	if e, isSetting := errors.AsType[*server.SettingError](err); isSetting {
		return Findings{{Check: checkSettings, Status: Problem, Message: e.Cause + ".", Fix: e.Fix}}
	}
	return Findings{{Check: "connection", Status: Problem, Message: err.Error()}}
}

// Examine checks the cluster, and then each query id.
func Examine(ctx context.Context, client *server.Client, ids []string) Findings {
	// With ids, their reads decide whether the cluster needs its one flush.
	health, err := client.Inspect(ctx, len(ids) == 0)
	if err != nil {
		return Unreachable(err)
	}
	var findings Findings
	findings.add("connection", OK, "ClickHouse %s, as user %s.", health.Version, health.Grantee)
	if len(health.Notices) == 0 {
		findings.add("cluster", OK, "Reading %s.", client)
	}
	for _, n := range health.Notices {
		f := findings.add("cluster", Warning, "%s", n.Message)
		// The other notices state their own remedy.
		if notice.Is(n, notice.ReplicaUnavailable) {
			f.Fix = "Start the replica, or remove it from <remote_servers>"
		}
	}
	e := examination{Findings: &findings, Health: health}
	e.settings()
	if _, isSetting := errors.AsType[*server.SettingError](health.NoTraceLog); isSetting {
		return append(findings, Unreachable(health.NoTraceLog)...)
	}
	if health.NoTraceLog != nil {
		f := findings.add("tables", Problem, "%v.", health.NoTraceLog)
		f.Fix = addLog("trace_log")
		return findings
	}

	for _, check := range []func(){e.tables, e.grants, e.profiler, e.symbols, e.xray, e.losses, e.size} {
		check()
	}
	for _, name := range slices.Sorted(maps.Keys(health.Unchecked)) {
		f := findings.add(name, Warning, "Not checked: %s.", conn.Reason(health.Unchecked[name]))
		f.Fix = "GRANT SELECT ON system.* TO " + health.Grantee
		if e, isSetting := errors.AsType[*server.SettingError](health.Unchecked[name]); isSetting {
			f.Message = "Not checked: " + e.Cause + "."
			f.Fix = e.Fix
		}
	}
	snapshot := client.Snapshot() // so that many ids cost one flush
	for _, id := range ids {
		checkQuery(ctx, &findings, snapshot, id)
	}
	return findings
}

// checkQuery counts a query's rows, and says why it has no samples if that is so.
func checkQuery(ctx context.Context, findings *Findings, src plan.Source, id string) {
	sel := chtrace.Selection{QueryIDs: []string{id}, Types: []chtrace.Type{chtrace.CPU}}
	trace, err := src.Run(ctx, plan.Plan{Selection: sel, SkipStacks: true}, plan.Sink{Event: plan.Discard})
	if err != nil {
		findings.add("query", Problem, "%v.", err)
		return
	}
	for _, n := range trace.Notices {
		if notice.Is(n, notice.SettingCut) {
			findings.add("query", Warning, "The rows of %s could not be counted. %s", id, n.Message).incomplete = true
			return
		}
	}
	var counts []string
	for _, traceType := range slices.Sorted(maps.Keys(trace.Rows)) {
		counts = append(counts, human.Number(trace.Rows[traceType])+" "+string(traceType))
	}
	rows := strings.Join(counts, ", ")
	switch samples := trace.Rows[chtrace.CPU]; {
	case rows == "":
		f := findings.add("query", Problem, "%s has no rows.", id)
		f.Fix = trace.WhyEmpty
	case samples == 0:
		f := findings.add("query", Warning, "%s has no CPU samples. Its rows are: %s.", id, rows)
		f.Fix = trace.WhyEmpty
	case samples < fewSamples:
		f := findings.add("query", Warning, "%s has too few CPU samples for a reliable profile. Its rows are: %s.", id, rows)
		f.Fix = sampleFaster
	default:
		findings.add("query", OK, "%s has rows: %s.", id, rows)
	}

	var lost int64
	for _, q := range trace.Queries {
		lost += q.LostSamples
	}
	if lost > 0 {
		f := findings.add("query", Warning, "The server dropped %s of %s.", human.Count(lost, "sample"), id)
		f.Fix = sampleSlower
	}
}
