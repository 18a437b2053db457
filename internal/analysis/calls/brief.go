package calls

// This file places brief calls, which start and end in the same microsecond.

// A parentCandidate is a call that may be the parent of the current timestamp's brief calls.
type parentCandidate struct {
	call *Call // nil for the candidate at index 0
	// room is what its brief children leave of its duration; negative if that is unknown.
	room int64
	// Its brief children are a linked list of indexes in nester.candidates. 0 is none.
	firstChild, lastChild, nextSibling int32
}

// A candidateRing lists the candidates that have the same callers. They take brief children in turn.
type candidateRing struct {
	members []int32 // indexes in nester.candidates
	turn    int
}

// placeWithBrief places the lasting and the brief calls of one timestamp,
// all of which are inside the given number of enclosing open calls.
//
// Candidates are numbered in this order: the innermost enclosing call (or the thread
// itself), the open calls inside it, the lasting calls, and the brief calls themselves.
func (n *nester) placeWithBrief(enclosing int) {
	n.candidates = append(n.candidates[:0], parentCandidate{})
	n.byCallers = nil
	for level := enclosing; level < len(n.open); level++ {
		n.addCandidate(n.at(level))
	}
	firstLasting := len(n.candidates)
	for i := range n.lasting {
		n.addCandidate(&n.lasting[i])
	}
	firstBrief := len(n.candidates)
	for i := range n.brief {
		c := &n.brief[i]
		if n.position(c).complete() {
			n.addChild(n.parentByStack(c), c)
		} else {
			n.addChild(n.parentByDuration(c, firstBrief), c)
		}
	}

	for i := firstLasting - 1; i >= 0; i-- {
		// A call without an Exit stays open until something outside it comes.
		getsLasting := i == 0 && len(n.lasting) > 0
		if getsLasting || n.candidates[i].firstChild != 0 {
			n.closeTo(enclosing + i)
			n.pushChildren(int32(i))
		}
	}
	for i, c := range n.lasting {
		n.push(c)
		n.pushChildren(int32(firstLasting + i))
	}
}

// addChild makes a brief call the last child of a candidate, and a candidate itself.
func (n *nester) addChild(parentIndex int32, c *Call) {
	child := n.addCandidate(c)
	parent := &n.candidates[parentIndex]
	if parent.firstChild == 0 {
		parent.firstChild = child
	} else {
		n.candidates[parent.lastChild].nextSibling = child
	}
	parent.lastChild = child
	if parent.room >= 0 {
		parent.room = max(parent.room-max(c.Duration, 0), 0)
	}
}

// pushChildren places all brief calls under a candidate, which must be the innermost open call.
func (n *nester) pushChildren(parent int32) {
	level := len(n.open)
	for child := n.candidates[parent].firstChild; child != 0; child = n.candidates[child].nextSibling {
		n.push(*n.candidates[child].call)
		n.pushChildren(child)
		n.closeTo(level)
	}
}

// addCandidate returns the index of a new candidate for a call.
func (n *nester) addCandidate(c *Call) int32 {
	index := int32(len(n.candidates))
	n.candidates = append(n.candidates, parentCandidate{call: c, room: c.Duration})
	p := n.position(c)
	if !p.complete() || c.Kind == Instant {
		return index
	}
	callers := p.path[len(p.path)-1]
	ring := n.byCallers[callers]
	if ring == nil {
		if n.byCallers == nil {
			n.byCallers = map[uint32]*candidateRing{}
		}
		ring = &candidateRing{}
		n.byCallers[callers] = ring
	}
	ring.members = append(ring.members, index)
	return index
}

// parentByStack returns the deepest candidate that may contain c, preferring one with room for it.
func (n *nester) parentByStack(c *Call) int32 {
	path := n.position(c).path
	for depth := len(path) - 2; depth >= 0; depth-- {
		if ring := n.byCallers[path[depth]]; ring != nil {
			if parent, found := n.takeTurn(ring, c); found {
				return parent
			}
		}
	}
	return 0
}

// takeTurn returns the next member of a ring that may contain c and has
// room for it. If none has room, it returns the next that may contain c.
func (n *nester) takeTurn(ring *candidateRing, c *Call) (parent int32, found bool) {
	var best, possible, withRoom int
	for offset := range min(len(ring.members), searchLimit) {
		i := (ring.turn + offset) % len(ring.members)
		candidate := &n.candidates[ring.members[i]]
		if !n.mayContain(candidate.call, c) {
			continue
		}
		hasRoom := candidate.room < 0 || candidate.room >= c.Duration
		if possible == 0 || hasRoom && withRoom == 0 {
			best = i
		}
		possible++
		if hasRoom {
			withRoom++
		}
	}
	if possible == 0 {
		return 0, false
	}
	if possible > 1 && withRoom != 1 && c.Kind != Instant {
		n.counts.addGuess(n.position(c))
	}
	ring.turn = best + 1
	return ring.members[best], true
}

// parentByDuration returns the likeliest parent of a call whose stack says nothing.
// Such calls come last, longest first. firstBrief is the index of the first candidate that is brief.
func (n *nester) parentByDuration(c *Call, firstBrief int) int32 {
	hasChoice := firstBrief > 1 || len(n.brief) > 1
	if hasChoice && c.Kind != Instant {
		n.counts.addGuess(n.position(c))
	}
	// Two calls that would not fit into a tick side by side must nest.
	if last := len(n.candidates) - 1; last >= firstBrief && last-firstBrief < searchLimit {
		room := n.candidates[last].room
		if c.Duration > 0 && room >= c.Duration && room+c.Duration > tick {
			return int32(last)
		}
	}
	// Otherwise take the call that began last, since only its start is known to be this close.
	if len(n.lasting) > 0 {
		return int32(firstBrief - 1)
	}
	return 0
}
