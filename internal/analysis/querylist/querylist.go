// Package querylist lists the queries and the background work that have rows.
package querylist

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// Options say how a list is grouped and ordered.
type Options struct {
	ByShape bool
	Order   Order
	Limit   int // of queries and of background work, each; 0 is none
}

// A List is what a selection has rows of.
type List struct {
	Queries, Background []*Entry
	// AllQueries and AllBackground count the entries before the limit.
	AllQueries, AllBackground int
	Notices                   []chtrace.Notice
	byShape                   bool
}

// An Entry is a query with its children, the queries of one shape, or one kind of work on one table.
type Entry struct {
	// ID and Log are those of the query; in a group, of the one with most samples.
	ID   string
	Log  *chtrace.QueryLog
	Kind string // of background work
	// Members counts the queries or jobs, and Children the child queries folded into them.
	Members, Children int
	Start             time.Time // of the latest member
	// Duration is summed over the members. Where query_log lacks one, it is
	// the time between its first and last row, and Estimated is set.
	Duration  time.Duration
	Estimated bool
	// Memory is the highest peak of one query on one replica; -1 when unknown.
	Memory           int64
	Samples          map[chtrace.Type]int64
	Replicas, Tables []string
}

// A family is the accounts of an initial query and its children, or of one job, on all replicas.
type family []*chtrace.Query

// Read lists a selection, whose Detail it overrides. One without rows gives a [notice.EmptyError].
func Read(ctx context.Context, src plan.Source, sel chtrace.Selection, o Options) (*List, error) {
	sel.Detail = chtrace.ByQuery | chtrace.QueryDetails
	samples := map[*chtrace.Query]map[chtrace.Type]int64{}
	visit := func(e *chtrace.Event) error {
		if samples[e.Query] == nil {
			samples[e.Query] = map[chtrace.Type]int64{}
		}
		samples[e.Query][e.Type] += e.Count
		return nil
	}
	trace, err := src.Run(ctx, plan.Plan{Selection: sel, SkipStacks: true}, plan.Sink{Event: visit})
	if err != nil {
		return nil, err
	}
	if len(samples) == 0 {
		empty := &notice.EmptyError{Trace: trace}
		if len(sel.Types) > 0 {
			empty.Type = sel.Types[0]
		}
		return nil, empty
	}

	families := map[string]family{}
	for _, q := range trace.Queries {
		id := cmp.Or(q.InitialID, q.ID)
		families[id] = append(families[id], q)
	}
	l := &List{Notices: slices.Clone(trace.Notices), byShape: o.ByShape}
	for _, id := range slices.Sorted(maps.Keys(families)) {
		e := families[id].entry(id, samples)
		if len(e.Samples) == 0 {
			continue
		}
		if work, ok := tracelog.Background(id); ok && e.Log == nil {
			e.Kind = work.Kind
			if len(e.Tables) == 0 && work.Table != "" {
				e.Tables = []string{work.Table}
			}
			l.Background = append(l.Background, e)
		} else {
			l.Queries = append(l.Queries, e)
		}
	}
	l.Background = group(l.Background, func(e *Entry) any { return [2]string{e.Kind, strings.Join(e.Tables, "\x00")} })
	if o.ByShape {
		l.groupByShape()
	}
	l.AllQueries, l.AllBackground = len(l.Queries), len(l.Background)
	l.Queries, l.Background = o.arrange(l.Queries), o.arrange(l.Background)
	return l, nil
}

func (f family) entry(id string, samples map[*chtrace.Query]map[chtrace.Type]int64) *Entry {
	e := &Entry{ID: id, Members: 1, Memory: -1, Samples: map[chtrace.Type]int64{}}
	var first, last time.Time
	for _, q := range f {
		if q.ID != id {
			e.Children++
		}
		if q.Log != nil {
			e.Memory = max(e.Memory, q.Log.Memory)
			if q.ID == id && (e.Log == nil || q.Log.Start.After(e.Log.Start)) {
				e.Log = q.Log
			}
		}
		e.Tables = union(e.Tables, q.Tables...)
		for t, n := range samples[q] {
			e.Samples[t] += n
			e.Replicas = union(e.Replicas, q.Replica.Name)
		}
		if !q.First.IsZero() && (first.IsZero() || q.First.Before(first)) {
			first = q.First
		}
		if q.Last.After(last) {
			last = q.Last
		}
	}
	switch {
	case e.Log == nil:
		e.Start, e.Duration, e.Estimated = first, last.Sub(first), true
	case e.Log.Running:
		e.Start, e.Duration, e.Estimated = e.Log.Start, max(last.Sub(e.Log.Start), 0), true
	default:
		e.Start, e.Duration = e.Log.Start, e.Log.End.Sub(e.Log.Start)
	}
	return e
}

func (l *List) groupByShape() {
	var unknown int
	l.Queries = group(l.Queries, func(e *Entry) any {
		if e.Log != nil && e.Log.Hash != 0 {
			return e.Log.Hash
		}
		unknown++
		return e.ID
	})
	if unknown > 0 {
		l.Notices = append(l.Notices, notice.New(notice.ShapeUnknown, "Without query_log's account, the shape of %s is unknown, and each has a line of its own.", human.Count(unknown, "query")))
	}
}

// group adds up the entries that have the same key.
func group(entries []*Entry, key func(*Entry) any) (groups []*Entry) {
	slices.SortStableFunc(entries, BySamples.compare)
	byKey := map[any]*Entry{}
	for _, e := range entries {
		k := key(e)
		g := byKey[k]
		if g == nil {
			byKey[k], groups = e, append(groups, e)
			continue
		}
		g.Members += e.Members
		g.Children += e.Children
		g.Duration += e.Duration
		g.Estimated = g.Estimated || e.Estimated
		g.Memory = max(g.Memory, e.Memory)
		if e.Start.After(g.Start) {
			g.Start = e.Start
		}
		for t, n := range e.Samples {
			g.Samples[t] += n
		}
		g.Replicas, g.Tables = union(g.Replicas, e.Replicas...), union(g.Tables, e.Tables...)
	}
	return groups
}

func union(sorted []string, more ...string) []string {
	for _, s := range more {
		if i, found := slices.BinarySearch(sorted, s); !found {
			sorted = slices.Insert(sorted, i, s)
		}
	}
	return sorted
}
