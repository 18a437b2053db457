package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/container"
)

// A Collector gathers Instrumentation rows. The zero value is ready to use.
type Collector struct {
	threads  map[*chtrace.Thread]*threadRows
	sites    numbering[Site]
	contexts numbering[Context]
	doubts   doubts
}

type threadRows struct {
	entries container.Pile[entry] // instants too
	exits   container.Pile[exit]
}

type entry struct {
	time          int64
	site, context uint32
}

type exit struct {
	entry
	duration int64
}

// Add takes an event that was read with [chtrace.EachRow], in any order.
// It ignores events of other types than Instrumentation.
func (c *Collector) Add(e *chtrace.Event) {
	if e.Type != chtrace.Instrumentation {
		return
	}
	if e.Time <= 0 || e.Probe == nil || e.Probe.Handler == "" {
		c.doubts.unusable++
		return
	}
	if e.Time%int64(time.Second) == 0 {
		c.doubts.wholeSeconds++
	}
	c.doubts.rows++
	rows := c.threads[e.Thread]
	if rows == nil {
		if c.threads == nil {
			c.threads = map[*chtrace.Thread]*threadRows{}
		}
		rows = &threadRows{}
		c.threads[e.Thread] = rows
	}
	row := entry{e.Time, c.sites.number(Site{e.Probe, e.Stack}), c.contexts.number(Context{e.Query, e.CPU})}
	if e.Exit && profiles(e.Probe) {
		rows.exits.Add(exit{row, e.Duration})
	} else {
		rows.entries.Add(row)
	}
}

func profiles(p *chtrace.Probe) bool { return p.Handler == "profile" }

// Finish returns the calls and empties the collector. Call it after the
// source's Read has returned, when frames and runs are settled.
func (c *Collector) Finish() *Forest {
	f := &Forest{}
	var siteRank, contextRank []uint32
	f.Sites, siteRank = c.sites.sorted(compareSites)
	f.Contexts, contextRank = c.contexts.sorted(func(a, b Context) int {
		return cmp.Or(cmp.Compare(a.Query.ID, b.Query.ID), cmp.Compare(a.CPU, b.CPU), cmp.Compare(a.Query.Replica.Name, b.Query.Replica.Name))
	})
	for thread := range c.threads {
		f.Threads = append(f.Threads, Thread{Thread: thread})
	}
	slices.SortFunc(f.Threads, func(a, b Thread) int {
		return cmp.Or(cmp.Compare(a.Replica.Name, b.Replica.Name), cmp.Compare(a.ID, b.ID))
	})

	places := locate(f.Sites)
	nester := nester{places: places, contexts: f.Contexts, doubts: &c.doubts}
	var exits []exit
	for i := range f.Threads {
		t := &f.Threads[i]
		rows := c.threads[t.Thread]
		delete(c.threads, t.Thread)

		// The spare room is for Exits that turn out to have no Entry.
		t.Calls = make([]Call, 0, max(rows.entries.Len(), rows.exits.Len())+min(rows.exits.Len()/8, horizon))
		for e := range rows.entries.Drain() {
			call := Call{Start: e.time, End: e.time, Duration: -1, Site: siteRank[e.site], Context: contextRank[e.context], Kind: NoExit}
			if !profiles(f.Sites[call.Site].Probe) {
				call.Kind = Instant
			}
			t.Calls = append(t.Calls, call)
		}
		if exits = exits[:0]; cap(exits) < rows.exits.Len() {
			exits = make([]exit, 0, rows.exits.Len())
		}
		for x := range rows.exits.Drain() {
			x.site, x.context = siteRank[x.site], contextRank[x.context]
			exits = append(exits, x)
		}

		t.Calls = pair(t.Calls, exits, places, &c.doubts)
		nester.nest(t.Calls)
		c.doubts.tally(t.Calls, places)
	}
	f.Notices = c.doubts.notices()
	*c = Collector{}
	return f
}

// A numbering counts distinct values in order of first appearance.
type numbering[T comparable] map[T]uint32

func (n *numbering[T]) number(v T) uint32 {
	i, ok := (*n)[v]
	if !ok {
		if *n == nil {
			*n = numbering[T]{}
		}
		i = uint32(len(*n))
		(*n)[v] = i
	}
	return i
}

// sorted returns the values in order, and the position there of each number.
func (n numbering[T]) sorted(compare func(a, b T) int) (values []T, rank []uint32) {
	for v := range n {
		values = append(values, v)
	}
	slices.SortFunc(values, compare)
	rank = make([]uint32, len(values))
	for i, v := range values {
		rank[n[v]] = uint32(i)
	}
	return values, rank
}
