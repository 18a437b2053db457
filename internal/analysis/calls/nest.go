package calls

import (
	"cmp"
	"math"
	"slices"
)

// A nester finds the parents of a thread's calls, one start timestamp at a time.
//
// Three things may happen at one timestamp. Some open calls end. Some lasting calls
// begin, each inside the one before. And any number of brief calls both begin and
// end. Time orders the first two. A brief call may be inside either, or inside
// another brief call: see brief.go.
type nester struct {
	positions []position
	contexts  []Context
	counts    *noticeCounts

	calls  []Call
	placed int        // calls[:placed] are in their final order
	open   []openCall // outermost first; an index in it is called a level

	// These describe the current timestamp.
	lasting    []Call // outermost first
	brief      []Call // shallowest first
	candidates []parentCandidate
	byCallers  map[uint32]*candidateRing // by the last element of [position.path]
}

// An openCall is a placed call that later ones may still be inside.
type openCall struct {
	index int32 // in nester.calls
	// limit is the call's end or, without an Exit, the limit of its parent.
	limit int64
	// reached is the last timestamp known to be inside the call.
	reached int64
}

// nest puts calls in order of entry and sets their parents.
func (n *nester) nest(calls []Call) {
	slices.SortFunc(calls, func(a, b Call) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(
			cmp.Compare(n.position(&a).depth(), n.position(&b).depth()),
			cmp.Compare(b.Duration, a.Duration),
			cmp.Compare(b.End, a.End),
			cmp.Compare(a.Site, b.Site),
			cmp.Compare(a.Context, b.Context),
			cmp.Compare(a.Kind, b.Kind),
		)
	})
	n.calls = calls
	n.placed = 0
	for n.placed < len(calls) {
		tied := withFirstStart(calls[n.placed:])
		next := withFirstStart(nearest(calls[n.placed+len(tied):]))
		n.step(tied, next)
	}
	n.closeTo(0)
}

// withFirstStart returns the leading calls that start together.
func withFirstStart(calls []Call) []Call {
	return calls[:leading(calls, func(c *Call) bool { return c.Start == calls[0].Start })]
}

func (n *nester) position(c *Call) *position { return &n.positions[c.Site] }

// at returns the open call of a level.
func (n *nester) at(level int) *Call { return &n.calls[n.open[level].index] }

// mayContain reports whether all evidence other than their times allows inner to be inside outer.
func (n *nester) mayContain(outer, inner *Call) bool {
	if outer.Kind == NoExit {
		// Nothing else would end it when the thread takes up another query, or the server restarts.
		outerID := n.contexts[outer.Context].Query.ID
		innerID := n.contexts[inner.Context].Query.ID
		if outerID != innerID && outerID != "" && innerID != "" {
			return false
		}
		outerRun := n.position(outer).Stack.Run
		innerRun := n.position(inner).Stack.Run
		if outerRun != innerRun && outerRun.End.Before(innerRun.Start) {
			return false
		}
	}
	return n.position(outer).mayContain(n.position(inner))
}

// step places the calls that start at one timestamp, given shallowest first.
// next holds the first calls of the following timestamp.
func (n *nester) step(tied, next []Call) {
	now := tied[0].Start
	for len(n.open) > 0 && n.open[len(n.open)-1].limit < now {
		n.closeTo(len(n.open) - 1)
	}
	n.moveExitsBefore(&tied[0])
	n.divide(tied, next)

	enclosing := n.countEnclosing(&tied[0])
	if len(tied) > 1 || enclosing < len(n.open) {
		for i := range n.lasting {
			// With neither an end nor a stack, nothing orders a call among the others of its timestamp.
			if c := &n.lasting[i]; c.Kind == NoExit && !n.position(c).complete() {
				n.counts.addGuess(n.position(c))
			}
		}
	}
	if len(n.brief) > 0 {
		n.placeWithBrief(enclosing)
		return
	}
	n.closeTo(enclosing)
	for _, c := range n.lasting {
		n.push(c)
	}
}

