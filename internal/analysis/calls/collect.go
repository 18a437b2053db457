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
	counts   noticeCounts
}

type threadRows struct {
	entries container.Pile[entry] // instants too
	exits   container.Pile[exit]
}

// An entry is an Entry row or an instant, with its site and context by number.
type entry struct {
	time          int64
	site, context uint32
}

// An exit is an Exit row.
type exit struct {
	entry
	duration int64 // -1 if the row has none
}

// Add takes an event that was read with [chtrace.EachRow], in any order.
// It ignores events of other types than Instrumentation.
func (c *Collector) Add(e *chtrace.Event) {
	if e.Type != chtrace.Instrumentation {
		return
	}
	if e.Time <= 0 || e.Probe == nil || e.Probe.Handler == "" {
		c.counts.unusableRows++
		return
	}
	if e.Time%int64(time.Second) == 0 {
		c.counts.wholeSecondRows++
	}
	c.counts.rows++
	rows := c.threads[e.Thread]
	if rows == nil {
		if c.threads == nil {
			c.threads = map[*chtrace.Thread]*threadRows{}
		}
		rows = &threadRows{}
		c.threads[e.Thread] = rows
	}
	row := entry{
		time:    e.Time,
		site:    c.sites.number(Site{e.Probe, e.Stack}),
		context: c.contexts.number(Context{e.Query, e.CPU}),
	}
	if e.Exit && recordsCalls(e.Probe) {
		rows.exits.Add(exit{row, e.Duration})
	} else {
		rows.entries.Add(row)
	}
}

// recordsCalls reports whether a probe writes Entry and Exit rows. The others write instants.
func recordsCalls(p *chtrace.Probe) bool { return p.Handler == "profile" }

// Finish returns the calls and empties the collector. Call it after the
// source's read has returned, when frames and runs are final.
func (c *Collector) Finish() *Forest {
	f := &Forest{}
	var indexes renumbering
	f.Sites, indexes.sites = c.sites.sorted(compareSites)
	f.Contexts, indexes.contexts = c.contexts.sorted(compareContexts)
	for thread := range c.threads {
		f.Threads = append(f.Threads, Thread{Thread: thread})
	}
	slices.SortFunc(f.Threads, func(a, b Thread) int {
		return cmp.Or(cmp.Compare(a.Replica.Name, b.Replica.Name), cmp.Compare(a.ID, b.ID))
	})

	positions := locate(f.Sites)
	nester := nester{positions: positions, contexts: f.Contexts, counts: &c.counts}
	var exits []exit // reused from thread to thread
	for i := range f.Threads {
		t := &f.Threads[i]
		rows := c.threads[t.Thread]
		delete(c.threads, t.Thread)

		t.Calls = rows.takeEntries(f.Sites, indexes)
		exits = rows.takeExits(exits, indexes)
		t.Calls = pair(t.Calls, exits, positions, &c.counts)
		nester.nest(t.Calls)
		c.counts.addThread(t.Calls, positions)
	}
	f.Notices = c.counts.notices()
	*c = Collector{}
	return f
}

func compareContexts(a, b Context) int {
	return cmp.Or(
		cmp.Compare(a.Query.ID, b.Query.ID),
		cmp.Compare(a.CPU, b.CPU),
		cmp.Compare(a.Query.Replica.Name, b.Query.Replica.Name),
	)
}

// A renumbering gives the index in the forest for each number that a row holds.
type renumbering struct{ sites, contexts []uint32 }

// takeEntries turns the Entry rows into calls without an Exit, and the other handlers' rows into instants.
func (r *threadRows) takeEntries(sites []Site, indexes renumbering) []Call {
	// The spare room is for Exits that turn out to have no Entry.
	spare := min(r.exits.Len()/8, searchLimit)
	calls := make([]Call, 0, max(r.entries.Len(), r.exits.Len())+spare)
	for e := range r.entries.Drain() {
		call := Call{
			Start:    e.time,
			End:      e.time,
			Duration: -1,
			Site:     indexes.sites[e.site],
			Context:  indexes.contexts[e.context],
			Kind:     NoExit,
		}
		if !recordsCalls(sites[call.Site].Probe) {
			call.Kind = Instant
		}
		calls = append(calls, call)
	}
	return calls
}

// takeExits returns the Exit rows, in the buffer if they fit.
func (r *threadRows) takeExits(buffer []exit, indexes renumbering) []exit {
	exits := buffer[:0]
	if cap(exits) < r.exits.Len() {
		exits = make([]exit, 0, r.exits.Len())
	}
	for x := range r.exits.Drain() {
		x.site = indexes.sites[x.site]
		x.context = indexes.contexts[x.context]
		exits = append(exits, x)
	}
	return exits
}

// A numbering numbers distinct values from 0, in order of first appearance.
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
