package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/internal/core/request"
)

// place puts a bar on its thread, else under its parent, else on a free lane. Bars must come in order of start.
func (p *process) place(b *bar) {
	key := poolKey{name: "spans"}
	switch {
	case b.Thread != 0:
		thread := p.thread(b.Thread, b.ThreadName)
		if b.request.Origin == request.ClickHouse && b.Role == request.Step && len(thread.spans) == 0 {
			thread.name = cmp.Or(thread.name, b.Name) // the server names a thread's outermost span after the thread
		}
		// A span inside a call would come between it and its callees.
		if top := thread.top(b); (top == nil || top.request == b.request) && !thread.inCall(b.start) && !thread.inCall(b.end) && thread.push(b) {
			return
		}
		key = poolKey{thread: b.Thread, name: thread.name}
	case b.request.Origin != request.ClickHouse:
		key.name = "requests"
	case b.Role == request.Query:
		key.name = "queries"
	}
	if up := b.parent; up != nil && up.process == p && up.track != nil && up.track.lane && up.Thread == b.Thread && up.track.top(b) == up && up.track.push(b) {
		return
	}
	lane := p.pool(key).take(b)
	lane.open = lane.open[:0]
	lane.push(b)
}

// top returns the innermost bar that is still open when b starts, or nil.
func (tr *track) top(b *bar) *bar {
	for n := len(tr.open); n > 0; n-- {
		if top := tr.open[n-1]; top.end > b.start || top.end == b.end && top == b.parent {
			return top
		}
		tr.open = tr.open[:n-1]
	}
	return nil
}

// push adds a bar to the track if it nests there.
func (tr *track) push(b *bar) bool {
	if top := tr.top(b); top != nil && top.end < b.end || len(tr.open)+tr.callDepth >= maxDepth {
		return false
	}
	b.track, b.depth = tr, len(tr.open)
	tr.spans, tr.open = append(tr.spans, b), append(tr.open, b)
	return true
}

// A poolKey names the lanes beside one thread, or those of one kind of span without a thread.
type poolKey struct {
	thread uint64
	name   string
}

func (k poolKey) laneName(n int) string {
	name := k.name
	if k.thread != 0 {
		return fmt.Sprintf("%s %d, lane %d", cmp.Or(name, "thread"), k.thread, n+2)
	} else if n > 0 {
		name += fmt.Sprintf(", lane %d", n+1)
	}
	return name
}

// A pool hands out the first lane that is free.
type pool struct {
	lanes []*track
	free  []int     // rising
	busy  []booking // by rising end
}

type booking struct {
	lane int
	end  int64
}

func (p *process) pool(key poolKey) *pool {
	if p.pools[key] == nil {
		p.pools[key] = &pool{}
	}
	return p.pools[key]
}

// add returns a new lane, which the pool does not hand out by itself.
func (p *pool) add() *track {
	p.lanes = append(p.lanes, &track{lane: true})
	return p.lanes[len(p.lanes)-1]
}

func (p *pool) take(b *bar) *track {
	for ; len(p.busy) > 0 && p.busy[0].end <= b.start; p.busy = p.busy[1:] {
		i, _ := slices.BinarySearch(p.free, p.busy[0].lane)
		p.free = slices.Insert(p.free, i, p.busy[0].lane)
	}
	lane := len(p.lanes)
	if len(p.free) > 0 {
		lane, p.free = p.free[0], p.free[1:]
	} else {
		p.add()
	}
	i, _ := slices.BinarySearchFunc(p.busy, b.end, func(k booking, end int64) int { return cmp.Compare(k.end, end) })
	p.busy = slices.Insert(p.busy, i, booking{lane, b.end})
	return p.lanes[lane]
}
