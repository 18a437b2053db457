package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/bundle"
)

// A bundleReader moves the selected part of a bundle into the read's table.
type bundleReader struct {
	*reader
	name    string
	bundle  *bundle.Bundle
	logged  bool // whether it was made with query_log
	choice  *plan.Choice
	queries map[*chtrace.Query]*bundledQuery
	scopes  map[*chtrace.Run]*intern.Scope
	stacks  []*chtrace.Stack // by the bundle's ids; nil until a row is visited
}

type bundledQuery struct {
	*query
	replica   *replica
	described bool
}

func readBundle(ctx context.Context, r *reader, in *input.Stream, name string) error {
	b, err := openBundle(ctx, r, in, name)
	if err != nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	}
	var stopped error
	if !b.logged || !b.wantsRequests() || !r.sel.SkipRows {
		err = b.bundle.Events(ctx, func(e *chtrace.Event) error {
			if selected, err := b.adopt(e); !selected {
				return err
			}
			stopped = r.visit(nil, e)
			return stopped
		})
	}
	if err != nil && stopped == nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	}
	if b.wantsRequests() {
		b.addRequests()
	} else if r.sel.Detail&chtrace.QueryDetails != 0 {
		b.addRowless()
	}
	return err
}

func openBundle(ctx context.Context, r *reader, in *input.Stream, name string) (*bundleReader, error) {
	if r.copying {
		return nil, errors.New("it is a bundle, which has no rows to copy; give a dump of trace_log")
	}
	file, err := in.RandomAccess()
	if err != nil {
		return nil, err
	}
	b := &bundleReader{reader: r, name: name, queries: map[*chtrace.Query]*bundledQuery{}, scopes: map[*chtrace.Run]*intern.Scope{}}
	if b.bundle, err = bundle.Open(ctx, file, file.Size()); err != nil {
		return nil, err
	}
	if b.wantsRequests() {
		if err := b.bundle.LoadRequests(ctx); err != nil {
			return nil, err
		}
	}
	b.stacks = make([]*chtrace.Stack, len(b.bundle.Stacks))
	if err := b.chooseQueries(); err != nil {
		return nil, err
	}
	for _, n := range slices.Concat(b.bundle.Notices, b.choice.Notices) {
		if !notice.Is(n, notice.NoQueryLog) || b.wantsRequests() {
			r.table.Notify(n)
		}
	}
	for _, t := range r.sel.Types {
		if len(b.bundle.Types) > 0 && !slices.Contains(b.bundle.Types, t) {
			r.table.Notify(notice.New(notice.TypeNotDumped, "The bundle %s was made with a "+option.Type+" that left out %s rows.", name, t))
		}
	}
	return b, nil
}

func (b *bundleReader) chooseQueries() (err error) {
	b.logged = slices.ContainsFunc(b.bundle.Queries, func(q *chtrace.Query) bool { return q.Log != nil || q.InitialID != "" })
	switch {
	case !b.logged && b.filter.WithoutLog() != nil:
		return errors.New("this selection needs query_log, and the bundle was made without it; select by query id or time")
	case b.sel.Match != nil && !b.bundle.QueryText:
		return errors.New(option.Match + " needs the queries' text, which the bundle lacks. Select by id or " + option.QueryHash + ", or dump again with " + option.IncludeQueryText)
	case b.sel.Last && len(b.replicas) > 0:
		return errors.New(option.Last + " works on one bundle at a time. Pass the query's id")
	}
	if b.choice, err = b.filter.Choose(b.bundle.Queries); err != nil {
		return err
	}
	for _, stored := range b.bundle.Queries {
		q := &bundledQuery{query: &query{}, replica: b.replica([]byte(stored.Replica.Name))}
		q.id, q.selected = b.choice.Query(stored)
		// What query_log has ruled out is no suspect for noticeChildren.
		if known := q.replica.queries[stored.ID]; known != nil && known.selected == q.selected {
			q.query = known
		} else if q.selected || !b.logged {
			q.replica.queries[stored.ID] = q.query
		}
		b.queries[stored] = q
	}
	return nil
}

