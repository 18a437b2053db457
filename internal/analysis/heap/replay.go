package heap

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

// An Origin is what some rows have in common.
type Origin struct {
	// Run is the process whose addresses they hold. Rows without one are passed over.
	Run  *chtrace.Run
	Rate Rate
	// Foreign marks frees from outside the selection. They count only between the two times, unless Until is 0.
	Foreign      bool
	Since, Until int64
	// Rank orders allocations that agree in time, address and size.
	Rank int
}

// A Moment says when to look at the heap. The zero value is the end of each run's rows.
type Moment struct {
	Peak bool
	Time time.Time
}

// A Heap is the state of the sampled allocations at a moment.
type Heap struct {
	// Time is the moment, or zero for the end.
	Time time.Time
	// Allocated and InUse are indexed by origin.
	Allocated, InUse []Amount

	// Rows counts the selection's rows up to the moment, and Unmatched the allocations in use.
	Rows, Unmatched int64
	// Reused counts the unmatched allocations that a later one of the same address and size proves to be gone.
	Reused int64
	// Orphans counts the selection's frees that had no allocation, and ForeignFrees the others' frees that had one.
	Orphans, ForeignFrees int64
}

// Heap replays the rows up to a moment. The peak is the first instant after which the most bytes were in use.
func (l *Ledger) Heap(ctx context.Context, origins []Origin, at Moment) (*Heap, error) {
	until := int64(math.MaxInt64)
	if !at.Time.IsZero() {
		until = int64(at.Time.Sub(time.Unix(0, 0))) // saturates, unlike UnixNano
	}
	r, err := l.replay(ctx, origins, until, at != Moment{})
	if err == nil && at.Peak && r.peak > 0 {
		at.Time = time.Unix(0, r.peakTime)
		r, err = l.replay(ctx, origins, r.peakTime, true)
	}
	if err != nil {
		return nil, err
	}
	r.Time = at.Time
	for _, holders := range r.live {
		r.Unmatched += int64(len(holders))
		r.Reused += int64(len(holders) - 1)
	}
	return new(r.Heap), nil
}

// A block is what a free must share with its allocation.
type block struct {
	run  *chtrace.Run
	ptr  uint64
	size int64
}

type replay struct {
	Heap
	origins []Origin
	live    map[block][]uint32 // the origins of unmatched allocations, latest last
	deaths  []death            // still to come, earliest first

	inUse, peak, peakTime int64
}

func (l *Ledger) replay(ctx context.Context, origins []Origin, until int64, mortal bool) (*replay, error) {
	r := &replay{origins: origins, live: map[block][]uint32{}}
	r.Allocated, r.InUse = make([]Amount, len(origins)), make([]Amount, len(origins))
	if mortal {
		r.deaths = deaths(origins)
	}
	var tie []Row
	err := l.each(ctx, func(row Row) bool {
		o := &origins[row.Origin]
		if row.Time > until {
			return false
		} else if o.Run == nil || o.Foreign && o.Until != 0 && (row.Time < o.Since || row.Time > o.Until) {
			return true
		}
		if len(tie) > 0 && compareRows(tie[0], row) != 0 {
			r.apply(tie, row.Time != tie[0].Time)
			tie = tie[:0]
		}
		if tie = append(tie, row); row.Ptr == 0 { // such rows never pair, and may be all there are
			r.apply(tie, true)
			tie = tie[:0]
		}
		return true
	})
	if len(tie) > 0 {
		r.apply(tie, true)
	}
	r.bury(until)
	return r, err
}

// apply takes rows that agree in time, address and size, whose true order is
// lost. An address is handed out only while it is free, so frees go first to
// earlier allocations, and then to those of this instant.
func (r *replay) apply(tie []Row, endsInstant bool) {
	now := tie[0].Time
	r.bury(now)
	slices.SortFunc(tie, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(r.origins[a.Origin].Rank, r.origins[b.Origin].Rank))
	})
	waiting := tie[:0]
	for _, row := range tie {
		if !r.origins[row.Origin].Foreign {
			r.Rows++
		}
		if row.Size > 0 {
			r.allocate(row)
		} else if row.Size < 0 && !r.free(row) {
			waiting = append(waiting, row)
		}
	}
	for _, row := range waiting {
		if !r.free(row) && !r.origins[row.Origin].Foreign {
			r.Orphans++
		}
	}
	if endsInstant && r.inUse > r.peak {
		r.peak, r.peakTime = r.inUse, now
	}
}

func (r *replay) allocate(row Row) {
	o := &r.origins[row.Origin]
	amount := o.Rate.weigh(row.Size)
	r.Allocated[row.Origin].Add(amount)
	r.hold(row.Origin, amount)
	if row.Ptr == 0 {
		r.Unmatched++
		return
	}
	b := block{o.Run, row.Ptr, row.Size}
	r.live[b] = append(r.live[b], row.Origin)
}

func (r *replay) free(row Row) (paired bool) {
	b := block{r.origins[row.Origin].Run, row.Ptr, -row.Size}
	holders := r.live[b]
	if len(holders) == 0 {
		return false
	}
	last := len(holders) - 1
	r.hold(holders[last], r.origins[holders[last]].Rate.weigh(b.size).negated())
	if r.live[b] = holders[:last]; last == 0 {
		delete(r.live, b)
	}
	if r.origins[row.Origin].Foreign {
		r.ForeignFrees++
	}
	return true
}

func (r *replay) hold(origin uint32, amount Amount) {
	r.InUse[origin].Add(amount)
	r.inUse += amount.Bytes
}
