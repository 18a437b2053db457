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

// rowCounts counts each query's rows by type.
type rowCounts map[*chtrace.Query]map[chtrace.Type]int64

func (c rowCounts) add(e *chtrace.Event) error {
	if c[e.Query] == nil {
		c[e.Query] = map[chtrace.Type]int64{}
	}
	c[e.Query][e.Type] += e.Count
	return nil
}

// Read lists a selection, whose Detail it overrides. One without rows gives a [notice.EmptyError].
func Read(ctx context.Context, src plan.Source, sel chtrace.Selection, o Options) (*List, error) {
	sel.Detail = chtrace.ByQuery | chtrace.QueryDetails
	rows := rowCounts{}
	trace, err := src.Run(ctx, plan.Plan{Selection: sel, SkipStacks: true}, plan.Sink{Event: rows.add})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		empty := &notice.EmptyError{Trace: trace}
		if len(sel.Types) > 0 {
			empty.Type = sel.Types[0]
		}
		return nil, empty
	}

	l := &List{Notices: slices.Clone(trace.Notices), byShape: o.ByShape}
	byInitialID := map[string][]*chtrace.Query{}
	for _, q := range trace.Queries {
		id := cmp.Or(q.InitialID, q.ID)
		byInitialID[id] = append(byInitialID[id], q)
	}
	for _, id := range slices.Sorted(maps.Keys(byInitialID)) {
		if e := newEntry(id, byInitialID[id], rows); len(e.Samples) > 0 {
			l.add(e)
		}
	}
	l.Background = group(l.Background, func(e *Entry) any { return [2]string{e.Kind, strings.Join(e.Tables, "\x00")} })
	if o.ByShape {
		l.groupByShape()
	}
	l.AllQueries = len(l.Queries)
	l.AllBackground = len(l.Background)
	l.Queries = o.sortAndLimit(l.Queries)
	l.Background = o.sortAndLimit(l.Background)
	return l, nil
}

// add lists an entry as background work if its id says so and query_log lacks it, and otherwise as a query.
func (l *List) add(e *Entry) {
	work, isBackground := tracelog.Background(e.ID)
	if !isBackground || e.Log != nil {
		l.Queries = append(l.Queries, e)
		return
	}
	e.Kind = work.Kind
	if len(e.Tables) == 0 && work.Table != "" {
		e.Tables = []string{work.Table}
	}
	l.Background = append(l.Background, e)
}

// newEntry adds up an initial query and its children, or one background job, on all replicas.
func newEntry(id string, queries []*chtrace.Query, rows rowCounts) *Entry {
	e := &Entry{ID: id, Members: 1, Memory: -1, Samples: map[chtrace.Type]int64{}}
	var firstRow, lastRow time.Time
	for _, q := range queries {
		if q.ID != id {
			e.Children++
		}
		if q.Log != nil {
			e.Memory = max(e.Memory, q.Log.Memory)
			isLatest := e.Log == nil || q.Log.Start.After(e.Log.Start)
			if q.ID == id && isLatest {
				e.Log = q.Log
			}
		}
		e.Tables = union(e.Tables, q.Tables...)
		for t, n := range rows[q] {
			e.Samples[t] += n
			e.Replicas = union(e.Replicas, q.Replica.Name)
		}
		if !q.First.IsZero() && (firstRow.IsZero() || q.First.Before(firstRow)) {
			firstRow = q.First
		}
		if q.Last.After(lastRow) {
			lastRow = q.Last
		}
	}
	e.setTimes(firstRow, lastRow)
	return e
}

// setTimes takes the start and the end from query_log, and what that lacks from the rows.
func (e *Entry) setTimes(firstRow, lastRow time.Time) {
	switch {
	case e.Log == nil:
		e.Start = firstRow
		e.Duration = lastRow.Sub(firstRow)
		e.Estimated = true
	case e.Log.Running:
		e.Start = e.Log.Start
		e.Duration = max(lastRow.Sub(e.Log.Start), 0)
		e.Estimated = true
	default:
		e.Start = e.Log.Start
		e.Duration = e.Log.End.Sub(e.Log.Start)
	}
}

// groupByShape merges the queries that have the same normalized_query_hash.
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
		l.Notices = append(l.Notices, notice.New(notice.ShapeUnknown,
			"Without query_log's account, the shape of %s is unknown, and each has a line of its own.",
			human.Count(unknown, "query")))
	}
}

// group merges the entries that have the same key, each into the one with most samples.
func group(entries []*Entry, keyOf func(*Entry) any) (groups []*Entry) {
	slices.SortStableFunc(entries, BySamples.compare)
	byKey := map[any]*Entry{}
	for _, e := range entries {
		key := keyOf(e)
		if g := byKey[key]; g != nil {
			g.merge(e)
			continue
		}
		byKey[key] = e
		groups = append(groups, e)
	}
	return groups
}

func (e *Entry) merge(other *Entry) {
	e.Members += other.Members
	e.Children += other.Children
	e.Duration += other.Duration
	e.Estimated = e.Estimated || other.Estimated
	e.Memory = max(e.Memory, other.Memory)
	if other.Start.After(e.Start) {
		e.Start = other.Start
	}
	for t, n := range other.Samples {
		e.Samples[t] += n
	}
	e.Replicas = union(e.Replicas, other.Replicas...)
	e.Tables = union(e.Tables, other.Tables...)
}

// union inserts into a sorted list the strings that it lacks.
func union(sorted []string, more ...string) []string {
	for _, s := range more {
		if i, found := slices.BinarySearch(sorted, s); !found {
			sorted = slices.Insert(sorted, i, s)
		}
	}
	return sorted
}