// adopt reports whether a row is selected, and if so makes it refer to the read's table.
func (b *bundleReader) adopt(e *chtrace.Event) (selected bool, err error) {
	q, thread := b.queries[e.Query], e.Thread.ID
	switch {
	case e.Time == 0 && !(b.sel.Since.IsZero() && b.sel.Until.IsZero()):
		return false, lacks(timeColumns, "selecting by time")
	case !q.replica.selected || !b.filter.Time(e.Time):
		return false, nil
	}
	q.span.add(e.Time)
	if !q.selected || !b.filter.Thread(thread) {
		return false, nil
	}
	b.table.CountRows(e.Type, e.Count)
	if !b.filter.Type(e.Type) {
		return false, nil
	}
	if b.sel.Detail&(chtrace.EachRow|chtrace.ByThread) != 0 {
		b.table.NameThread(q.replica.Replica, thread, e.Thread.Name, e.Time)
	} else {
		thread = 0
	}
	e.Stack, e.Query, e.Thread = b.stack(e.Stack, q.replica), b.describe(e.Query), b.table.Thread(q.replica.Replica, thread)
	b.table.Seen(e.Stack, e.Time, e.Time)
	b.table.SeenQuery(e.Query, e.Time, e.Time)
	if b.sel.Detail&chtrace.EachRow == 0 {
		*e = chtrace.Event{Type: e.Type, Stack: e.Stack, Query: e.Query, Thread: e.Thread, Count: e.Count, Size: e.Size, Kind: e.Kind}
	} else if e.Probe != nil {
		e.Probe = b.table.Probe(e.Probe.Function, e.Probe.Handler)
		intern.Probed(e.Stack, e.Probe)
	}
	return true, nil
}

// stack keeps the bundle's runs apart: they were told from more rows than a selection has.
func (b *bundleReader) stack(stored *chtrace.Stack, rep *replica) *chtrace.Stack {
	if b.stacks[stored.ID] == nil {
		run := stored.Run
		if b.scopes[run] == nil {
			b.scopes[run] = b.table.Scope(intern.Build{Replica: rep.Replica, Table: fmt.Sprint(b.name, "\x00", len(b.scopes)), BuildID: run.BuildID, Revision: run.Revision})
		}
		b.stacks[stored.ID] = b.scopes[run].NewStack(stored.Frames)
	}
	return b.stacks[stored.ID]
}

// describe returns the read's query, with what the bundle adds to what other inputs said of it.
func (b *bundleReader) describe(stored *chtrace.Query) *chtrace.Query {
	q := b.queries[stored]
	if q.described {
		return q.interned
	}
	to := b.table.Query(q.replica.Replica, q.id)
	q.interned, q.described = to, true
	to.NoID = to.NoID || stored.NoID
	to.InitialID, to.LostSamples = cmp.Or(to.InitialID, stored.InitialID), max(to.LostSamples, stored.LostSamples)
	to.RealPeriod, to.CPUPeriod = cmp.Or(to.RealPeriod, stored.RealPeriod), cmp.Or(to.CPUPeriod, stored.CPUPeriod)
	to.SampleProbability, to.JemallocInterval = cmp.Or(to.SampleProbability, stored.SampleProbability), cmp.Or(to.JemallocInterval, stored.JemallocInterval)
	if b.sel.Detail&(chtrace.QueryDetails|chtrace.Requests) != 0 && (to.Log == nil || to.Log.Running) {
		to.Log, to.Tables, to.Spans = cmp.Or(stored.Log, to.Log), stored.Tables, stored.Spans
	}
	return to
}

// addRowless adds the queries that the selection names or finds, and the relatives of those with rows.
func (b *bundleReader) addRowless() {
	withRows := map[string]bool{}
	for stored, q := range b.queries {
		if q.described {
			withRows[cmp.Or(stored.InitialID, stored.ID)] = true
		}
	}
	for _, stored := range b.bundle.Queries {
		if q := b.queries[stored]; q.selected && q.replica.selected && stored.Log != nil && (b.choice.Named() || withRows[stored.InitialID]) {
			b.describe(stored)
		}
	}
}

func (b *bundleReader) wantsRequests() bool { return b.sel.Detail&chtrace.Requests != 0 }

// addRequests adds the selected queries of each request that ran in the window or has rows there.
func (b *bundleReader) addRequests() {
	inWindow := map[string]bool{}
	for stored, q := range b.queries {
		if q.described || stored.Log != nil && b.filter.Ran(stored.Log) {
			inWindow[stored.InitialID] = true
		}
	}
	for _, stored := range b.bundle.Queries {
		if q := b.queries[stored]; q.selected && q.replica.selected && stored.Log != nil && inWindow[stored.InitialID] {
			b.describe(stored)
		}
	}
	for _, m := range b.bundle.Metrics {
		// Of two bundles with one query, the one that gave its account gives its samples.
		if q := b.queries[m.Query]; b.sel.Detail&chtrace.QueryMetrics != 0 && q.described && q.interned.Log == m.Query.Log {
			m.Query = q.interned
			b.table.AddMetric(m)
		}
	}
}
