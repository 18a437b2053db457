package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/chtrace/chtrace/internal/analysis/calls"
)

// A process shows a replica, a service on a host, or a Triton file.
type process struct {
	id       int
	name     string
	tracks   []*track
	counters []counter

	threads map[uint64]*track
	pools   map[poolKey]*pool
}

// A track shows a thread, or is a lane for spans that have no room on one.
type track struct {
	id   uint64 // once laid out: nonzero, within 31 bits, and unique in its process
	name string
	lane bool

	calls     []calls.Call
	callDepth int
	spans     []*bar // parents first
	open      []*bar // while spans are placed, those that later ones may lie in
}

// A layout fills a timeline's processes.
type layout struct {
	*Timeline
	byName map[string]*process
	timed  bool // whether origin and end are set
}

func (l *layout) process(name string) *process {
	name = cmp.Or(name, "clickhouse") // Perfetto counts an empty name as an error
	if l.byName[name] == nil {
		l.byName[name] = &process{name: name, threads: map[uint64]*track{}, pools: map[poolKey]*pool{}}
	}
	return l.byName[name]
}

func (p *process) thread(id uint64, name string) *track {
	if p.threads[id] == nil {
		p.threads[id] = &track{id: id}
	}
	tr := p.threads[id]
	tr.name = cmp.Or(tr.name, name)
	return tr
}

// cover widens the timeline to hold a stretch of time.
func (l *layout) cover(start, end int64) {
	if !l.timed {
		l.origin, l.end, l.timed = start, end, true
	}
	l.origin, l.end = min(l.origin, start), max(l.end, end)
}

// finish orders, names and numbers the processes and their tracks.
func (l *layout) finish() {
	for i, name := range slices.Sorted(maps.Keys(l.byName)) {
		p := l.byName[name]
		p.id, l.processes = i+1, append(l.processes, p)
		for _, tr := range p.threads {
			tr.name = cmp.Or(tr.name, fmt.Sprint("thread ", tr.id))
		}
		keys := slices.SortedFunc(maps.Keys(p.pools), func(a, b poolKey) int { return cmp.Or(cmp.Compare(a.thread, b.thread), cmp.Compare(a.name, b.name)) })
		for _, key := range keys {
			for n, lane := range p.pools[key].lanes {
				lane.name = key.laneName(n)
				p.tracks = append(p.tracks, lane)
			}
		}
		for _, id := range slices.Sorted(maps.Keys(p.threads)) {
			p.tracks = append(p.tracks, p.threads[id])
		}
		p.renumber()
	}
}

// renumber gives lanes the lowest free ids, which viewers show first, and
// replaces the thread ids that Perfetto would merge with others.
func (p *process) renumber() {
	low, high := uint64(0), uint64(math.MaxInt32)+1
	for _, tr := range p.tracks {
		if tr.lane {
			for low++; p.threads[low] != nil; low++ {
			}
			tr.id = low
		} else if tr.id == 0 || tr.id > math.MaxInt32 {
			for high--; p.threads[high] != nil; high-- {
			}
			tr.id = high
		}
	}
}

// A visitor takes a track's slices in order of time.
type visitor interface {
	enterSpan(*bar)
	leaveSpan(*bar)
	enterCall(*calls.Call)
	leaveCall(*calls.Call)
}

// walk visits a track's spans, and each tree of calls inside the spans that hold it.
func (tr *track) walk(v visitor) {
	trees := callCursor{list: tr.calls}
	var open []*bar
	closeTo := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			b := open[len(open)-1]
			for trees.more() && trees.root().End <= b.end {
				trees.walkTree(v.enterCall, v.leaveCall)
			}
			v.leaveSpan(b)
		}
	}
	for _, b := range tr.spans {
		closeTo(b.depth)
		for trees.more() && trees.root().Start < b.start {
			trees.walkTree(v.enterCall, v.leaveCall)
		}
		v.enterSpan(b)
		open = append(open, b)
	}
	closeTo(0)
	for trees.more() {
		trees.walkTree(v.enterCall, v.leaveCall)
	}
}
