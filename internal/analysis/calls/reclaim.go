package calls

// When a recursive function catches an exception from its own inner call, the
// server writes the outer call's Exit as a copy of the inner Entry. The inner
// call then seems to outlast rows that cannot be inside it, and the outer one
// seems never to end. This file hands such Exits back.

// reclaimBefore corrects the open calls that seem to go on although c, which
// starts now, cannot be inside them.
func (n *nester) reclaimBefore(c *Call) {
	if c.Kind == NoEntry {
		return // its start is only an estimate
	}
	for level := len(n.open) - 1; level >= max(len(n.open)-horizon, 0); level-- {
		p := n.at(level)
		if n.place(p).holds(n.place(c)) {
			return
		}
		if p.Kind == Paired && p.End > c.Start {
			n.reclaim(level, func(p *Call) bool { return n.place(p).holds(n.place(c)) })
		}
	}
}

// reclaim moves the Exits of the open calls of one function, that of the given
// level, outwards to those that are alive. It does nothing if they are too few.
func (n *nester) reclaim(level int, alive func(*Call) bool) (moved bool) {
	probe := n.place(n.at(level)).Probe
	var ended []Call // innermost first, as are the levels
	var levels, heirs []int
	for l := level; l >= max(level-horizon, 0); l-- {
		c := n.at(l)
		if n.place(c).Probe != probe || c.Kind == NoEntry {
			continue
		}
		levels = append(levels, l)
		if c.Kind == Paired {
			ended = append(ended, *c)
		}
		if len(heirs) < len(ended) && alive(c) && ended[len(heirs)].End <= n.limitAbove(l) {
			heirs = append(heirs, l)
		}
		if len(heirs) == len(ended) {
			break
		}
	}
	if len(heirs) < len(ended) {
		return false
	}
	for _, l := range levels {
		c := n.at(l)
		c.End, c.Duration, c.Kind = c.Start, -1, NoExit
	}
	for i, from := range ended {
		c := n.at(heirs[i])
		c.End, c.Kind = from.End, Paired
		if from.Duration >= 0 {
			c.Duration = from.Duration + from.Start - c.Start
		}
	}
	n.doubts.reclaimed++
	if n.tiedAtStart(n.open[level].index) {
		// It was placed among its ties on the strength of an end that was not its own.
		n.doubts.guessed(n.place(n.at(level)))
	}
	n.setLimits(levels[len(levels)-1])
	return true
}

// tiedAtStart reports whether a neighbour of a placed call begins or ends at its start.
func (n *nester) tiedAtStart(index int32) bool {
	c := &n.calls[index]
	if int(index)+1 < len(n.calls) && n.calls[index+1].Start == c.Start {
		return true
	}
	for i := index - 1; i >= 0 && i >= c.Parent; i = n.calls[i].Parent {
		if n.calls[i].Start == c.Start || n.calls[i].End == c.Start {
			return true
		}
	}
	return false
}
