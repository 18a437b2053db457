package server

import (
	"context"
	"slices"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// This file reports the tables that cannot be read because only some replicas have them. That takes
// merge(), which old servers refuse to a read-only user.

const mergeAdvice = "Reading a table that only some replicas have takes merge(), which this server refuses to this user. " +
	"Use one with readonly = 2, or connect to each replica in turn with " + option.Cluster + " ''."

// leavesOutCurrent reports whether the table that the servers write to is among those that cannot be read.
func (s *schema) leavesOutCurrent() bool {
	return slices.ContainsFunc(s.leftOut, func(t *table) bool { return t.name == s.log })
}

// withoutReplicas returns a topology of the connected server alone, for a log whose current table is left out.
func (t *topology) withoutReplicas(log *schema) *topology {
	hasCurrent := func(n *node) bool {
		return slices.ContainsFunc(log.leftOut, func(t *table) bool { return t.node == n.Hash && t.name == log.log })
	}
	lacking := t.replicas.names(func(n *node) bool { return !hasCurrent(n) })
	narrower := t.clone()
	narrower.replicas = t.connected
	narrower.traceNodes = t.connected
	narrower.notify(notice.New(notice.ReplicasLeftOut,
		"Only %s was read, and not the rest of cluster %s, because %s has no system.%s that can be read. %s",
		t.conn.Address(), t.replicas.cluster, human.List(lacking), log.log, mergeAdvice))
	return narrower
}

type tableTimeArgs struct {
	Log string `param:"log"`
}

type tableTimeRow struct {
	Node    uint64 `column:"node"`
	Changed int64  `column:"changed"`
}

// notifyLeftOut names the tables of a log that cannot be read, if they may have rows from a Unix second on.
// A rotated table has no row that is newer than the current table.
func (r *reading) notifyLeftOut(ctx context.Context, log *schema, from int64) error {
	if len(log.leftOut) == 0 {
		return nil
	}
	rotatedBefore := map[uint64]bool{}
	s := conn.Bind("table_time", tableTimeArgs{Log: log.log})
	err := queryReplicas(ctx, r.servers, s, func(row *tableTimeRow) error {
		rotatedBefore[row.Node] = row.Changed < from
		return nil
	})
	if err != nil {
		return err
	}
	var names []string
	for _, t := range log.leftOut {
		if n := r.servers.replicas.nodes[t.node]; n != nil && (t.name == log.log || !rotatedBefore[t.node]) {
			names = append(names, "system."+t.name+" on "+n.String())
		}
	}
	if len(names) > 0 {
		r.table.Notify(notice.New(notice.TableDenied, "The rows of %s are missing. %s", human.List(names), mergeAdvice))
	}
	return nil
}

// checkLeftOut names the tables of trace_log and query_log that may have selected rows, but cannot be read.
func (r *reading) checkLeftOut(ctx context.Context) error {
	// A date begins at most 14 hours before it does in UTC.
	from := max(int64(r.filter.FirstSecond), int64(r.filter.FirstDay)*secondsPerDay-14*secondsPerHour)
	if !r.skipsTraceLog() {
		if err := r.notifyLeftOut(ctx, r.logs.traceLog, from); err != nil {
			return err
		}
	}
	return r.notifyLeftOut(ctx, r.logs.queryLog, from)
}
