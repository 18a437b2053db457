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

// A window is the Unix seconds after from, up to and including to.
type window struct{ from, to int64 }

func (w window) isEmpty() bool { return w.to <= w.from }

func (w window) contains(second int64) bool { return w.from < second && second <= w.to }

// secondOf rounds a time in nanoseconds up to a second. A window contains the time if it contains that second.
func secondOf(nanoseconds int64) int64 { return (nanoseconds + 1e9 - 1) / 1e9 }

// A reading is the result of reading one window from the server.
type reading struct {
	window
	requests []*request.Request
	notices  []chtrace.Notice
	// replicaAbsent says that a replica did not answer, and may have more rows for the window.
	replicaAbsent bool
	// final says that the window will not be read again.
	final bool
}

// readWindow reads the requests that ran in a window. It never flushes the server's logs.
func (e *Export) readWindow(ctx context.Context, src request.Source, w window) (*reading, error) {
	ctx, cancel := follow.ReadContext(ctx)
	defer cancel()
	sel := e.Selection
	sel.NoFlush = true
	// A query's span may end a moment after its entry in query_log, which is what selects it.
	sel.Since = time.Unix(w.from-1, 0)
	sel.Until = time.Unix(w.to+1, 0)

	read := &reading{window: w}
	trace, err := src.Read(ctx, sel, request.Options{Calls: e.Calls, EmptyOK: true}, func(r *request.Request) error {
		read.requests = append(read.requests, r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	read.notices = trace.Notices
	if e.Calls {
		if err := read.addEarlierCalls(ctx, src, sel); err != nil {
			return nil, err
		}
	}
	if err := follow.Untrusted(read.notices); err != nil {
		return nil, err
	}
	read.replicaAbsent = follow.Absent(read.notices)
	return read, nil
}

// addEarlierCalls completes the requests that end in the window but began before sel,
// by reading them again from their start. Their XRay calls are rows of trace_log, and
// the first read got only the rows within sel.
func (read *reading) addEarlierCalls(ctx context.Context, src request.Source, sel chtrace.Selection) error {
	since := sel.Since.UnixNano()
	earliestStart := since
	incomplete := map[string]int{} // from a request's id to its index
	for i, r := range read.requests {
		query := initialQuery(r)
		if query == nil || isRunning(query) {
			continue
		}
		start, end := r.Times()
		endsInWindow := secondOf(end) > read.from && secondOf(query.End) <= read.to
		if start < since && endsInWindow {
			incomplete[r.ID] = i
			sel.QueryIDs = append(sel.QueryIDs, r.ID)
			earliestStart = min(earliestStart, start)
		}
	}
	if len(incomplete) == 0 {
		return nil
	}

	sel.Since = time.Unix(0, earliestStart)
	trace, err := src.Read(ctx, sel, request.Options{Calls: true, EmptyOK: true}, func(r *request.Request) error {
		// An earlier query may have had the same id.
		if i, found := incomplete[r.ID]; found && read.requests[i].TraceID == r.TraceID {
			read.requests[i] = r
		}
		return nil
	})
	if err != nil {
		return err
	}
	hasKnownCode := func(n chtrace.Notice) bool {
		return slices.ContainsFunc(read.notices, func(known chtrace.Notice) bool { return known.Code == n.Code })
	}
	read.notices = slices.Concat(read.notices, slices.DeleteFunc(trace.Notices, hasKnownCode))
	return nil
}

// isRunning reports whether query_log has no end yet for a query's span.
func isRunning(query *request.Span) bool { return query.Attribute(queryspans.Running) != nil }

// hasRunningQuery reports whether any query of a request is still running.
func hasRunningQuery(r *request.Request) bool {
	for s := range r.Spans() {
		if s.Role == request.Query && isRunning(s) {
			return true
		}
	}
	return false
}

// initialQuery returns the span of the query that the client sent, or nil if query_log has no entry for it.
func initialQuery(r *request.Request) *request.Span {
	for s := range r.Spans() {
		isInitial := s.Role == request.Query && s.Attribute(request.QueryID) == r.ID
		if isInitial && s.Attribute(queryspans.Synthetic) == nil {
			return s
		}
	}
	return nil
}

// A dueSpan is a span with the second in which it is due. The window that contains that second sends it.
type dueSpan struct {
	*request.Span
	due int64
}

// dueSpans returns a request's spans, parents first. A span is due when the initial query
// and all the queries above the span have ended. Unlike the end of the whole request, that
// time does not change when more rows arrive. If initial is nil, the last query to end stands in.
func dueSpans(r *request.Request, initial *request.Span) []dueSpan {
	var rootDue int64
	if initial != nil {
		rootDue = secondOf(initial.End)
	} else {
		for s := range r.Spans() {
			if s.Role == request.Query {
				rootDue = max(rootDue, secondOf(s.End))
			}
		}
	}

	var spans []dueSpan
	dueOf := map[*request.Span]int64{nil: rootDue} // the parent of a root is nil
	for s, parent := range r.Spans() {
		due := dueOf[parent]
		if s.Role == request.Query {
			due = max(due, secondOf(s.End))
		}
		dueOf[s] = due
		spans = append(spans, dueSpan{Span: s, due: due})
	}
	return spans
}
