// Package pyroscope cuts a selection into profiles by interval, replica and
// query shape, and pushes them through Pyroscope's Push API.
package pyroscope

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
)

// A kind is how a trace type appears in Pyroscope.
type kind struct {
	name string
	// columns renames the profile's first columns. Those that it lacks or leaves empty are not sent.
	columns []string
}

var kinds = map[chtrace.Type]kind{
	chtrace.CPU:            {"process_cpu", []string{"samples", "cpu"}},
	chtrace.Real:           {"wall", []string{"samples", "wall"}},
	chtrace.Memory:         {"memory", []string{"", "alloc_space"}},
	chtrace.MemorySample:   {"memory_sample", []string{"alloc_objects", "alloc_space"}},
	chtrace.JemallocSample: {"jemalloc_sample", []string{"alloc_objects", "alloc_space"}},
}

// Types lists the trace types that add up over intervals, and so can be pushed.
var Types = []chtrace.Type{chtrace.CPU, chtrace.Real, chtrace.Memory, chtrace.MemorySample, chtrace.JemallocSample}

// Options say how rows become profiles.
type Options struct {
	// Interval is the time that a profile covers. Intervals are counted from the Unix epoch.
	Interval time.Duration
	// Types is a subset of [Types]; empty is all.
	Types []chtrace.Type
	// Weights gives the period, the sampling rates, the tracker and the view.
	Weights profile.Options
	Service string
	Labels  Labels
}

// floor returns the start of the interval that holds a time.
func (o Options) floor(t time.Time) time.Time {
	return time.Unix(0, t.UnixNano()-t.UnixNano()%int64(o.Interval))
}

func (o Options) types() []chtrace.Type {
	if len(o.Types) == 0 {
		return Types
	}
	return o.Types
}

// count returns how many rows of the wanted types a read matched, whether they are pushed or not.
func (o Options) count(t *chtrace.Trace) (n int64) {
	for typ, rows := range t.Rows {
		if slices.Contains(o.types(), typ) {
			n += rows
		}
	}
	return n
}

// A Window is the series of one read, in order of time.
type Window struct {
	Series  []*Series
	Notices []chtrace.Notice
	rows    int64 // see [Options.count]
}

// Read reads a selection once, for all types and intervals. One without rows gives a [notice.EmptyError].
func Read(ctx context.Context, src plan.Source, sel plan.Plan, o Options) (*Window, error) {
	sel.Types, sel.Detail = o.types(), chtrace.EachRow|chtrace.QueryDetails
	rows := &tally{Options: o, slots: map[slot]*chtrace.Query{}, events: map[chtrace.Type][]chtrace.Event{}, places: map[place]int{}}
	trace, err := src.Run(ctx, sel, plan.Sink{Event: rows.add})
	if err != nil {
		return nil, err
	}
	if len(rows.events) == 0 && rows.otherTracker == 0 {
		return nil, &notice.EmptyError{Type: sel.Types[0], Trace: trace}
	}
	w := &Window{Notices: slices.Clone(trace.Notices), rows: o.count(trace)}
	if rows.otherTracker > 0 {
		w.Notices = append(w.Notices, notice.New(notice.OneTracker, "Only the %s tracker's Memory rows are pushed, because trackers log the same memory. "+
			"Pass "+option.MemoryContext+" for another.", rows.tracker()))
	}

	origins, work := map[*chtrace.Query]origin{}, workOf(trace)
	for s, standIn := range rows.slots {
		*standIn = *s.query
		origins[standIn] = origin{s.start, s.query.Replica.Name, work[s.query]}
	}
	weights := o.Weights
	// A view remembers every frame, so a long-running export needs a new one for each read.
	view := cmp.Or(weights.View, &frames.View{})
	weights.View, weights.Labels, weights.Tracker = &frames.View{FullNames: view.FullNames, RawFrames: view.RawFrames}, chtrace.ByQuery, ""
	for _, weights.Type = range Types {
		if len(rows.events[weights.Type]) == 0 {
			continue
		}
		p, err := profile.Read(ctx, plan.Adapt(replay{rows.events[weights.Type], trace}), chtrace.Selection{}, weights)
		if err != nil {
			return nil, err
		}
		for _, n := range p.Notices {
			if !slices.Contains(w.Notices, n) && !notice.Is(n, irrelevant...) {
				w.Notices = append(w.Notices, n)
			}
		}
		w.Series = append(w.Series, seriesOf(p, origins, o)...)
	}
	slices.SortFunc(w.Series, func(a, b *Series) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Key, b.Key)) })
	return w, nil
}

// irrelevant lists notices about flame graphs and memory in use, neither of which is pushed.
var irrelevant = []notice.Code{notice.MixedPeriods, notice.SampledHeap, notice.UnmatchedAllocations, notice.FreesMissing, notice.FreesUnseen, notice.NoPointers, notice.HeapRestarted}

// A slot is a query within one interval.
type slot struct {
	start int64
	query *chtrace.Query
}

type place struct {
	typ   chtrace.Type
	kind  string
	stack *chtrace.Stack
	query *chtrace.Query
}

// A tally adds up rows. Each slot gets a stand-in for its query, so that a
// profile which keeps queries apart keeps intervals apart too.
type tally struct {
	Options
	slots        map[slot]*chtrace.Query
	events       map[chtrace.Type][]chtrace.Event
	places       map[place]int // indexes events
	otherTracker int64
}

// tracker is fixed, since the best one present would change from read to read.
func (t *tally) tracker() string { return cmp.Or(t.Weights.Tracker, "Process") }

func (t *tally) add(e *chtrace.Event) error {
	switch {
	case e.Time <= 0:
		return errors.New("the rows have no times, so they cannot be cut into intervals. Export timestamp_ns or event_time too")
	case e.Size < 0: // a free
		return nil
	case profile.IsHeap(e.Type) && e.Size == 0:
		return nil
	case e.Type == chtrace.Memory && e.Kind != "" && !strings.EqualFold(e.Kind, t.tracker()):
		t.otherTracker += e.Count
		return nil
	}
	s := slot{t.floor(time.Unix(0, e.Time)).UnixNano(), e.Query}
	if t.slots[s] == nil {
		t.slots[s] = new(chtrace.Query)
	}
	row := *e
	row.Query = t.slots[s]
	// A sampled allocation is scaled by its own size, so those stay apart.
	if !profile.IsHeap(e.Type) {
		at := place{e.Type, e.Kind, e.Stack, row.Query}
		if i, seen := t.places[at]; seen {
			t.events[e.Type][i].Count += e.Count
			t.events[e.Type][i].Size += e.Size
			return nil
		}
		t.places[at] = len(t.events[e.Type])
	}
	t.events[e.Type] = append(t.events[e.Type], row)
	return nil
}

// A replay is a source of events that have been read already.
type replay struct {
	events []chtrace.Event
	trace  *chtrace.Trace
}

func (r replay) Read(_ context.Context, _ chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	for i := range r.events {
		if err := visit(&r.events[i]); err != nil {
			return nil, err
		}
	}
	return r.trace, nil
}
