package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/heap"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// Memory is often freed under another query id or on another thread than it
// was allocated, so a heap needs the frees from outside its selection too.
const (
	// grace is how long after the selection's last row they are sought.
	grace = time.Minute
	// maxForeignRows bounds what a server sends for that.
	maxForeignRows = 20_000_000
)

const onlyOwnRows = "the input has no such rows from that time. A dump of one query holds only its own; dump a time window to include the others"

// read reads the selection into the builder, and pairs its allocations with everyone's frees.
func (s *heapScale) read(ctx context.Context, src plan.Source, sel chtrace.Selection, b *builder) (*chtrace.Trace, error) {
	defer s.ledger.Close()
	needsLog := sel.Last || sel.Match != nil || len(sel.QueryHashes) > 0 || sel.Children != chtrace.AllQueries
	narrow := needsLog || len(sel.QueryIDs) > 0 || sel.IDMatch != nil || len(sel.Threads) > 0
	if narrow && src.Traits().Once && !needsLog {
		return s.readPipe(ctx, src, sel, b)
	}
	trace, err := src.Run(ctx, plan.Plan{Selection: sel}, plan.Sink{Event: b.add})
	if err != nil || s.rows == 0 {
		return trace, err
	}
	var runOf func(key) *chtrace.Run
	if narrow && src.Traits().Once {
		s.unseen = "a pipe can be read only once. Save it to a file"
	} else if narrow {
		runOf = s.readOthers(ctx, src, sel, trace)
	} else if src.Traits().Local && ofOneQuery(trace) {
		s.unseen = onlyOwnRows
	}
	return trace, s.pair(ctx, trace, runOf, time.Time{}, time.Time{})
}

// ofOneQuery reports whether all rows belong to one query and its children.
func ofOneQuery(trace *chtrace.Trace) bool {
	initial := map[string]bool{}
	for _, q := range trace.Queries {
		initial[cmp.Or(q.InitialID, q.ID)] = true
	}
	return len(initial) == 1 && !initial[""]
}

// window returns the times between which foreign frees count. They are zero if the rows have none.
func (s *heapScale) window(sel chtrace.Selection, trace *chtrace.Trace) (since, until time.Time) {
	if s.timeless > 0 {
		return since, until
	}
	until = trace.End.Add(grace)
	if s.At != nil && !s.At.Time.IsZero() && s.At.Time.After(trace.Start) && s.At.Time.Year() < 2262 { // the limit of UnixNano
		until = s.At.Time
	}
	if !sel.Until.IsZero() && sel.Until.Before(until) {
		until = sel.Until
	}
	return trace.Start, until
}

func (s *heapScale) addForeign(e *chtrace.Event, k key) error {
	origin := s.number(holder{key: k, foreign: true})
	if e.Size >= 0 || e.Ptr == 0 {
		return nil
	}
	return s.ledger.Add(heap.Row{Time: e.Time, Ptr: e.Ptr, Size: e.Size, Group: origin})
}

