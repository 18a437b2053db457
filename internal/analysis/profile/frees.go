package profile

import (
	"cmp"
	"context"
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

// Memory is often freed under another query id or on another thread than it was allocated,
// so a heap needs the frees from outside its selection too. This file reads those foreign frees.

const (
	// foreignFreesGrace is how long after the selection's last row foreign frees are sought.
	foreignFreesGrace = time.Minute
	// maxForeignRows bounds what a server sends for that.
	maxForeignRows = 20_000_000
	// unixNanoEndYear is the year in which a time stops fitting nanoseconds in an int64.
	unixNanoEndYear = 2262
)

// The reasons why foreign frees may not have been seen.
const (
	onlyOwnRows = "the input has no such rows from that time. " +
		"A dump of one query holds only its own; dump a time window to include the others"
	pipeReadOnce = "a pipe can be read only once. Save it to a file"
)

// foreignFrees says which of the foreign frees in the ledger count. In the zero value, none does.
type foreignFrees struct {
	// runOf returns the selection's run whose memory the frees with a key release, or nil if they do not count.
	runOf func(sampleKey) *chtrace.Run
	// since and until bound their times, unless until is zero.
	since, until time.Time
	// whyUnseen says why there may be such frees that were not read, if there may be.
	whyUnseen string
}

// describe returns the group of the foreign frees with a key.
func (f foreignFrees) describe(k sampleKey) heap.Group {
	g := heap.Group{Foreign: true}
	if f.runOf != nil {
		g.Run = f.runOf(k)
	}
	if !f.until.IsZero() {
		g.Since = f.since.UnixNano()
		g.Until = f.until.UnixNano()
	}
	return g
}

// read gives the selected events to add, and puts the foreign frees in the ledger.
func (a *heapAggregator) read(
	ctx context.Context, src plan.Source, sel chtrace.Selection, add func(*chtrace.Event) error,
) (*chtrace.Trace, error) {
	traits := src.Traits()
	filter := plan.NewFilter(sel)
	if traits.Once && filter.SelectsWork() && !filter.NeedsLog() {
		return a.readPipe(ctx, src, sel, add)
	}
	trace, err := src.Run(ctx, plan.Plan{Selection: sel}, plan.Sink{Event: add})
	if err != nil || a.rows == 0 {
		return trace, err
	}
	switch {
	case filter.SelectsWork() && traits.Once:
		a.foreign.whyUnseen = pipeReadOnce
	case filter.SelectsWork():
		a.readForeignFrees(ctx, src, sel, trace)
	case traits.Local && isOfOneQuery(trace):
		a.foreign.whyUnseen = onlyOwnRows
	}
	return trace, nil
}

// isOfOneQuery reports whether all rows belong to one query and its children.
func isOfOneQuery(trace *chtrace.Trace) bool {
	initial := map[string]bool{}
	for _, q := range trace.Queries {
		initial[cmp.Or(q.InitialID, q.ID)] = true
	}
	return len(initial) == 1 && !initial[""]
}

// foreignWindow returns the times between which foreign frees count. They are zero if the rows have none.
func (a *heapAggregator) foreignWindow(sel chtrace.Selection, trace *chtrace.Trace) (since, until time.Time) {
	if a.timeless > 0 {
		return time.Time{}, time.Time{}
	}
	until = trace.End.Add(foreignFreesGrace)
	if a.At != nil && !a.At.Time.IsZero() {
		if at := a.At.Time; at.After(trace.Start) && at.Year() < unixNanoEndYear {
			until = at
		}
	}
	if !sel.Until.IsZero() && sel.Until.Before(until) {
		until = sel.Until
	}
	return trace.Start, until
}

// addForeign notes that there are rows with a key, and keeps the row if it is a free that can be paired.
func (a *heapAggregator) addForeign(e *chtrace.Event, k sampleKey) error {
	group := a.group(groupKey{sampleKey: k, foreign: true})
	if e.Size >= 0 || e.Ptr == 0 {
		return nil
	}
	return a.ledger.Add(heap.Row{Time: e.Time, Ptr: e.Ptr, Size: e.Size, Group: group})
}

// readForeignFrees reads the source a second time, for all rows of the
// trace's replicas and times. A failure only costs a notice.
func (a *heapAggregator) readForeignFrees(
	ctx context.Context, src plan.Source, sel chtrace.Selection, trace *chtrace.Trace,
) {
	wide := chtrace.Selection{Types: sel.Types, Detail: chtrace.EachRow, NoFlush: sel.NoFlush}
	wide.Since, wide.Until = a.foreignWindow(sel, trace)
	for _, run := range trace.Runs {
		wide.Replicas = append(wide.Replicas, run.Replica.Name)
	}
	local := src.Traits().Local
	rows := 0
	visit := func(e *chtrace.Event) error {
		rows++
		if rows > maxForeignRows && !local {
			return fmt.Errorf("the replicas have over %s from that time. Select a shorter one",
				human.Count(maxForeignRows, "row"))
		}
		k := sampleKey{stack: e.Stack, query: e.Query}
		if len(sel.Threads) > 0 {
			k.thread = e.Thread
		}
		return a.addForeign(e, k)
	}
	second, err := src.Run(ctx, plan.Plan{Selection: wide}, plan.Sink{Event: visit})
	if err != nil {
		a.readNotices = append(a.readNotices, notice.New(notice.FreesNotRead,
			"Frees under other query ids or threads were not read, so the amount in use may be too high: %v.", err))
		return
	}
	for _, n := range second.Notices {
		if n.MissingData && !slices.Contains(trace.Notices, n) {
			a.readNotices = append(a.readNotices, n)
			break
		}
	}

	// The second read gave the selection's own rows again, and they must not count twice.
	isOwn := ownRowsTest(sel, trace)
	if local && !slices.ContainsFunc(a.groupKeys, func(k groupKey) bool { return k.foreign && !isOwn(k.sampleKey) }) {
		a.foreign.whyUnseen = onlyOwnRows
	}
	firstRuns := matchRuns(second.Runs, trace.Runs)
	a.foreign.runOf = func(k sampleKey) *chtrace.Run {
		if isOwn(k) {
			return nil
		}
		return firstRuns[k.stack.Run]
	}
}

// ownRowsTest returns a function that reports whether the rows with a key of the second read were in the first.
func ownRowsTest(sel chtrace.Selection, first *chtrace.Trace) func(sampleKey) bool {
	type queryKey struct{ replica, id string }
	selected := map[queryKey]bool{}
	for _, q := range first.Queries {
		for _, id := range tracelog.IDForms(q.ID) {
			selected[queryKey{q.Replica.Name, id}] = true
		}
	}
	filter := plan.NewFilter(sel)
	return func(k sampleKey) bool {
		if !selected[queryKey{k.query.Replica.Name, k.query.ID}] {
			return false
		}
		return k.thread == nil || filter.Thread(k.thread.ID)
	}
}

// matchRuns maps each run of the second read to the run of the first that is the same server process.
// The second read includes the rows of the first, so the times of two such runs overlap.
func matchRuns(second, first []*chtrace.Run) map[*chtrace.Run]*chtrace.Run {
	matches := map[*chtrace.Run]*chtrace.Run{}
	for _, a := range second {
		for _, b := range first {
			sameBuild := a.BuildID == b.BuildID && a.Revision == b.Revision
			overlap := !a.Start.After(b.End) && !b.Start.After(a.End)
			if a.Replica.Name == b.Replica.Name && sameBuild && overlap {
				matches[a] = b
			}
		}
	}
	return matches
}

// readPipe reads the rows of all queries and threads in one pass. Those outside the selection are the foreign ones.
func (a *heapAggregator) readPipe(
	ctx context.Context, src plan.Source, sel chtrace.Selection, add func(*chtrace.Event) error,
) (*chtrace.Trace, error) {
	events := plan.NewEventFilter(sel)
	a.foreign.whyUnseen = onlyOwnRows
	visit := func(e *chtrace.Event) error {
		selected, err := events.Selects(e)
		if err != nil {
			return err
		}
		if selected {
			return add(e)
		}
		a.foreign.whyUnseen = ""
		return a.addForeign(e, sampleKey{stack: e.Stack})
	}
	trace, err := src.Run(ctx, plan.Plan{Selection: events.Wide()}, plan.Sink{Event: visit})
	if err != nil {
		return nil, err
	}
	a.readNotices = events.Narrow(trace)
	trace.Rows = map[chtrace.Type]int64{} // the source counted those of all queries
	if a.rows == 0 {
		trace.WhyEmpty = fmt.Sprintf("The selected queries and threads have no %s rows", a.Type)
		return trace, nil
	}
	trace.Rows[a.Type] = a.rows
	a.foreign.since, a.foreign.until = a.foreignWindow(sel, trace)
	a.foreign.runOf = func(k sampleKey) *chtrace.Run { return k.stack.Run }
	return trace, nil
}
