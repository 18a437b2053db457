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
	"github.com/chtrace/chtrace/internal/core/option"
)

var heapColumns = []Column{{"alloc_objects", human.UnitCount}, {"alloc_space", human.UnitBytes}, {"inuse_objects", human.UnitCount}, {"inuse_space", human.UnitBytes}}

const allocSpace, inuseSpace = 1, 3 // in heapColumns

// IsHeap reports whether rows of a type are single allocations and frees.
func IsHeap(t chtrace.Type) bool { return t == chtrace.MemorySample || t == chtrace.JemallocSample }

// A heapScale weighs sampled allocations, and what was left of them at a moment.
type heapScale struct {
	Options
	ledger  heap.Ledger
	numbers map[holder]uint32
	holders []holder
	origins []heap.Group // by holder
	heap    *heap.Heap

	rows, addressless, timeless, unrated int64
	// unseen says why frees from outside the selection were not read, if they were not.
	unseen  string
	notices []chtrace.Notice
}

// A holder is a sample together with its rate or, for frees from outside the selection, whatever tells them from its own.
type holder struct {
	key
	rate    heap.Rate
	foreign bool
}

func (*heapScale) detail() chtrace.Detail { return chtrace.EachRow }

func (s *heapScale) add(e *chtrace.Event) error {
	rate, known := heap.RateOf(s.Type, e.Query, heap.Rate{Probability: s.SampleProbability, Interval: s.JemallocInterval})
	s.rows++
	if e.Ptr == 0 {
		s.addressless++
	}
	if e.Time == 0 {
		s.timeless++
	}
	if !known && e.Size > 0 {
		s.unrated++
	}
	return s.ledger.Add(heap.Row{Time: e.Time, Ptr: e.Ptr, Size: e.Size, Group: s.number(holder{key: keyOf(e, s.Labels), rate: rate})})
}

func (s *heapScale) number(h holder) uint32 {
	n, ok := s.numbers[h]
	if !ok {
		n = uint32(len(s.holders))
		s.numbers[h], s.holders = n, append(s.holders, h)
	}
	return n
}

// pair replays the rows. The function gives the run of a foreign holder, or nil if its frees do not count.
func (s *heapScale) pair(ctx context.Context, trace *chtrace.Trace, runOf func(key) *chtrace.Run, since, until time.Time) (err error) {
	at := *cmp.Or(s.At, &heap.Moment{})
	if at != (heap.Moment{}) && s.timeless > 0 {
		return errors.New(option.At + " needs the time of each row, which the input lacks. Export timestamp_ns too")
	}
	s.origins = make([]heap.Group, len(s.holders))
	var own []int
	for i, h := range s.holders {
		if !h.foreign {
			s.origins[i], own = heap.Group{Run: h.stack.Run, Rate: h.rate}, append(own, i)
		} else if s.origins[i] = (heap.Group{Run: runOf(h.key), Foreign: true}); !until.IsZero() {
			s.origins[i].Since, s.origins[i].Until = since.UnixNano(), until.UnixNano()
		}
	}
	slices.SortFunc(own, func(i, j int) int {
		a, b := s.holders[i], s.holders[j]
		return cmp.Or(compareKeys(a.key, b.key), cmp.Compare(a.rate.Probability, b.rate.Probability))
	})
	for rank, i := range own {
		s.origins[i].Rank = rank - len(own) // before the foreign ones
	}
	if s.heap, err = s.ledger.Heap(ctx, s.origins, at); err == nil && s.heap.Rows == 0 {
		return fmt.Errorf(option.At+" is before the selection's first %s row, of %s. Pass a later time", s.Type, instant(trace.Start))
	}
	return err
}

