package calls

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// maxStall is the most that a stalled thread is taken to put between a stamp
// and the reading of the clock for a duration.
const maxStall = int64(time.Second)

// pair gives each Exit to its Entry, and adds a call for each Exit that has none.
//
// The server pops a stack of Entries for each function and copies the one it
// finds, so within one shape the last Entry takes the first Exit.
func pair(calls []Call, exits []exit, places []place, d *doubts) []Call {
	// Sites are in order of shape, but the sites of one shape must mingle.
	slices.SortFunc(calls, func(a, b Call) int {
		if x, y := places[a.Site].shape, places[b.Site].shape; x != y {
			return cmp.Compare(x, y)
		}
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(a.Context, b.Context), cmp.Compare(a.Site, b.Site))
	})
	slices.SortFunc(exits, func(a, b exit) int {
		if x, y := places[a.site].shape, places[b.site].shape; x != y {
			return cmp.Compare(x, y)
		}
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Or(cmp.Compare(a.duration, b.duration), cmp.Compare(a.context, b.context), cmp.Compare(a.site, b.site))
	})

	p := pairer{places: places, doubts: d}
	for c, x := calls, exits; len(x) > 0; {
		shape := places[x[0].site].shape
		c = c[leading(c, func(c *Call) bool { return places[c.Site].shape < shape }):]
		nc := leading(c, func(c *Call) bool { return places[c.Site].shape == shape })
		nx := leading(x, func(x *exit) bool { return places[x.site].shape == shape })
		p.pairShape(c[:nc], x[:nx])
		c, x = c[nc:], x[nx:]
	}
	if len(p.strays) > 0 {
		placeStrays(p.strays, calls, exits, places)
	}
	return append(calls, p.strays...)
}

// leading counts the elements at the front of s that satisfy ok.
func leading[T any](s []T, ok func(*T) bool) int {
	n := 0
	for n < len(s) && ok(&s[n]) {
		n++
	}
	return n
}

// start estimates when the call began. It is never before the epoch.
func (x *exit) start() int64 { return x.time - min(max(x.duration, 0), x.time) }

func distance(a, b int64) int64 { return max(a-b, b-a) }

type pairer struct {
	places []place
	doubts *doubts
	open   []*Call // Entries of the current shape that await an Exit, oldest first
	strays []Call  // Exits without an Entry
	ahead  outlook
}

// An outlook tells how a series of stamps with as many Entries as Exits ends.
type outlook struct {
	until   int64 // the stamp that ends the series
	surplus *exit // the Exit there that needs an earlier Entry, if any
}

// pairShape pairs the rows of one shape, which are in order of time.
func (p *pairer) pairShape(calls []Call, exits []exit) {
	p.open, p.ahead = p.open[:0], outlook{}
	for len(exits) > 0 {
		now := exits[0].time
		for len(calls) > 0 && calls[0].Start < now {
			p.open = append(p.open, &calls[0])
			calls = calls[1:]
		}
		entered, left := tied(calls, exits, now)
		older := p.countOlder(calls, exits, entered, left)
		// Exits are in order of duration, so the last ones end the older calls.
		for i := left - older; i < left; i++ {
			p.closeOlder(&exits[i])
		}
		for i := range left - older {
			calls[i].close(&exits[i])
		}
		calls, exits = calls[left-older:], exits[left:]
	}
}

// tied counts the leading Entries and Exits that bear a stamp.
func tied(calls []Call, exits []exit, stamp int64) (entered, left int) {
	return leading(calls, func(c *Call) bool { return c.Start == stamp }), leading(exits, func(x *exit) bool { return x.time == stamp })
}

// countOlder returns how many of the tied Exits end calls that began before their stamp.
func (p *pairer) countOlder(calls []Call, exits []exit, entered, left int) int {
	now, older := exits[0].time, max(left-entered, 0)
	whole := p.places[exits[0].site].whole()
	if older == left || whole && older > 0 {
		return older
	}
	if whole && entered == left && len(p.open) > 0 {
		// Equal stacks cannot nest, so a later Exit that needs an Entry settles it
		// better than a duration can, unless that Exit points at the open call.
		began := p.open[len(p.open)-1].Start
		if x := p.surplus(calls, exits); x != nil && (now-began <= slack || distance(x.start(), now) < distance(x.start(), began)) {
			return 1
		}
	}
	for older < left && older < len(p.open) && !(whole && older > 0) {
		// This Exit would be the shortest of the older ones, and so end the last open call.
		x, began := &exits[left-older-1], p.open[len(p.open)-1].Start
		if x.duration < tick && now-began <= tick || x.duration < 0 {
			p.doubts.guessed(&p.places[x.site])
		}
		if x.duration >= 0 && distance(x.start(), now) <= distance(x.start(), began) {
			break
		}
		older++
	}
	return older
}

