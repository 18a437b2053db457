package calls

import (
	"cmp"
	"math"
	"slices"
)

// A nester sweeps over a thread's calls, one start stamp at a time.
//
// At a stamp, some open calls end, a chain of lasting calls begins, and any
// number of brief calls begin and end. Time orders the first two. Brief calls
// may belong to either, or to each other: see brief.go.
type nester struct {
	places   []place
	contexts []Context
	doubts   *doubts

	calls  []Call
	placed int    // calls[:placed] are in their final order
	open   []open // outermost first

	chain, brief []Call
	hosts        []host
	hostsAt      map[uint32]*hostRing
}

type open struct {
	index int32
	// limit is the call's end or, without an Exit, the limit of its parent.
	limit int64
	// reached is the last stamp known to be inside the call.
	reached int64
}

// nest puts calls in order of entry and sets their parents.
func (n *nester) nest(calls []Call) {
	slices.SortFunc(calls, func(a, b Call) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(n.place(&a).depth(), n.place(&b).depth()), cmp.Compare(b.Duration, a.Duration), cmp.Compare(b.End, a.End),
			cmp.Compare(a.Site, b.Site), cmp.Compare(a.Context, b.Context), cmp.Compare(a.Kind, b.Kind))
	})
	n.calls, n.placed = calls, 0
	for n.placed < len(calls) {
		rest := calls[n.placed:]
		count := leading(rest, func(c *Call) bool { return c.Start == rest[0].Start })
		next := rest[count:min(count+horizon, len(rest))]
		n.step(rest[:count], next[:leading(next, func(c *Call) bool { return c.Start == next[0].Start })])
	}
	n.closeTo(0)
}

func (n *nester) place(c *Call) *place { return &n.places[c.Site] }

func (n *nester) at(level int) *Call { return &n.calls[n.open[level].index] }

// holds reports whether anything but time forbids c to be inside p.
func (n *nester) holds(p, c *Call) bool {
	outer, inner := n.place(p), n.place(c)
	if p.Kind == NoExit {
		// Nothing else would end it when the thread takes up another query, or the server restarts.
		a, b := n.contexts[p.Context].Query.ID, n.contexts[c.Context].Query.ID
		if a != b && a != "" && b != "" {
			return false
		}
		if a, b := outer.Stack.Run, inner.Stack.Run; a != b && a.End.Before(b.Start) {
			return false
		}
	}
	return outer.holds(inner)
}

// step places the calls that start at one stamp, given shallowest first.
// next holds the first calls of the following stamp.
func (n *nester) step(tied, next []Call) {
	now := tied[0].Start
	for len(n.open) > 0 && n.open[len(n.open)-1].limit < now {
		n.closeTo(len(n.open) - 1)
	}
	n.reclaimBefore(&tied[0])
	n.divide(tied, next)

	// The first `floor` open calls hold everything that starts now.
	floor := len(n.open)
	for ; floor > 0; floor-- {
		p := n.at(floor - 1)
		if n.open[floor-1].limit == now {
			continue
		}
		if p.Kind != NoExit || len(n.chain) > 0 && n.holds(p, &n.chain[0]) || len(n.chain) == 0 && n.holds(p, &tied[0]) && !n.place(p).whole() {
			break
		}
	}
	for i := range n.chain {
		// With neither an end nor a stack, nothing orders a call among its ties.
		if c := &n.chain[i]; c.Kind == NoExit && !n.place(c).whole() && (len(tied) > 1 || floor < len(n.open)) {
			n.doubts.guessed(n.place(c))
		}
	}
	if len(n.brief) > 0 {
		n.placeWithBrief(floor)
		return
	}
	n.closeTo(floor)
	for _, c := range n.chain {
		n.push(c)
	}
}

// divide sorts tied calls into the chain, outermost first, and the brief ones, shallowest first.
func (n *nester) divide(tied, next []Call) {
	n.chain, n.brief = n.chain[:0], n.brief[:0]
	for _, c := range tied {
		if c.End > c.Start {
			n.chain = append(n.chain, c)
		}
	}
	// Where the stacks give the order they outrank the ends, which may be misplaced: see reclaim.go.
	for i := 1; i < len(n.chain); i++ {
		if c := &n.chain[i]; !n.place(c).whole() || !n.holds(&n.chain[i-1], c) {
			slices.SortStableFunc(n.chain, func(a, b Call) int { return cmp.Compare(b.End, a.End) })
			break
		}
	}
	for _, c := range tied {
		if c.End == c.Start && (c.Kind != NoExit || !n.joinChain(c, next)) {
			n.brief = append(n.brief, c)
		}
	}
}

// joinChain adds a call without an Exit to the chain, if it holds something that lasts or comes later.
func (n *nester) joinChain(c Call, next []Call) bool {
	i := len(n.chain)
	if n.place(&c).whole() {
		if i > horizon {
			return false
		}
		i = leading(n.chain, func(l *Call) bool { return !n.holds(&c, l) })
	}
	if i == len(n.chain) && !n.needed(&c, next) || i > 0 && !n.holds(&n.chain[i-1], &c) {
		return false
	}
	n.chain = slices.Insert(n.chain, i, c)
	return true
}

// needed reports whether one of the next calls is inside c rather than inside another of them.
func (n *nester) needed(c *Call, next []Call) bool {
	for i := range next {
		if !n.holds(c, &next[i]) {
			continue
		}
		rival := func(r Call) bool { return n.place(&r).depth() <= n.place(c).depth() && n.holds(&r, &next[i]) }
		if !slices.ContainsFunc(next[:i], rival) {
			return true
		}
		n.doubts.guessed(n.place(&next[i]))
		break
	}
	return false
}

// push makes c the next call, inside the innermost open one.
func (n *nester) push(c Call) {
	level := len(n.open)
	c.Parent = -1
	if level > 0 {
		c.Parent = n.open[level-1].index
		p := n.at(level - 1)
		if p.Kind == NoExit && !n.place(&c).whole() || p.Start == c.Start && c.Kind != Instant && !n.holds(p, &c) {
			n.doubts.guessed(n.place(&c))
		}
	}
	n.calls[n.placed] = c
	n.open = append(n.open, open{index: int32(n.placed), reached: c.Start})
	n.placed++
	n.setLimits(level)
}

func (n *nester) limitAbove(level int) int64 {
	if level == 0 {
		return math.MaxInt64
	}
	return n.open[level-1].limit
}

// setLimits fits the open calls from a level inwards into their parents.
func (n *nester) setLimits(level int) {
	for ; level < len(n.open); level++ {
		c, limit := n.at(level), n.limitAbove(level)
		if c.End > limit {
			if c.Kind == Paired && n.reclaim(level, func(p *Call) bool { return p != c }) {
				return
			}
			c.End = limit
			n.doubts.crossed++
		}
		if c.Kind != NoExit {
			limit = c.End
		}
		n.open[level].limit = limit
	}
}

// closeTo leaves the outermost `level` calls open.
func (n *nester) closeTo(level int) {
	for len(n.open) > level {
		last := len(n.open) - 1
		c := n.at(last)
		if c.Kind == NoExit {
			c.End = n.open[last].reached
		}
		if last > 0 {
			n.open[last-1].reached = c.End
		}
		n.open = n.open[:last]
	}
}
