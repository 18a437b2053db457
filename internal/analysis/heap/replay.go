package heap

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

// A Group describes rows whose amounts are added up together, such as those of one stack.
type Group struct {
	// Run is the process whose addresses the rows hold. If it is nil, the rows are ignored.
	Run  *chtrace.Run
	Rate Rate
	// Foreign marks frees from outside the selection, which are read only to pair them with its allocations.
	Foreign bool
	// Since and Until bound the times of the foreign frees that count. An Until of 0 lets all count.
	Since, Until int64
	// Rank orders allocations that agree in time, address and size.
	Rank int
}

// ignores reports whether the group's rows of an instant are left out.
func (g *Group) ignores(instant int64) bool {
	if g.Run == nil {
		return true
	}
	return g.Foreign && g.Until != 0 && (instant < g.Since || instant > g.Until)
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
	// Allocated and InUse are indexed by group.
	Allocated, InUse []Amount

	// Rows counts the selection's rows up to the moment.
	Rows int64
	// Unmatched counts the allocations that are in use.
	Unmatched int64
	// Reused counts the unmatched allocations that a later one of the same address and size proves to be gone.
	Reused int64
	// Orphans counts the selection's frees that had no allocation.
	Orphans int64
	// ForeignFrees counts the frees from outside the selection that had one.
	ForeignFrees int64
}

// Heap replays the rows up to a moment. The peak is the first instant after which the most bytes were in use.
// At the peak or at a time, a server process that has been restarted holds nothing. The end adds up all runs.
func (l *Ledger) Heap(ctx context.Context, groups []Group, at Moment) (*Heap, error) {
	until := int64(math.MaxInt64)
	if !at.Time.IsZero() {
		until = int64(at.Time.Sub(time.Unix(0, 0))) // saturates, unlike UnixNano
	}
	var ends []runEnd
	if at != (Moment{}) {
		ends = runEnds(groups)
	}
	r, err := l.replay(ctx, groups, ends, until)
	if err == nil && at.Peak && r.peak > 0 {
		// The first pass found when the peak was. The second stops there.
		at.Time = time.Unix(0, r.peakTime)
		r, err = l.replay(ctx, groups, ends, r.peakTime)
	}
	if err != nil {
		return nil, err
	}
	r.Time = at.Time
	for _, allocations := range r.live {
		r.Unmatched += int64(len(allocations))
		r.Reused += int64(len(allocations) - 1)
	}
	return new(r.Heap), nil // a copy, which does not keep the live allocations in memory
}

// A block is what a free must share with its allocation.
type block struct {
	run  *chtrace.Run
	ptr  uint64
	size int64
}

// A replay is the state of one pass over the sorted rows.
type replay struct {
	Heap
	groups []Group
	live   map[block][]uint32 // the group of each unmatched allocation, latest last
	ends   []runEnd           // those still to come, earliest first

	inUse    int64 // bytes, over all groups
	peak     int64
	peakTime int64
}

func (l *Ledger) replay(ctx context.Context, groups []Group, ends []runEnd, until int64) (*replay, error) {
	r := &replay{groups: groups, live: map[block][]uint32{}, ends: ends}
	r.Allocated = make([]Amount, len(groups))
	r.InUse = make([]Amount, len(groups))

	var tie []Row // rows that agree in time, address and size
	err := l.each(ctx, func(row Row) bool {
		if row.Time > until {
			return false
		}
		if groups[row.Group].ignores(row.Time) {
			return true
		}
		if len(tie) > 0 && compareRows(tie[0], row) != 0 {
			r.apply(tie, row.Time != tie[0].Time)
			tie = tie[:0]
		}
		tie = append(tie, row)
		if row.Ptr == 0 { // such rows never pair, and may be all there are
			r.apply(tie, true)
			tie = tie[:0]
		}
		return true
	})
	if len(tie) > 0 {
		r.apply(tie, true)
	}
	r.releaseEndedRuns(until)
	return r, err
}

// apply takes rows that agree in time, address and size, whose true order is
// lost. An address is handed out only while it is free, so frees go first to
// earlier allocations, and then to those of this instant.
func (r *replay) apply(tie []Row, endsInstant bool) {
	now := tie[0].Time
	r.releaseEndedRuns(now)
	slices.SortFunc(tie, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(r.groups[a.Group].Rank, r.groups[b.Group].Rank))
	})
	unpaired := tie[:0]
	for _, row := range tie {
		if !r.groups[row.Group].Foreign {
			r.Rows++
		}
		if row.Size > 0 {
			r.allocate(row)
		} else if row.Size < 0 && !r.free(row) {
			unpaired = append(unpaired, row)
		}
	}
	for _, row := range unpaired {
		paired := r.free(row)
		if !paired && !r.groups[row.Group].Foreign {
			r.Orphans++
		}
	}
	if endsInstant && r.inUse > r.peak {
		r.peak = r.inUse
		r.peakTime = now
	}
}

func (r *replay) allocate(row Row) {
	group := &r.groups[row.Group]
	amount := group.Rate.weigh(row.Size)
	r.Allocated[row.Group].Add(amount)
	r.addInUse(row.Group, amount)
	if row.Ptr == 0 {
		r.Unmatched++
		return
	}
	b := block{group.Run, row.Ptr, row.Size}
	r.live[b] = append(r.live[b], row.Group)
}

// free releases the latest allocation that the row fits, and reports whether there was one.
func (r *replay) free(row Row) (paired bool) {
	b := block{r.groups[row.Group].Run, row.Ptr, -row.Size}
	allocations := r.live[b]
	if len(allocations) == 0 {
		return false
	}
	last := len(allocations) - 1
	owner := allocations[last]
	r.addInUse(owner, r.groups[owner].Rate.weigh(b.size).negated())
	if last == 0 {
		delete(r.live, b)
	} else {
		r.live[b] = allocations[:last]
	}
	if r.groups[row.Group].Foreign {
		r.ForeignFrees++
	}
	return true
}

func (r *replay) addInUse(group uint32, amount Amount) {
	r.InUse[group].Add(amount)
	r.inUse += amount.Bytes
}
