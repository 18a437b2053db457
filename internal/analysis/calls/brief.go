package calls

// A host is a call that brief calls of the current stamp may lie in.
type host struct {
	call *Call // nil for the thread itself
	// room is what is left of the call's duration; negative if that is unknown.
	room int64
	// first and last are its brief children, linked by next. 0 is none.
	first, last, next int32
}

// A hostRing lists the hosts that have the same callers. They take turns.
type hostRing struct {
	members []int32
	turn    int
}

// placeWithBrief places the chain and the brief calls of one stamp.
//
// Hosts are numbered in this order: the innermost call that holds everything,
// the open calls inside it, the chain, and the brief calls themselves.
func (n *nester) placeWithBrief(floor int) {
	n.hosts, n.hostsAt = append(n.hosts[:0], host{}), nil
	for level := floor; level < len(n.open); level++ {
		n.addHost(n.at(level))
	}
	firstChain := len(n.hosts)
	for i := range n.chain {
		n.addHost(&n.chain[i])
	}
	firstBrief := len(n.hosts)
	for i := range n.brief {
		c := &n.brief[i]
		var parent int32
		if n.place(c).whole() {
			parent = n.hostByStack(c)
		} else {
			parent = n.hostByDuration(c, firstBrief)
		}
		child := n.addHost(c)
		h := &n.hosts[parent]
		if h.first == 0 {
			h.first = child
		} else {
			n.hosts[h.last].next = child
		}
		h.last = child
		if h.room >= 0 {
			h.room = max(h.room-max(c.Duration, 0), 0)
		}
	}

	for h := firstChain - 1; h >= 0; h-- {
		// A call without an Exit stays open until something outside it comes.
		if n.hosts[h].first != 0 || h == 0 && len(n.chain) > 0 {
			n.closeTo(floor + h)
			n.pushChildren(int32(h))
		}
	}
	for i, c := range n.chain {
		n.push(c)
		n.pushChildren(int32(firstChain + i))
	}
}

func (n *nester) pushChildren(h int32) {
	level := len(n.open)
	for child := n.hosts[h].first; child != 0; child = n.hosts[child].next {
		n.push(*n.hosts[child].call)
		n.pushChildren(child)
		n.closeTo(level)
	}
}

func (n *nester) addHost(c *Call) int32 {
	h := int32(len(n.hosts))
	n.hosts = append(n.hosts, host{call: c, room: c.Duration})
	if p := n.place(c); p.whole() && c.Kind != Instant {
		callers := p.path[len(p.path)-1]
		if n.hostsAt[callers] == nil {
			if n.hostsAt == nil {
				n.hostsAt = map[uint32]*hostRing{}
			}
			n.hostsAt[callers] = &hostRing{}
		}
		n.hostsAt[callers].members = append(n.hostsAt[callers].members, h)
	}
	return h
}

// hostByStack returns the deepest host that holds c, preferring one with room for it.
func (n *nester) hostByStack(c *Call) int32 {
	path := n.place(c).path
	for depth := len(path) - 2; depth >= 0; depth-- {
		ring := n.hostsAt[path[depth]]
		if ring == nil {
			continue
		}
		best, holding, fitting := 0, 0, 0
		for i := range min(len(ring.members), horizon) {
			i = (ring.turn + i) % len(ring.members)
			h := &n.hosts[ring.members[i]]
			if !n.holds(h.call, c) {
				continue
			}
			fits := h.room < 0 || h.room >= c.Duration
			if holding == 0 || fits && fitting == 0 {
				best = i
			}
			holding++
			if fits {
				fitting++
			}
		}
		if holding == 0 {
			continue
		}
		if holding > 1 && fitting != 1 && c.Kind != Instant {
			n.doubts.guessed(n.place(c))
		}
		ring.turn = best + 1
		return ring.members[best]
	}
	return 0
}

// hostByDuration returns the likeliest host of a call whose stack says nothing.
// Such calls come last, longest first.
func (n *nester) hostByDuration(c *Call, firstBrief int) int32 {
	if (firstBrief > 1 || len(n.brief) > 1) && c.Kind != Instant {
		n.doubts.guessed(n.place(c))
	}
	// Two calls that would not fit into a tick side by side must nest.
	if last := len(n.hosts) - 1; last >= firstBrief && last-firstBrief < horizon {
		if h := &n.hosts[last]; c.Duration > 0 && h.room >= c.Duration && h.room+c.Duration > tick {
			return int32(last)
		}
	}
	// Otherwise take the call that began last, since only its start is known to be this close.
	if len(n.chain) > 0 {
		return int32(firstBrief - 1)
	}
	return 0
}
