package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// Health is what the servers say of their ability to profile.
type Health struct {
	Version string
	Grantee string // the user, as GRANT spells it
	// Notices are about replicas that cannot be read.
	Notices []chtrace.Notice
	// Unflushed says why the logs cannot be flushed, or is nil.
	Unflushed *chtrace.Notice

	// RealPeriod and CPUPeriod are those of this user's queries; 0 when the profiler is off.
	RealPeriod, CPUPeriod     time.Duration
	LogsQueries, LogsSettings bool

	// NoTraceLog is set when no replica has a table that can be read. Nothing below is then known.
	NoTraceLog error
	// Introspection is the server's refusal to name addresses, or nil.
	Introspection error
	// Unchecked maps a check that the server refused to the reason.
	Unchecked map[string]error
	Replicas  []*ReplicaHealth
}

// ReplicaHealth is what one replica says.
type ReplicaHealth struct {
	Name                              string
	TraceLog, QueryLog, SymbolsColumn bool
	// Tables counts trace_log and its rotations, and Expiring those with a TTL.
	Tables, Expiring, Rows, Bytes uint64
	// Recent counts rows of the last 15 minutes, up to a limit, and Named those of them that have symbols.
	Recent, Named uint64
	// Taken and Lost count the profiler's signals since the server started.
	Taken, Lost uint64
	XRay        uint64
}

// The keys of [Health.Unchecked].
const (
	CheckSize    = "size"
	CheckSymbols = "symbols"
	CheckLosses  = "lost samples"
	CheckXRay    = "xray"
)

// Inspect asks the servers about their logs, settings and grants. It fails only if the connection does.
func (c *Client) Inspect(ctx context.Context) (*Health, error) {
	h := &Health{Grantee: c.grantee(), LogsSettings: c.session.logsSettings, Unchecked: map[string]error{}}
	var realPeriod, cpuPeriod uint64
	var logsQueries uint8
	err := c.conn.Query(ctx, conn.Render("health_settings", nil, nil), []any{&h.Version, &realPeriod, &cpuPeriod, &logsQueries}, nil)
	if err != nil {
		return nil, err
	}
	h.RealPeriod, h.CPUPeriod, h.LogsQueries = time.Duration(realPeriod), time.Duration(cpuPeriod), logsQueries != 0
	if h.Unflushed, err = c.flush(ctx); err != nil {
		return nil, err
	}
	err = c.readSchemas(ctx)
	h.Notices = c.notices
	if _, unusable := errors.AsType[tableError](err); unusable {
		h.NoTraceLog = err
		return h, nil
	} else if err != nil {
		return nil, err
	}

	var some *node
	byNode := map[uint64]*ReplicaHealth{}
	traced, logged, named := c.trace.nodesWith("trace"), c.log.nodesWith("query_id"), c.trace.nodesWith("symbols")
	for hash, n := range c.holders.nodes {
		some, byNode[hash] = n, &ReplicaHealth{Name: n.String(), TraceLog: traced[hash], QueryLog: logged[hash], SymbolsColumn: named[hash]}
	}
	h.Replicas = slices.SortedFunc(maps.Values(byNode), func(a, b *ReplicaHealth) int { return cmp.Compare(a.Name, b.Name) })

	r := c.newReading(plan.Plan{})
	for _, check := range []struct {
		name, statement string
		fields          func(*ReplicaHealth) []*uint64
	}{
		{CheckSize, "health_size", func(r *ReplicaHealth) []*uint64 { return []*uint64{&r.Tables, &r.Rows, &r.Bytes, &r.Expiring} }},
		{CheckSymbols, "health_recent", func(r *ReplicaHealth) []*uint64 { return []*uint64{&r.Recent, &r.Named} }},
		{CheckLosses, "health_losses", func(r *ReplicaHealth) []*uint64 { return []*uint64{&r.Taken, &r.Lost} }},
		{CheckXRay, "health_xray", func(r *ReplicaHealth) []*uint64 { return []*uint64{&r.XRay} }},
	} {
		var hash uint64
		scanned, dest := check.fields(&ReplicaHealth{}), []any{&hash}
		for _, field := range scanned {
			dest = append(dest, field)
		}
		err := c.holders.query(ctx, r.statement(check.statement, nil), dest, func() error {
			for i, field := range check.fields(cmp.Or(byNode[hash], &ReplicaHealth{})) {
				*field = *scanned[i]
			}
			return nil
		})
		if conn.Refused(err) {
			h.Unchecked[check.name] = err
		} else if err != nil {
			return nil, err
		}
	}
	if h.Introspection = c.nameFrames(ctx, some, map[uint64][]*chtrace.Frame{1: nil}); h.Introspection != nil && !conn.Refused(h.Introspection) {
		return nil, h.Introspection
	}
	h.Notices = slices.Concat(h.Notices, c.replicas.takeSilent())
	return h, nil
}
