package queryspans

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A callRef is a call's position in the forest.
type callRef struct{ thread, call int32 }

func callsByQuery(f *calls.Forest) map[*chtrace.Query][]callRef {
	refs := map[*chtrace.Query][]callRef{}
	for i, thread := range f.Threads {
		for j, c := range thread.Calls {
			if c.Kind != calls.Instant {
				q := f.Contexts[c.Context].Query
				refs[q] = append(refs[q], callRef{int32(i), int32(j)})
			}
		}
	}
	return refs
}

// addCalls puts each of a query's calls under the innermost call or
// span of its thread that contains it, or else under the query.
func (t *tree) addCalls(q querySpans) {
	refs := t.calls[q.Query]
	if len(refs) == 0 {
		return
	}
	cursors := cursorsByThread(q.all)
	spanOf := map[callRef]*request.Span{}
	for _, ref := range refs {
		thread := t.forest.Threads[ref.thread]
		c := thread.Calls[ref.call]
		if isOfEarlierUse(q.Query, c.End) {
			continue
		}
		s := t.callSpan(q.Query, thread.ID, c)
		caller := spanOf[callRef{ref.thread, c.Parent}]
		logged := cursors[thread.ID].innermostAround(s)
		s.Parent = cmp.Or(innerOf(caller, logged), q.main).ID
		spanOf[ref] = s
		t.add(s, s.Parent, thread.ID, s.Start, s.Name)
		if q.Log == nil {
			q.main.Start = min(q.main.Start, s.Start)
			q.main.End = max(q.main.End, s.End)
		}
	}
}

// innerOf chooses a call's parent between the call that made it and the logged span around it. Either may be nil.
func innerOf(caller, logged *request.Span) *request.Span {
	if caller == nil || logged == nil {
		return cmp.Or(caller, logged)
	}
	within := caller.Start <= logged.Start && logged.End <= caller.End
	shorter := logged.End-logged.Start < caller.End-caller.Start
	if within && shorter && logged.ID != caller.Parent {
		return logged
	}
	return caller
}

func (t *tree) callSpan(q *chtrace.Query, thread uint64, c calls.Call) *request.Span {
	probe := t.forest.Sites[c.Site].Probe
	s := &request.Span{
		Name:  t.view.Function(probe.Function).Name,
		Role:  request.Call,
		Kind:  request.Internal,
		Place: t.place(q.Replica, thread),
		Start: c.Start,
		End:   c.End,
		Attributes: []request.Attribute{
			{Key: "function", Value: probe.Function},
			{Key: "cpu_id", Value: int64(t.forest.Contexts[c.Context].CPU)},
		},
	}
	if c.Duration >= 0 {
		addAttribute(s, "duration_ns", c.Duration)
	}
	if c.Incomplete() {
		addAttribute(s, "incomplete", true)
	}
	return s
}

// A spanCursor moves forward in time over the logged spans of one thread.
type spanCursor struct {
	ahead []*request.Span // not started yet, in order of start
	open  []*request.Span // outermost first
}

func cursorsByThread(spans []*request.Span) map[uint64]*spanCursor {
	// Link breaks any cycle, and of two spans with equal times the walk then gives the parent first.
	var ordered []*request.Span
	for s := range (&request.Request{Roots: request.Link(spans)}).Spans() {
		ordered = append(ordered, s)
	}
	slices.SortStableFunc(ordered, func(a, b *request.Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	cursors := map[uint64]*spanCursor{}
	for _, s := range ordered {
		if cursors[s.Thread] == nil {
			cursors[s.Thread] = &spanCursor{}
		}
		cursors[s.Thread].ahead = append(cursors[s.Thread].ahead, s)
	}
	return cursors
}

// innermostAround returns the innermost span that contains a call, or nil.
// Calls must come in order of start. The cursor is nil for a thread without spans.
func (c *spanCursor) innermostAround(call *request.Span) *request.Span {
	if c == nil {
		return nil
	}
	for len(c.ahead) > 0 && c.ahead[0].Start <= call.Start {
		c.open = append(c.open, c.ahead[0])
		c.ahead = c.ahead[1:]
	}
	c.open = slices.DeleteFunc(c.open, func(s *request.Span) bool { return s.End < call.Start })
	for _, s := range slices.Backward(c.open) {
		if call.End <= s.End {
			return s
		}
	}
	return nil
}
