package server

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// A reading is the state of one Read.
type reading struct {
	*Client
	sel   plan.Plan
	table *intern.Table
	// unflushed is set while the selection may have rows that are not in the tables yet.
	unflushed *chtrace.Notice

	// fields and params fill in the statements. Each step narrows them for the next.
	fields map[string]any
	params conn.Params

	queries
	census
	stacks map[stackKey]*chtrace.Stack
}

// Traits implements [plan.Source].
func (c *Client) Traits() plan.Traits { return plan.Traits{} }

// Snapshot implements [plan.Source].
func (c *Client) Snapshot() plan.Source { return c }

// Run implements [plan.Source].
func (c *Client) Run(ctx context.Context, sel plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
	visit := sink.Event
	clear(c.replicas.silent)
	clear(c.replicas.heard)
	r, err := c.selectRows(ctx, sel)
	if err != nil {
		return nil, err
	}
	var whyEmpty string
	switch {
	case r.wanted == 0:
		whyEmpty, err = r.whyEmpty(ctx)
	case sel.SkipStacks:
		err = r.visitTallies(visit)
	default:
		err = r.fetch(ctx, visit)
	}
	if err != nil {
		return nil, err
	}
	for _, n := range c.replicas.takeSilent() {
		r.table.Notify(n)
	}
	t := r.table.Finish()
	t.WhyEmpty = whyEmpty
	return t, nil
}

func (r *reading) fetch(ctx context.Context, visit func(*chtrace.Event) error) error {
	if err := r.readEvents(ctx, visit); err != nil {
		return err
	}
	if err := r.readStacks(ctx); err != nil {
		return err
	}
	return r.readThreadNames(ctx)
}

// selectRows takes a selection as far as knowing how many rows it has, where, and of which queries.
func (c *Client) selectRows(ctx context.Context, sel plan.Plan) (*reading, error) {
	var unflushed *chtrace.Notice
	if !sel.NoFlush && (sel.Until.IsZero() || !c.settled(sel.Until)) {
		var err error
		if unflushed, err = c.flush(ctx, sideLogs(sel.Detail)...); err != nil {
			return nil, err
		}
	}
	for {
		r, err := c.countRows(ctx, sel, unflushed)
		if !c.dropDenied(err) {
			return r, err
		}
	}
}

func (c *Client) countRows(ctx context.Context, sel plan.Plan, unflushed *chtrace.Notice) (*reading, error) {
	if sel.Detail&chtrace.Requests != 0 {
		sel.Detail |= chtrace.QueryDetails
	}
	err := c.readSchemas(ctx)
	// Requests can do without trace_log, though not without both logs.
	_, unusable := errors.AsType[tableError](err)
	if err != nil && !(unusable && sel.Detail&chtrace.Requests != 0 && c.options.Table == "" && len(c.trace.tables) == 0 && len(c.log.tables) > 0) {
		return nil, err
	}
	r := c.newReading(sel)
	r.unflushed = unflushed
	for _, n := range c.notices {
		r.table.Notify(n)
	}
	if len(c.trace.lacking) > 0 && !(r.withoutRows() && sel.SkipRows) {
		database, table := c.tableName()
		r.table.Notify(notice.New(notice.ReplicaWithoutTable, "Replica %s has no table %s.%s that can be read, so its rows are missing.",
			strings.Join(c.trace.lacking, ", "), database, table))
	}

	for _, step := range []func(context.Context) error{r.findQueries, r.takeCensus, r.findRequests, r.describeQueries} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if r.unflushed != nil {
		r.table.Notify(*r.unflushed)
	}
	return r, r.checkIDs()
}

func (c *Client) newReading(sel plan.Plan) *reading {
	r := &reading{Client: c, sel: sel, table: intern.New(), params: c.tableParams(), stacks: map[stackKey]*chtrace.Stack{}}
	r.fields = map[string]any{"Trace": c.trace.columns, "Log": c.log.columns, "SymbolsOnEveryNode": len(c.trace.nodesWith("symbols")) == len(c.holders.nodes)}
	r.params["own_prefix"], r.params["own_client"] = tracelog.OwnIDPrefix, conn.OwnClient
	r.fields["OneHolder"] = c.holders == c.alone
	for hash := range c.alone.nodes {
		r.params["holder"] = hash
	}
	r.applyFilters()
	return r
}

func (c *Client) settled(t time.Time) bool { return c.now().Sub(t) > settledAfter }

// statement renders a statement for the selection as it stands, with further fields.
func (r *reading) statement(name string, extra map[string]any) conn.Statement {
	fields := maps.Clone(r.fields)
	maps.Copy(fields, extra)
	return conn.Render(name, fields, r.params)
}