// countEnclosing returns how many open calls, from the outermost on,
// contain every call of the current timestamp. Of those, first is the shallowest.
func (n *nester) countEnclosing(first *Call) int {
	for level := len(n.open) - 1; level >= 0; level-- {
		if n.open[level].limit == first.Start {
			continue // it ends now
		}
		outer := n.at(level)
		var encloses bool
		switch {
		case outer.Kind != NoExit:
			encloses = true
		case len(n.lasting) > 0:
			encloses = n.mayContain(outer, &n.lasting[0])
		default: // with a complete stack, it is judged for each brief call apart
			encloses = n.mayContain(outer, first) && !n.position(outer).complete()
		}
		if encloses {
			return level + 1
		}
	}
	return 0
}

// divide sorts the calls of one timestamp into the lasting and the brief ones.
func (n *nester) divide(tied, next []Call) {
	n.lasting = n.lasting[:0]
	n.brief = n.brief[:0]
	for _, c := range tied {
		if c.End > c.Start {
			n.lasting = append(n.lasting, c)
		}
	}
	// Where the stacks give the order they outrank the ends, which may be misplaced: see catch.go.
	for i := 1; i < len(n.lasting); i++ {
		c := &n.lasting[i]
		if !n.position(c).complete() || !n.mayContain(&n.lasting[i-1], c) {
			slices.SortStableFunc(n.lasting, func(a, b Call) int { return cmp.Compare(b.End, a.End) })
			break
		}
	}
	for _, c := range tied {
		if c.End != c.Start {
			continue
		}
		lasts := c.Kind == NoExit && n.addToLasting(c, next)
		if !lasts {
			n.brief = append(n.brief, c)
		}
	}
}

// addToLasting adds a call without an Exit to the lasting ones, if it
// contains one of them or one of the next calls. It reports whether it did.
func (n *nester) addToLasting(c Call, next []Call) bool {
	i := len(n.lasting) // where it would go
	if n.position(&c).complete() {
		if i > searchLimit {
			return false
		}
		i = leading(n.lasting, func(other *Call) bool { return !n.mayContain(&c, other) })
	}
	if i == len(n.lasting) && !n.containsNext(&c, next) {
		return false
	}
	if i > 0 && !n.mayContain(&n.lasting[i-1], &c) {
		return false
	}
	n.lasting = slices.Insert(n.lasting, i, c)
	return true
}

// containsNext reports whether one of the next calls is inside c rather than inside another of them.
func (n *nester) containsNext(c *Call, next []Call) bool {
	for i := range next {
		inner := &next[i]
		if !n.mayContain(c, inner) {
			continue
		}
		isRival := func(other Call) bool {
			return n.position(&other).depth() <= n.position(c).depth() && n.mayContain(&other, inner)
		}
		if !slices.ContainsFunc(next[:i], isRival) {
			return true
		}
		n.counts.addGuess(n.position(inner))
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
		if n.isGuess(n.at(level-1), &c) {
			n.counts.addGuess(n.position(&c))
		}
	}
	n.calls[n.placed] = c
	n.open = append(n.open, openCall{index: int32(n.placed), reached: c.Start})
	n.placed++
	n.setLimits(level)
}

// isGuess reports whether neither times nor stacks show that c is inside its parent.
func (n *nester) isGuess(parent, c *Call) bool {
	if parent.Kind == NoExit && !n.position(c).complete() {
		return true
	}
	return parent.Start == c.Start && c.Kind != Instant && !n.mayContain(parent, c)
}

// parentLimit returns the time by which the call of a level must end.
func (n *nester) parentLimit(level int) int64 {
	if level == 0 {
		return math.MaxInt64
	}
	return n.open[level-1].limit
}

// setLimits fits the open calls from a level inwards into their parents.
func (n *nester) setLimits(level int) {
	for ; level < len(n.open); level++ {
		c := n.at(level)
		limit := n.parentLimit(level)
		if c.End > limit {
			if c.Kind == Paired && n.moveExits(level, func(other *Call) bool { return other != c }) {
				return // it has set the limits
			}
			c.End = limit
			n.counts.crossed++
		}
		if c.Kind != NoExit {
			limit = c.End
		}
		n.open[level].limit = limit
	}
}

// closeTo closes the open calls from a level inwards.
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