// surplus looks past the stamps that have as many Entries as Exits, and returns
// the Exit after them that has no Entry at its own stamp, if that comes next.
func (p *pairer) surplus(calls []Call, exits []exit) *exit {
	if exits[0].time < p.ahead.until {
		return p.ahead.surplus
	}
	for len(exits) > 0 {
		p.ahead = outlook{until: exits[0].time}
		entered, left := tied(calls, exits, exits[0].time)
		if len(calls) > 0 && calls[0].Start < exits[0].time || entered > left {
			break
		}
		if left > entered {
			p.ahead.surplus = &exits[left-1]
			break
		}
		calls, exits = calls[entered:], exits[left:]
	}
	return p.ahead.surplus
}

// closeOlder gives x to the last open Entry, unless its duration shows that rows were lost.
func (p *pairer) closeOlder(x *exit) {
	i, start := len(p.open)-1, x.start()
	if i >= 0 && x.duration >= 0 && distance(p.open[i].Start, start) > slack {
		near := sort.Search(i, func(j int) bool { return p.open[j].Start > start+slack }) - 1
		sameRun := p.places[p.open[i].Site].Stack.Run == p.places[x.site].Stack.Run
		switch gap := distance(p.open[i].Start, start); {
		case near >= 0 && p.open[near].Start >= start-slack && !p.places[x.site].whole():
			i = near
		case gap > maxStall, !sameRun && gap > x.duration:
			i = -1
		}
	}
	if i < 0 {
		p.strays = append(p.strays, Call{Start: start, End: x.time, Duration: x.duration, Site: x.site, Context: x.context, Kind: NoEntry})
		return
	}
	p.open[i].close(x)
	p.open = p.open[:i]
}

func (c *Call) close(x *exit) { c.End, c.Duration, c.Kind = x.time, x.duration, Paired }

// placeStrays corrects the estimated starts of calls without an Entry, so that
// each begins after the nearby rows that cannot be inside it, and before the rest.
func placeStrays(strays, calls []Call, exits []exit, places []place) {
	slices.SortFunc(calls, func(a, b Call) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Site, b.Site)) })
	slices.SortFunc(exits, func(a, b exit) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.site, b.site)) })
	slices.SortStableFunc(strays, func(a, b Call) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Duration, b.Duration)) })
	for i := range strays {
		s := &strays[i]
		own := &places[s.Site]
		from, to := s.Start-slack, min(s.Start+slack, s.End)
		nearCalls := calls[sort.Search(len(calls), func(i int) bool { return calls[i].Start >= from }):]
		nearCalls = nearCalls[:leading(nearCalls[:min(len(nearCalls), horizon)], func(c *Call) bool { return c.Start <= to })]
		nearExits := exits[sort.Search(len(exits), func(i int) bool { return exits[i].time >= from }):]

		var earliest int64
		for _, x := range nearExits[:min(len(nearExits), horizon)] {
			if x.time <= to && x.time < s.End && !own.holds(&places[x.site]) {
				earliest = x.time
			}
		}
		for _, c := range nearCalls {
			if other := &places[c.Site]; c.Start < s.End && !own.holds(other) || c.End > s.End && c.Start < s.End {
				earliest = max(earliest, c.Start)
			}
		}
		s.Start = max(s.Start-s.Start%tick, earliest)
		for _, c := range nearCalls {
			if own.whole() && c.Start >= earliest && c.End <= s.End && own.holds(&places[c.Site]) {
				s.Start = min(s.Start, c.Start)
			}
		}
		if i > 0 {
			if inner := &strays[i-1]; s.Start < inner.End && own.holds(&places[inner.Site]) && s.Duration >= inner.Duration {
				s.Start = min(s.Start, inner.Start)
			}
		}
	}
}
