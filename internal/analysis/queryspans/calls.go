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

// addCalls puts each of a query's calls under the innermost call or span of its thread that holds it, or else under the query.
func (t *tree) addCalls(q *chtrace.Query, query *request.Span, own []*request.Span) {
	if len(t.calls[q]) == 0 {
		return
	}
	threads := t.sweeps(own)
	made := map[callRef]*request.Span{}
	for _, ref := range t.calls[q] {
		thread := t.forest.Threads[ref.thread]
		c := thread.Calls[ref.call]
		if earlierUse(q, c.End) {
			continue
		}
		s := t.callSpan(q, thread.ID, c)
		parent, holder := made[callRef{ref.thread, c.Parent}], threads[thread.ID].holder(s)
		if parent == nil || holder != nil && holder.ID != parent.Parent && parent.Start <= holder.Start && holder.End <= parent.End && holder.End-holder.Start < parent.End-parent.Start {
			parent = cmp.Or(holder, query)
		}
		s.Parent, made[ref] = parent.ID, s
		t.add(s, s.Parent, thread.ID, s.Start, s.Name)
		if q.Log == nil {
			query.Start, query.End = min(query.Start, s.Start), max(query.End, s.End)
		}
	}
}

func (t *tree) callSpan(q *chtrace.Query, thread uint64, c calls.Call) *request.Span {
	probe := t.forest.Sites[c.Site].Probe
	s := &request.Span{Name: t.view.Function(probe.Function).Name, Role: request.Call, Kind: request.Internal, Place: t.place(q.Replica, thread), Start: c.Start, End: c.End,
		Attributes: []request.Attribute{{Key: "function", Value: probe.Function}, {Key: "cpu_id", Value: int64(t.forest.Contexts[c.Context].CPU)}}}
	if c.Duration >= 0 {
		s.Attributes = append(s.Attributes, request.Attribute{Key: "duration_ns", Value: c.Duration})
	}
	if c.Incomplete() {
		s.Attributes = append(s.Attributes, request.Attribute{Key: "incomplete", Value: true})
	}
	return s
}

// A sweep passes over the spans of one thread, in order of start.
type sweep struct{ ahead, open []*request.Span }

func (t *tree) sweeps(spans []*request.Span) map[uint64]*sweep {
	// Link breaks any cycle, and of two spans with equal times the walk then gives the parent first.
	var ordered []*request.Span
	for s := range (&request.Request{Roots: request.Link(spans)}).Spans() {
		ordered = append(ordered, s)
	}
	slices.SortStableFunc(ordered, func(a, b *request.Span) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
	threads := map[uint64]*sweep{}
	for _, s := range ordered {
		if threads[s.Thread] == nil {
			threads[s.Thread] = &sweep{}
		}
		threads[s.Thread].ahead = append(threads[s.Thread].ahead, s)
	}
	return threads
}

// holder returns the innermost span that holds a call, or nil. Calls must come in order of start.
func (w *sweep) holder(call *request.Span) *request.Span {
	if w == nil {
		return nil
	}
	for len(w.ahead) > 0 && w.ahead[0].Start <= call.Start {
		w.open, w.ahead = append(w.open, w.ahead[0]), w.ahead[1:]
	}
	w.open = slices.DeleteFunc(w.open, func(s *request.Span) bool { return s.End < call.Start })
	for _, s := range slices.Backward(w.open) {
		if call.End <= s.End {
			return s
		}
	}
	return nil
}
