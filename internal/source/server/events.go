package server

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

type stackKey struct {
	build   *build
	sampled bool
	hash    uint64
}

// A route leads from the hashes in a row to its tally.
type route struct{ origin, id uint64 }

// readEvents fetches rows or their counts. Their stacks are only hashes so far.
func (r *reading) readEvents(ctx context.Context, visit func(*chtrace.Event) error) error {
	var e chtrace.Event
	var at route
	var stackHash, thread uint64
	var first, last int64
	var count uint64 = 1
	var leaving uint8

	routes := r.routes()
	var s conn.Statement
	var dest []any
	eachRow := r.sel.Detail&chtrace.EachRow != 0
	if eachRow {
		s = r.statement("events", nil)
		dest = []any{&at.origin, &stackHash, &at.id, &thread, &first, &e.Size, &e.Ptr, &e.CPU, &leaving, &e.Duration}
	} else {
		apart, some := r.mergeQueries(routes)
		r.params["apart"] = apart
		s = r.statement("counts", map[string]any{"EveryQuery": !some, "SomeQueries": len(apart) > 0, "ByThread": r.sel.Detail&chtrace.ByThread != 0})
		dest = []any{&at.origin, &stackHash, &at.id, &thread, &count, &e.Size, &first, &last}
	}

	missing := map[*chtrace.Replica]int64{}
	for _, t := range r.tallies {
		if t.query != nil && r.wants(t.origin.typ) {
			missing[t.query.Replica] += t.rows
		}
	}
	err := r.holders.query(ctx, s, dest, func() error {
		// A row that has no route came after the census, and so after the moment that this read shows.
		t := routes[at]
		if t == nil || t.query == nil || !r.wants(t.origin.typ) {
			return nil
		}
		o := t.origin
		e.Stack = r.stack(stackKey{o.build, intern.Sampled(o.typ), stackHash})
		if eachRow {
			e.Time, last, e.Probe, e.Exit = first, first, o.probe, leaving != 0
			intern.Probed(e.Stack, e.Probe)
		}
		r.table.Seen(e.Stack, first, last)
		e.Type, e.Kind, e.Query, e.Count = o.typ, o.kind, t.query, int64(count)
		e.Thread = r.table.Thread(o.build.replica, thread)
		missing[o.build.replica] -= e.Count
		return visit(&e)
	})
	for _, replica := range slices.SortedFunc(maps.Keys(missing), func(a, b *chtrace.Replica) int { return cmp.Compare(a.Name, b.Name) }) {
		if n := missing[replica]; n > 0 {
			r.table.Notify(notice.New(notice.RowsVanished, "%s of replica %s went missing during the read: it stopped answering, or they expired.", human.Count(n, "row"), replica.Name))
		}
	}
	return err
}

// visitTallies answers from the census alone, with one empty stack for each build.
func (r *reading) visitTallies(visit func(*chtrace.Event) error) error {
	for _, t := range r.tallies {
		if t.query == nil || !r.wants(t.origin.typ) {
			continue
		}
		b := t.origin.build
		e := chtrace.Event{Type: t.origin.typ, Stack: r.stack(stackKey{build: b}), Query: t.query, Thread: r.table.Thread(b.replica, 0), Count: t.rows}
		r.table.Seen(e.Stack, t.first, t.last)
		if err := visit(&e); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) stack(key stackKey) *chtrace.Stack {
	s := r.stacks[key]
	if s == nil {
		s = key.build.scope.NewStack(nil)
		r.stacks[key] = s
	}
	return s
}

func (r *reading) routes() map[route]*tally {
	routes := make(map[route]*tally, len(r.tallies))
	for _, t := range r.tallies {
		routes[route{t.origin.hash, t.idHash}] = t
	}
	return routes
}

// mergeQueries lets the server add up the rows of queries that weigh the same,
// which saves a row per stack and query. It routes the id hash 0 to the largest
// such set and returns the hashes of the other queries. If ok is false, every
// query stays apart.
func (r *reading) mergeQueries(routes map[route]*tally) (apart []uint64, ok bool) {
	if r.sel.Detail&(chtrace.ByQuery|chtrace.QueryDetails) != 0 {
		return nil, false
	}
	type settings struct {
		rates
		global bool
	}
	of := func(q *chtrace.Query) settings {
		return settings{ratesOf(q), tracelog.UsesGlobalPeriod(q.ID)}
	}
	tallies := slices.DeleteFunc(slices.Clone(r.tallies), func(t *tally) bool { return t.origin.build.scope == nil || !r.wants(t.origin.typ) })
	var commonest settings
	sizes := map[settings]int{}
	for _, t := range tallies {
		if t.query != nil {
			if sizes[of(t.query)]++; sizes[of(t.query)] > sizes[commonest] {
				commonest = of(t.query)
			}
		}
	}
	others := map[uint64]bool{}
	for _, t := range tallies {
		if t.query == nil || of(t.query) != commonest {
			others[t.idHash] = true
		}
	}
	if apart = slices.Sorted(maps.Keys(others)); !conn.Fits(apart) {
		return nil, false
	}
	for _, t := range tallies {
		if !others[t.idHash] {
			routes[route{t.origin.hash, 0}] = t
		}
	}
	return apart, true
}

func (r *reading) readThreadNames(ctx context.Context) error {
	if r.sel.Detail&(chtrace.ByThread|chtrace.EachRow) == 0 || !r.trace.has("thread_name") {
		return nil
	}
	var buildHash, thread uint64
	var name string
	var at int64
	return r.holders.query(ctx, r.statement("thread_names", nil), []any{&buildHash, &thread, &name, &at}, func() error {
		if b := r.builds[buildHash]; b != nil {
			r.table.NameThread(b.replica, thread, name, at)
		}
		return nil
	})
}
