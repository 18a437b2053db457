package otlp

import (
	"context"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/queryspans"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/export/follow"
)

// A window is the seconds after from, up to and including to.
type window struct{ from, to int64 }

func (w window) holds(second int64) bool { return w.from < second && second <= w.to }

// secondOf rounds nanoseconds up, so that a window holds the seconds of its times.
func secondOf(t int64) int64 { return (t + 1e9 - 1) / 1e9 }

// read returns the requests that ran in a window.
func (e *Export) read(ctx context.Context, src request.Source, w window) (all []*request.Request, notices []chtrace.Notice, err error) {
	ctx, cancel := follow.ReadContext(ctx)
	defer cancel()
	sel := e.Selection
	// A query's span may end a moment after its entry in query_log, which is what selects it.
	sel.Since, sel.Until, sel.NoFlush = time.Unix(w.from-1, 0), time.Unix(w.to+1, 0), true
	t, err := src.Read(ctx, sel, request.Options{Calls: e.Calls, EmptyOK: true}, func(r *request.Request) error {
		all = append(all, r)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if !e.Calls {
		return all, t.Notices, nil
	}

	// Calls are rows, which a window cuts. Requests that began before it are read again from their start.
	since := sel.Since.UnixNano()
	cut := map[string]int{}
	for i, r := range all {
		start, end := r.Times()
		if q := initialQuery(r); q != nil && !running(q) && start < since && secondOf(end) > w.from && secondOf(q.End) <= w.to {
			cut[r.ID], sel.QueryIDs = i, append(sel.QueryIDs, r.ID)
			sel.Since = time.Unix(0, min(start, sel.Since.UnixNano()))
		}
	}
	if len(cut) == 0 {
		return all, t.Notices, nil
	}
	again, err := src.Read(ctx, sel, request.Options{Calls: true, EmptyOK: true}, func(r *request.Request) error {
		if i, found := cut[r.ID]; found && all[i].TraceID == r.TraceID {
			all[i] = r
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return all, slices.Concat(t.Notices, slices.DeleteFunc(again.Notices, func(n chtrace.Notice) bool {
		return slices.ContainsFunc(t.Notices, func(first chtrace.Notice) bool { return first.Code == n.Code })
	})), nil
}

func running(s *request.Span) bool { return s.Attribute(queryspans.Running) != nil }

// initialQuery returns the span of the client's own query, or nil if query_log gave none.
func initialQuery(r *request.Request) *request.Span {
	for s := range r.Spans() {
		if s.Role == request.Query && s.Attribute(request.QueryID) == r.ID && s.Attribute(queryspans.Synthetic) == nil {
			return s
		}
	}
	return nil
}

// A dueSpan is a span with the second that decides which window sends it.
type dueSpan struct {
	*request.Span
	due int64
}

// dueSpans dates each span by the end of its query, or of the initial query if that is later.
// Neither changes when more rows arrive. It also tells whether some child is without an end.
func dueSpans(r *request.Request, initial *request.Span) (all []dueSpan, unfinished bool) {
	dues := map[*request.Span]int64{}
	if initial != nil {
		dues[nil] = secondOf(initial.End)
	} else {
		for s := range r.Spans() {
			if s.Role == request.Query {
				dues[nil] = max(dues[nil], secondOf(s.End))
			}
		}
	}
	for s, parent := range r.Spans() {
		if dues[s] = dues[parent]; s.Role == request.Query {
			dues[s], unfinished = max(dues[s], secondOf(s.End)), unfinished || running(s)
		}
		all = append(all, dueSpan{s, dues[s]})
	}
	return all, unfinished
}
