package calls

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// maxStall is the most that a stalled thread is taken to put between a
// row's timestamp and the reading of the clock for its duration.
const maxStall = int64(time.Second)

// pair gives each Exit to its Entry, and adds a call for each Exit that has none.
//
// The server keeps a stack of Entries for each function, and writes an Exit as a copy of the Entry
// that it pops. So among rows with the same probe and frames, the last Entry takes the first Exit.
func pair(calls []Call, exits []exit, positions []position, counts *noticeCounts) []Call {
	// Sites are in order of group, but the rows of one group's sites must be in one order of time.
	slices.SortFunc(calls, func(a, b Call) int {
		if x, y := positions[a.Site].group, positions[b.Site].group; x != y {
			return cmp.Compare(x, y)
		}
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(a.Context, b.Context), cmp.Compare(a.Site, b.Site))
	})
	slices.SortFunc(exits, func(a, b exit) int {
		if x, y := positions[a.site].group, positions[b.site].group; x != y {
			return cmp.Compare(x, y)
		}
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Or(cmp.Compare(a.duration, b.duration), cmp.Compare(a.context, b.context), cmp.Compare(a.site, b.site))
	})

	p := pairer{positions: positions, counts: counts}
	p.pairGroups(calls, exits)
	if len(p.noEntry) > 0 {
		correctStarts(p.noEntry, calls, exits, positions)
	}
	return append(calls, p.noEntry...)
}

// leading counts the elements at the front of s that satisfy ok.
func leading[T any](s []T, ok func(*T) bool) int {
	n := 0
	for n < len(s) && ok(&s[n]) {
		n++
	}
	return n
}

// nearest returns as many elements from the front of s as a search may look at.
func nearest[T any](s []T) []T { return s[:min(len(s), searchLimit)] }

// start estimates when the call began. It is never before the epoch.
func (x *exit) start() int64 { return x.time - min(max(x.duration, 0), x.time) }

func distance(a, b int64) int64 { return max(a-b, b-a) }

// A pairer matches the Entries and Exits of one thread.
type pairer struct {
	positions []position
	counts    *noticeCounts
	open      []*Call // Entries of the current group that await an Exit, oldest first
	noEntry   []Call  // the calls of Exits without an Entry
	lookahead lookahead
}

// A lookahead remembers the result of [pairer.nextSurplusExit], which is the same for all timestamps before until.
type lookahead struct {
	until   int64
	surplus *exit // may be nil
}

// pairGroups pairs rows that are sorted by [position.group], and then by time.
func (p *pairer) pairGroups(calls []Call, exits []exit) {
	for len(exits) > 0 {
		group := p.positions[exits[0].site].group
		withoutExits := leading(calls, func(c *Call) bool { return p.positions[c.Site].group < group })
		calls = calls[withoutExits:]
		entered := leading(calls, func(c *Call) bool { return p.positions[c.Site].group == group })
		left := leading(exits, func(x *exit) bool { return p.positions[x.site].group == group })
		p.pairGroup(calls[:entered], exits[:left])
		calls = calls[entered:]
		exits = exits[left:]
	}
}

// pairGroup pairs rows with the same probe and frames, which are in order of time.
func (p *pairer) pairGroup(calls []Call, exits []exit) {
	p.open = p.open[:0]
	p.lookahead = lookahead{}
	for len(exits) > 0 {
		now := exits[0].time
		for len(calls) > 0 && calls[0].Start < now {
			p.open = append(p.open, &calls[0])
			calls = calls[1:]
		}
		entered, left := countAt(calls, exits, now)
		// Exits are in order of duration, so the first ones end the calls that began now.
		brief := left - p.countOlder(calls, exits, entered, left)
		for i := brief; i < left; i++ {
			p.closeOlder(&exits[i])
		}
		for i := range brief {
			calls[i].close(&exits[i])
		}
		calls = calls[brief:]
		exits = exits[left:]
	}
}

// countAt counts the leading Entries and Exits that have a timestamp.
func countAt(calls []Call, exits []exit, timestamp int64) (entered, left int) {
	entered = leading(calls, func(c *Call) bool { return c.Start == timestamp })
	left = leading(exits, func(x *exit) bool { return x.time == timestamp })
	return entered, left
}

// countOlder returns how many of the Exits at the first timestamp end calls that
// began before it. That timestamp has entered Entries and left Exits.
func (p *pairer) countOlder(calls []Call, exits []exit, entered, left int) int {
	now := exits[0].time
	older := max(left-entered, 0)
	// Calls with one complete stack cannot nest, so only one of them can have been open.
	cannotNest := p.positions[exits[0].site].complete()
	if older == left || cannotNest && older > 0 {
		return older
	}
	if len(p.open) == 0 {
		return older
	}
	began := p.open[len(p.open)-1].Start
	if cannotNest && entered == left {
		// A later Exit that needs an Entry is better evidence than a
		// duration, unless its own duration points at the open call.
		if x := p.nextSurplusExit(calls, exits); x != nil {
			beganNow := distance(x.start(), now) < distance(x.start(), began)
			if beganNow || now-began <= slack {
				return 1
			}
		}
	}

	limit := min(left, len(p.open))
	if cannotNest {
		limit = 1
	}
	for ; older < limit; older++ {
		// This Exit would be the shortest of the older ones, and so end the last open call.
		x := &exits[left-older-1]
		fitsEither := x.duration < tick && now-began <= tick
		if fitsEither || x.duration < 0 {
			p.counts.addGuess(&p.positions[x.site])
		}
		if x.duration >= 0 && distance(x.start(), now) <= distance(x.start(), began) {
			break
		}
	}
	return older
}

