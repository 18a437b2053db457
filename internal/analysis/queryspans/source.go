// Package queryspans builds requests from what ClickHouse's logs say of queries:
// query_log, opentelemetry_span_log, and the XRay calls of trace_log.
package queryspans

import (
	"cmp"
	"context"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A Source is a [request.Source] over rows and queries.
type Source struct {
	Rows plan.Source
	// FullNames keeps the parameters and template arguments in the names of calls.
	FullNames bool
}

// Read implements [request.Source]. ClickHouse's requests come last, in order of start.
func (s Source) Read(ctx context.Context, sel chtrace.Selection, o request.Options, visit func(*request.Request) error) (*chtrace.Trace, error) {
	var collector calls.Collector
	threads := map[*chtrace.Thread]bool{}
	finished := 0
	var sink plan.Sink
	sink.Request = func(r *request.Request) error {
		finished++
		return visit(r)
	}
	sink.Event = func(e *chtrace.Event) error {
		threads[e.Thread] = true
		if o.Calls {
			collector.Add(e)
		}
		if o.OnEvent == nil || e.Type == chtrace.Instrumentation && len(sel.Types) > 0 && !slices.Contains(sel.Types, e.Type) {
			return nil
		}
		return o.OnEvent(e)
	}
	t, err := s.Rows.Run(ctx, planFor(sel, o), sink)
	if err != nil {
		return nil, err
	}
	forest := collector.Finish()
	b := newBuilder(forest, threads)
	b.view.FullNames = s.FullNames
	for _, family := range b.families(t.Queries) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := visit(b.build(family)); err != nil {
			return nil, err
		}
		finished++
	}
	if len(sel.QueryIDs) > 0 && !sel.Since.IsZero() {
		b.reused = nil // the user has chosen among the uses
	}
	t.Notices = slices.Concat(t.Notices, forest.Notices, b.notices(sel.Detail&chtrace.QueryMetrics != 0 && len(t.Metrics) == 0))
	// A reader of rows may have asked for the wrong type, which the trace's counts tell better.
	if finished == 0 && (o.OnEvent == nil || len(t.Rows) == 0) {
		t.WhyEmpty = cmp.Or(t.WhyEmpty, "No query fits the selection. Check the time range and the other filters.")
	}
	return t, nil
}

// planFor adds to a selection what requests are built from.
func planFor(sel chtrace.Selection, o request.Options) plan.Plan {
	p := plan.Plan{Selection: sel, EmptyOK: o.EmptyOK}
	p.Detail |= chtrace.Requests | chtrace.QueryDetails | chtrace.ByQuery
	if !o.Calls {
		p.SkipRows = o.OnEvent == nil
		p.SkipStacks = o.OnEvent == nil
		return p
	}
	p.Detail |= chtrace.EachRow | chtrace.ByThread
	if o.OnEvent == nil {
		p.Types = []chtrace.Type{chtrace.Instrumentation}
	} else if len(p.Types) > 0 && !slices.Contains(p.Types, chtrace.Instrumentation) {
		p.Types = append(slices.Clone(p.Types), chtrace.Instrumentation)
	}
	return p
}
