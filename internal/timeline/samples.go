package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
)

// A pile is a list that grows without copying, and so without garbage.
type pile[T any] [][]T

func (p *pile[T]) add(v T) {
	if n := len(*p); n == 0 || len((*p)[n-1]) == cap((*p)[n-1]) {
		*p = append(*p, make([]T, 0, 8<<min(n, 9)))
	}
	last := &(*p)[len(*p)-1]
	*last = append(*last, v)
}

// flat returns the values in one slice. Under the race detector, slices.Concat allocates it twice.
func (p pile[T]) flat() []T {
	n := 0
	for _, part := range p {
		n += len(part)
	}
	all := make([]T, 0, n)
	for _, part := range p {
		all = append(all, part...)
	}
	return all
}

type sample struct {
	time   int64
	stack  *chtrace.Stack
	thread *chtrace.Thread
}

// A sampleSet is the CPU or the Real samples.
type sampleSet struct {
	typ     chtrace.Type
	rows    []sample // in order of time
	threads map[*chtrace.Thread]sampled

	unsorted pile[sample]
	queries  map[*chtrace.Query]bool
}

// sampled is where a thread's samples go.
type sampled struct {
	process *process
	track   *track
}

type sampleRows map[chtrace.Type]*sampleSet

func (r sampleRows) add(e *chtrace.Event) {
	set := r[e.Type]
	if set == nil {
		set = &sampleSet{typ: e.Type, threads: map[*chtrace.Thread]sampled{}, queries: map[*chtrace.Query]bool{}}
		r[e.Type] = set
	}
	set.threads[e.Thread], set.queries[e.Query] = sampled{}, true
	set.unsorted.add(sample{e.Time, e.Stack, e.Thread})
}

func (l *layout) placeSamples(rows sampleRows) {
	for _, typ := range slices.Sorted(maps.Keys(rows)) {
		set := rows[typ]
		set.rows, set.unsorted = set.unsorted.flat(), nil
		slices.SortFunc(set.rows, func(a, b sample) int {
			if a.time != b.time {
				return cmp.Compare(a.time, b.time)
			}
			return cmp.Or(cmp.Compare(a.thread.Replica.Name, b.thread.Replica.Name), cmp.Compare(a.thread.ID, b.thread.ID), compareStacks(a.stack, b.stack))
		})
		for thread := range set.threads {
			p := l.process(thread.Replica.Name)
			set.threads[thread] = sampled{p, p.thread(thread.ID, thread.Name)}
		}
		l.cover(set.rows[0].time, set.rows[len(set.rows)-1].time)
		l.samples = append(l.samples, *set)
		if periods := set.periods(); len(periods) > 1 {
			l.say(notice.Assumed("samples-unweighted", "Perfetto counts all %s samples alike, though their periods range from %v to %v. Select one query, or use the pprof command, which weighs them.",
				typ, periods[0], periods[len(periods)-1]))
		}
	}
	if len(l.samples) > 1 {
		l.say(notice.Assumed("samples-two-kinds", "The file has CPU and Real samples. Perfetto before v53 adds them up in a flame graph: pass --type CPU or --type Real for one kind."))
	}
}

// periods returns the known periods, shortest first.
func (s *sampleSet) periods() []time.Duration {
	known := map[time.Duration]bool{}
	for q := range s.queries {
		if s.typ == chtrace.CPU {
			known[q.CPUPeriod] = true
		} else {
			known[q.RealPeriod] = true
		}
	}
	delete(known, 0)
	return slices.Sorted(maps.Keys(known))
}

// compareStacks orders stacks without regard to the order of the rows.
func compareStacks(a, b *chtrace.Stack) int {
	if a == b {
		return 0
	}
	return slices.CompareFunc(a.Frames, b.Frames, func(a, b *chtrace.Frame) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), slices.CompareFunc(a.Lines, b.Lines, func(a, b chtrace.Line) int {
			return cmp.Or(cmp.Compare(a.Function, b.Function), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
		}))
	})
}
