// Package requests builds requests from what ClickHouse's logs say of queries:
// query_log, opentelemetry_span_log, and the XRay calls of trace_log.
package requests

import (
	"cmp"
	"context"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/calls"
	"github.com/chtrace/chtrace/internal/hint"
	"github.com/chtrace/chtrace/internal/request"
)

// A Source is a [request.Source] over rows and queries.
type Source struct {
	// Rows returns their source. Inputs that hold finished requests, such as Triton's, pass them to onRequest.
	Rows func(onRequest func(*request.Request) error) chtrace.Source
	// FullNames keeps the parameters and template arguments in the names of calls.
	FullNames bool
}

// Read implements [request.Source]. ClickHouse's requests come last, in order of start.
func (s Source) Read(ctx context.Context, sel chtrace.Selection, o request.Options, visit func(*request.Request) error) (*chtrace.Trace, error) {
	var collector calls.Collector
	threads := map[*chtrace.Thread]bool{}
	finished := 0
	rows := s.Rows(func(r *request.Request) error {
		finished++
		return visit(r)
	})
	t, err := rows.Read(ctx, widen(sel, o), func(e *chtrace.Event) error {
		threads[e.Thread] = true
		if o.Calls {
			collector.Add(e)
		}
		if o.OnEvent == nil || e.Type == chtrace.Instrumentation && len(sel.Types) > 0 && !slices.Contains(sel.Types, e.Type) {
			return nil
		}
		return o.OnEvent(e)
	})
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

// widen adds what requests are built from.
func widen(sel chtrace.Selection, o request.Options) chtrace.Selection {
	sel.Detail |= chtrace.Requests | chtrace.QueryDetails | chtrace.ByQuery
	if !o.Calls {
		if o.OnEvent == nil {
			sel.Detail |= hint.NoRows | hint.NoStacks
		}
		return sel
	}
	sel.Detail |= chtrace.EachRow | chtrace.ByThread
	if o.OnEvent == nil {
		sel.Types = []chtrace.Type{chtrace.Instrumentation}
	} else if len(sel.Types) > 0 && !slices.Contains(sel.Types, chtrace.Instrumentation) {
		sel.Types = append(slices.Clone(sel.Types), chtrace.Instrumentation)
	}
	return sel
}