func (s *heapScale) finish(p *Profile) (sums, error) {
	amounts := map[key][2]heap.Amount{}
	var allocated, inUse int64
	for i, h := range s.holders {
		if s.heap.Allocated[i].Bytes > 0 {
			sum := amounts[h.key]
			sum[0].Add(s.heap.Allocated[i])
			sum[1].Add(s.heap.InUse[i])
			amounts[h.key] = sum
			allocated, inUse = allocated+s.heap.Allocated[i].Bytes, inUse+s.heap.InUse[i].Bytes
		}
	}
	if len(amounts) == 0 {
		return nil, fmt.Errorf("the selection's %s rows are all frees. Select the earlier time, or the query, in which the memory was allocated", s.Type)
	}
	weights := sums{}
	for k, sum := range amounts {
		weights.add(k, sum[0].Objects(), sum[0].Bytes, sum[1].Objects(), sum[1].Bytes)
	}

	// A finished query has freed nearly all, so what is in use is drawn only for a moment that was asked for.
	p.Columns, p.Drawn, p.Rows = heapColumns, allocSpace, s.heap.Rows
	if s.At != nil {
		p.Drawn = inuseSpace
	}
	p.Default = p.Drawn
	if err := p.draw(s.Weight); err != nil {
		return nil, err
	}
	if p.Title = "sampled, allocated by " + s.moment(); p.Drawn > allocSpace {
		p.Title = "sampled, in use at " + s.moment()
		if s.addressless == s.rows {
			return nil, errors.New("the rows have no ptr, so frees cannot be paired and what was in use is unknown. Export that column, or leave out " + option.At + " and " + option.Weight)
		} else if inUse == 0 {
			p.Notices = append(p.Notices, notice.New(notice.AllFreed, "Nothing that was sampled is in use at %s. Pass "+option.At+" peak, or "+option.Weight+" alloc_space.", s.moment()))
		}
	}
	p.Notices = append(p.Notices, s.doubts(allocated, inUse)...)
	return weights, nil
}

func (s *heapScale) moment() string {
	switch {
	case s.heap.Time.IsZero():
		return "the end"
	case s.At.Peak:
		return "the peak of " + instant(s.heap.Time)
	}
	return instant(s.heap.Time)
}

func instant(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999999999 UTC") }

func (s *heapScale) doubts(allocated, inUse int64) []chtrace.Notice {
	notices, h := s.notices, s.heap
	say := func(when bool, code notice.Code, format string, args ...any) {
		if when {
			notices = append(notices, notice.New(code, format, args...))
		}
	}
	say(true, notice.SampledHeap, "Estimated from the selection's sampled allocations, as of %s: %s allocated, %s freed, %s outstanding.",
		s.moment(), human.Quantity(allocated, human.UnitBytes), human.Quantity(allocated-inUse, human.UnitBytes), human.Quantity(inUse, human.UnitBytes))
	gaps := heap.Gaps{Orphans: h.Orphans, Addressless: s.addressless}
	if s.Type == chtrace.MemorySample {
		gaps.Unscaled = s.unrated
	}
	notices = append(notices, gaps.Notices()...)
	say(s.unrated > 0 && s.Type == chtrace.JemallocSample, notice.AssumedInterval, "jemalloc's sampling interval is unknown for %s, so the default, %s, was assumed. "+
		"Pass "+option.JemallocInterval+" to correct the amounts.", human.Count(s.unrated, "allocation"), human.Quantity(heap.DefaultJemallocInterval, human.UnitBytes))
	say(h.Unmatched > 0 && h.Time.IsZero(), notice.UnmatchedAllocations, "%s unmatched: the memory may be in use, or its free may be unrecorded or later than the rows that were read.",
		human.Count(h.Unmatched, "sampled allocation"))
	say(h.Reused > 0, notice.FreesMissing, "Counted as in use, though the address was handed out again: %s. Frees went unrecorded, so the amount in use is too high.",
		human.Count(h.Reused, "allocation"))
	say(h.ForeignFrees > 0, notice.FreedElsewhere, "Freed outside the selected queries or threads, and paired all the same: %s.", human.Count(h.ForeignFrees, "allocation"))
	say(h.Unmatched > 0 && s.unseen != "", notice.FreesUnseen, "Frees under other query ids or threads could not be seen, so the amount in use may be too high: %s.", s.unseen)

	runs, restarted := map[*chtrace.Replica]*chtrace.Run{}, false
	for _, o := range s.origins {
		if o.Run != nil {
			restarted = restarted || cmp.Or(runs[o.Run.Replica], o.Run) != o.Run
			runs[o.Run.Replica] = o.Run
		}
	}
	say(restarted, notice.HeapRestarted, "A server restarted within the selection, and pairing stops there. "+
		"The end adds up what each run left unmatched; the peak or a time counts only the run of that moment.")
	say(len(runs) > 1 && s.At != nil && s.At.Peak, notice.JointPeak, "This is the peak of %d replicas together. Pass "+option.Replica+" for one server's own.", len(runs))
	return notices
}