// readOthers reads all rows of the trace's replicas and times. Those include the selection's
// own again, which the returned function tells by giving them no run. A failure only costs a notice.
func (s *heapScale) readOthers(ctx context.Context, src plan.Source, sel chtrace.Selection, trace *chtrace.Trace) func(key) *chtrace.Run {
	wide := chtrace.Selection{Types: sel.Types, Detail: chtrace.EachRow}
	wide.Since, wide.Until = s.window(sel, trace)
	for _, run := range trace.Runs {
		wide.Replicas = append(wide.Replicas, run.Replica.Name)
	}
	rows := 0
	visit := func(e *chtrace.Event) error {
		if rows++; rows > maxForeignRows && !src.Traits().Local {
			return fmt.Errorf("the replicas have over %s from that time. Select a shorter one", human.Count(maxForeignRows, "row"))
		}
		k := key{stack: e.Stack, query: e.Query}
		if len(sel.Threads) > 0 {
			k.thread = e.Thread
		}
		return s.addForeign(e, k)
	}
	others, err := src.Run(ctx, plan.Plan{Selection: wide}, plan.Sink{Event: visit})
	if err == nil {
		if i := slices.IndexFunc(others.Notices, func(n chtrace.Notice) bool { return n.MissingData && !slices.Contains(trace.Notices, n) }); i >= 0 {
			s.notices = append(s.notices, others.Notices[i])
		}
	} else {
		s.notices = append(s.notices, notice.New(notice.FreesNotRead, "Frees under other query ids or threads were not read, so the amount in use may be too high: %v.", err))
		return func(key) *chtrace.Run { return nil }
	}

	selected := map[[2]string]bool{}
	for _, q := range trace.Queries {
		for _, id := range tracelog.IDForms(q.ID) {
			selected[[2]string{q.Replica.Name, id}] = true
		}
	}
	isOwn := func(k key) bool {
		return selected[[2]string{k.query.Replica.Name, k.query.ID}] && (k.thread == nil || slices.Contains(sel.Threads, k.thread.ID))
	}
	if src.Traits().Local && !slices.ContainsFunc(s.holders, func(h holder) bool { return h.foreign && !isOwn(h.key) }) {
		s.unseen = onlyOwnRows
	}
	// A run of the second read holds the rows of its twin in the first, so their times overlap.
	twins := map[*chtrace.Run]*chtrace.Run{}
	for _, a := range others.Runs {
		for _, b := range trace.Runs {
			if a.Replica.Name == b.Replica.Name && a.BuildID == b.BuildID && a.Revision == b.Revision && !a.Start.After(b.End) && !b.Start.After(a.End) {
				twins[a] = b
			}
		}
	}
	return func(k key) *chtrace.Run {
		if isOwn(k) {
			return nil
		}
		return twins[k.stack.Run]
	}
}

// readPipe reads the rows of all queries and threads in one pass, and selects among them itself.
func (s *heapScale) readPipe(ctx context.Context, src plan.Source, sel chtrace.Selection, b *builder) (*chtrace.Trace, error) {
	filter := plan.NewFilter(sel)
	choice, err := filter.Choose(nil)
	if err != nil {
		return nil, err
	}
	wide := sel
	wide.QueryIDs, wide.IDMatch, wide.Threads = nil, nil, nil
	selected, withRows := map[*chtrace.Query]bool{}, map[*chtrace.Query]bool{}
	var first, last int64
	s.unseen = onlyOwnRows
	visit := func(e *chtrace.Event) error {
		if e.Query.NoID && (len(sel.QueryIDs) > 0 || sel.IDMatch != nil) {
			return errors.New("selecting by query id needs the column query_id, which the input lacks")
		}
		own, seen := selected[e.Query]
		if !seen {
			_, own = choice.Query(e.Query)
			selected[e.Query] = own
		}
		if !own || !filter.Thread(e.Thread.ID) {
			s.unseen = ""
			return s.addForeign(e, key{stack: e.Stack})
		}
		if first == 0 || e.Time < first {
			first = e.Time
		}
		last, withRows[e.Query] = max(last, e.Time), true
		return b.add(e)
	}
	trace, err := src.Run(ctx, plan.Plan{Selection: wide}, plan.Sink{Event: visit})
	if err != nil {
		return nil, err
	}

	replicas := map[*chtrace.Replica]bool{}
	for q := range withRows {
		replicas[q.Replica] = true
	}
	if len(sel.QueryIDs) > 0 && slices.ContainsFunc(trace.Queries, func(q *chtrace.Query) bool { return !replicas[q.Replica] && q.ID != "" && q.InitialID == "" }) {
		s.notices = append(s.notices, notice.New(notice.ChildrenNotFollowed, "Other replicas ran queries too, and the input does not say whether they are children. Add the ids of those that are."))
	}
	trace.Queries = slices.DeleteFunc(trace.Queries, func(q *chtrace.Query) bool { return !withRows[q] })
	trace.Rows = map[chtrace.Type]int64{} // those of other types were counted for all queries
	if s.rows == 0 {
		trace.WhyEmpty = fmt.Sprintf("The selected queries and threads have no %s rows", s.Type)
		return trace, nil
	}
	if trace.Rows[s.Type] = s.rows; first != 0 {
		trace.Start, trace.End = time.Unix(0, first), time.Unix(0, last)
	}
	since, until := s.window(sel, trace)
	return trace, s.pair(ctx, trace, func(k key) *chtrace.Run { return k.stack.Run }, since, until)
}