// nextSurplusExit looks past the timestamps that have as many Entries as Exits. If the
// next one has more Exits than Entries, it returns the longest of those, and otherwise nil.
func (p *pairer) nextSurplusExit(calls []Call, exits []exit) *exit {
	if exits[0].time < p.lookahead.until {
		return p.lookahead.surplus
	}
	for len(exits) > 0 {
		now := exits[0].time
		p.lookahead = lookahead{until: now}
		entered, left := countAt(calls, exits, now)
		entryComesFirst := len(calls) > 0 && calls[0].Start < now
		if entryComesFirst || entered > left {
			break
		}
		if left > entered {
			p.lookahead.surplus = &exits[left-1]
			break
		}
		calls = calls[entered:]
		exits = exits[left:]
	}
	return p.lookahead.surplus
}

// closeOlder gives x to an Entry from before its timestamp, or else makes it a call without one.
func (p *pairer) closeOlder(x *exit) {
	i := p.findOpen(x)
	if i < 0 {
		p.noEntry = append(p.noEntry, Call{
			Start:    x.start(),
			End:      x.time,
			Duration: x.duration,
			Site:     x.site,
			Context:  x.context,
			Kind:     NoEntry,
		})
		return
	}
	p.open[i].close(x)
	p.open = p.open[:i]
}

// findOpen returns the index of the open Entry that x belongs to, or -1.
// That is the last one, unless x's duration shows that rows were lost.
func (p *pairer) findOpen(x *exit) int {
	last := len(p.open) - 1
	if last < 0 || x.duration < 0 {
		return last
	}
	start := x.start()
	gap := distance(p.open[last].Start, start)
	if gap <= slack {
		return last
	}
	own := &p.positions[x.site]
	near := sort.Search(last, func(i int) bool { return p.open[i].Start > start+slack }) - 1
	if near >= 0 && p.open[near].Start >= start-slack && !own.complete() {
		return near
	}
	sameRun := p.positions[p.open[last].Site].Stack.Run == own.Stack.Run
	if gap > maxStall || !sameRun && gap > x.duration {
		return -1
	}
	return last
}

// correctStarts corrects the estimated starts of calls without an Entry, so that each begins
// after the nearby rows that cannot be inside it, and before the rest. It sorts all three lists.
func correctStarts(noEntry, calls []Call, exits []exit, positions []position) {
	slices.SortFunc(calls, func(a, b Call) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Site, b.Site))
	})
	slices.SortFunc(exits, func(a, b exit) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.site, b.site))
	})
	slices.SortStableFunc(noEntry, func(a, b Call) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Duration, b.Duration))
	})
	for i := range noEntry {
		c := &noEntry[i]
		correctStart(c, calls, exits, positions)
		if i == 0 {
			continue
		}
		// The one that ended just before may be inside it.
		inner := &noEntry[i-1]
		mayContain := positions[c.Site].mayContain(&positions[inner.Site]) && c.Duration >= inner.Duration
		if mayContain && c.Start < inner.End {
			c.Start = min(c.Start, inner.Start)
		}
	}
}

// correctStart fits the start of one call without an Entry among the rows near it.
func correctStart(c *Call, calls []Call, exits []exit, positions []position) {
	own := &positions[c.Site]
	from := c.Start - slack
	to := min(c.Start+slack, c.End)
	nearCalls := nearest(calls[sort.Search(len(calls), func(i int) bool { return calls[i].Start >= from }):])
	nearCalls = nearCalls[:leading(nearCalls, func(other *Call) bool { return other.Start <= to })]
	nearExits := nearest(exits[sort.Search(len(exits), func(i int) bool { return exits[i].time >= from }):])

	var earliest int64
	for _, x := range nearExits {
		if x.time <= to && x.time < c.End && !own.mayContain(&positions[x.site]) {
			earliest = x.time
		}
	}
	for _, other := range nearCalls {
		if other.Start < c.End && (other.End > c.End || !own.mayContain(&positions[other.Site])) {
			earliest = max(earliest, other.Start)
		}
	}
	c.Start = max(c.Start-c.Start%tick, earliest)
	if !own.complete() {
		return
	}
	for _, other := range nearCalls {
		if other.Start >= earliest && other.End <= c.End && own.mayContain(&positions[other.Site]) {
			c.Start = min(c.Start, other.Start)
		}
	}
}
