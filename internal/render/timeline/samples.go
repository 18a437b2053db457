package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/container"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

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

	unsorted container.Pile[sample]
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
	set.unsorted.Add(sample{e.Time, e.Stack, e.Thread})
}

func (l *layout) placeSamples(rows sampleRows) {
	for _, typ := range slices.Sorted(maps.Keys(rows)) {
		set := rows[typ]
		set.rows = set.unsorted.Take()
		slices.SortFunc(set.rows, func(a, b sample) int {
			if a.time != b.time {
				return cmp.Compare(a.time, b.time)
			}
			return cmp.Or(cmp.Compare(a.thread.Replica.Name, b.thread.Replica.Name), cmp.Compare(a.thread.ID, b.thread.ID), frames.CompareStacks(a.stack, b.stack))
		})
		for thread := range set.threads {
			p := l.process(thread.Replica.Name)
			set.threads[thread] = sampled{p, p.thread(thread.ID, thread.Name)}
		}
		l.cover(set.rows[0].time, set.rows[len(set.rows)-1].time)
		l.samples = append(l.samples, *set)
		if periods := set.periods(); len(periods) > 1 {
			l.say(notice.New(notice.SamplesUnweighted, "Perfetto counts all %s samples alike, though their periods range from %v to %v. Select one query, or use the pprof command, which weighs them.",
				typ, periods[0], periods[len(periods)-1]))
		}
	}
	if len(l.samples) > 1 {
		l.say(notice.New(notice.SamplesTwoKinds, "The file has CPU and Real samples. Perfetto before v53 adds them up in a flame graph: pass "+option.Type+" CPU or "+option.Type+" Real for one kind."))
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
