package timeline

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/heap"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A heapProfile is one replica's sampled allocations of one type, at their peak and at their end.
type heapProfile struct {
	typ     chtrace.Type
	process *process
	stacks  []*chtrace.Stack // by origin
	order   []int            // of the origins, whatever that of the rows
	dumps   []heapDump
}

type heapDump struct {
	time int64
	*heap.Heap
}

// heapRows pairs each replica's allocations apart, so that each has its own peak.
type heapRows struct {
	probability float64
	ledgers     map[heapKey]*heapLedger
	unrated     map[chtrace.Type]int64
	addressless int64
}

type heapKey struct {
	typ     chtrace.Type
	replica *chtrace.Replica
}

type heapLedger struct {
	heap.Ledger
	numbers     map[allocator]uint32
	first, last int64
}

type allocator struct {
	stack *chtrace.Stack
	rate  heap.Rate
}

func (r *heapRows) add(e *chtrace.Event) error {
	if r.ledgers == nil {
		r.ledgers, r.unrated = map[heapKey]*heapLedger{}, map[chtrace.Type]int64{}
	}
	key := heapKey{e.Type, e.Thread.Replica}
	l := r.ledgers[key]
	if l == nil {
		l = &heapLedger{numbers: map[allocator]uint32{}, first: e.Time}
		r.ledgers[key] = l
	}
	l.first, l.last = min(l.first, e.Time), max(l.last, e.Time)
	rate, known := heap.RateOf(e.Type, e.Query, heap.Rate{Probability: r.probability})
	if !known && e.Size > 0 {
		r.unrated[e.Type]++
	}
	if e.Ptr == 0 {
		r.addressless++
	}
	origin, found := l.numbers[allocator{e.Stack, rate}]
	if !found {
		origin = uint32(len(l.numbers))
		l.numbers[allocator{e.Stack, rate}] = origin
	}
	return l.Add(heap.Row{Time: e.Time, Ptr: e.Ptr, Size: e.Size, Group: origin})
}

func (r *heapRows) close() {
	for _, l := range r.ledgers {
		l.Close()
	}
}

func (l *layout) placeHeaps(ctx context.Context, rows *heapRows) error {
	var unmatched, orphans int64
	for _, key := range slices.SortedFunc(maps.Keys(rows.ledgers), func(a, b heapKey) int {
		return cmp.Or(cmp.Compare(a.typ, b.typ), cmp.Compare(a.replica.Name, b.replica.Name))
	}) {
		ledger := rows.ledgers[key]
		h := heapProfile{typ: key.typ, stacks: make([]*chtrace.Stack, len(ledger.numbers))}
		origins := make([]heap.Group, len(h.stacks))
		for rank, a := range slices.SortedFunc(maps.Keys(ledger.numbers), func(a, b allocator) int {
			return cmp.Or(frames.CompareStacks(a.stack, b.stack), cmp.Compare(a.rate.Probability, b.rate.Probability), cmp.Compare(a.rate.Interval, b.rate.Interval))
		}) {
			i := ledger.numbers[a]
			origins[i], h.stacks[i], h.order = heap.Group{Run: a.stack.Run, Rate: a.rate, Rank: rank}, a.stack, append(h.order, int(i))
		}
		end, err := ledger.Heap(ctx, origins, heap.Moment{})
		if err != nil {
			return err
		}
		unmatched, orphans = unmatched+end.Unmatched, orphans+end.Orphans
		if !slices.ContainsFunc(end.Allocated, func(a heap.Amount) bool { return a.Bytes > 0 }) {
			continue
		}
		peak, err := ledger.Heap(ctx, origins, heap.Moment{Peak: true})
		if err != nil {
			return err
		}
		if at := peak.Time.UnixNano(); !peak.Time.IsZero() && at < ledger.last {
			h.dumps = append(h.dumps, heapDump{at, peak})
		}
		h.process, h.dumps = l.process(key.replica.Name), append(h.dumps, heapDump{ledger.last, end})
		l.cover(ledger.first, ledger.last)
		l.heaps = append(l.heaps, h)
	}

	l.Notices = append(l.Notices, heap.Gaps{Unscaled: rows.unrated[chtrace.MemorySample], Orphans: orphans, Addressless: rows.addressless}.Notices()...)
	if n := rows.unrated[chtrace.JemallocSample]; n > 0 {
		l.say(notice.New(notice.AssumedInterval, "jemalloc's sampling interval is unknown for %s, so its default was assumed.", human.Count(n, "allocation")))
	}
	if unmatched > 0 {
		l.say(notice.New(notice.UnmatchedAllocations, "%s unmatched, and shown as unreleased. A timeline reads no frees from outside its selection; "+
			"the flamegraph command does, with "+option.At+".", human.Count(unmatched, "sampled allocation")))
	}
	return nil
}
