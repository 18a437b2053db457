package timeline

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// maxDepth is how many levels of slices Perfetto keeps. It breaks deeper ones silently.
const maxDepth = 512

// placeCalls puts the XRay calls of each thread on its track.
func (l *layout) placeCalls() {
	total := 0
	for _, thread := range l.forest.Threads {
		p := l.process(thread.Replica.Name)
		tr := p.thread(thread.ID, thread.Name)
		if tr.calls != nil { // another replica has the same name, and a thread with the same id
			tr = p.laneGroup(laneKey{thread: thread.ID, name: thread.Name}).addLane()
		}
		tr.calls = thread.Calls
		l.measureCalls(tr)
		total += len(thread.Calls)
	}
	if hidden := total - l.Calls - l.Instants; hidden > 0 {
		l.addNotice(notice.CallsTooDeep,
			"The timeline leaves out %s nested deeper than the %d levels that Perfetto shows. "+
				"Their time stays in their callers.",
			human.Count(hidden, "call"), maxDepth)
	}
}

// measureCalls counts the calls that a track shows, finds their depth, and extends the timeline to include them.
func (l *layout) measureCalls(tr *track) {
	trees := callCursor{calls: tr.calls}
	enter := func(c *calls.Call) {
		tr.callDepth = max(tr.callDepth, len(trees.open))
		if c.Kind == calls.Instant {
			l.Instants++
		} else {
			l.Calls++
		}
	}
	for trees.more() {
		l.extend(trees.root().Start, trees.root().End)
		trees.walkTree(enter, func(*calls.Call) {})
	}
}

// isInsideCall reports whether a time lies strictly inside one of the track's calls.
func (tr *track) isInsideCall(time int64) bool {
	startedBefore, _ := slices.BinarySearchFunc(tr.calls, time, func(c calls.Call, time int64) int {
		return cmp.Compare(c.Start, time)
	})
	if startedBefore == 0 {
		return false
	}
	// Only the outermost call above the last one to start can still be going on.
	call := &tr.calls[startedBefore-1]
	for call.Parent >= 0 {
		call = &tr.calls[call.Parent]
	}
	return time < call.End
}

// A callCursor goes through a thread's calls one tree at a time. A tree is an outermost call with all its callees.
type callCursor struct {
	calls []calls.Call
	next  int32   // the index of the next call
	open  []int32 // the indexes of the calls that were entered and not yet left
}

// more reports whether there is another tree.
func (c *callCursor) more() bool { return int(c.next) < len(c.calls) }

// root returns the outermost call of the next tree.
func (c *callCursor) root() *calls.Call { return &c.calls[c.next] }

// walkTree enters and leaves the calls of the next tree in order of time. It skips those deeper than maxDepth.
func (c *callCursor) walkTree(enter, leave func(*calls.Call)) {
	for {
		call := &c.calls[c.next]
		c.leaveCallsAfter(call.Parent, leave)
		if len(c.open) < maxDepth {
			c.open = append(c.open, c.next)
			enter(call)
		}
		c.next++
		if !c.more() || c.calls[c.next].Parent < 0 {
			break
		}
	}
	c.leaveCallsAfter(-1, leave)
}

// leaveCallsAfter leaves the open calls that were entered after the one with an index, innermost first.
func (c *callCursor) leaveCallsAfter(index int32, leave func(*calls.Call)) {
	for last := len(c.open) - 1; last >= 0 && c.open[last] > index; last-- {
		leave(&c.calls[c.open[last]])
		c.open = c.open[:last]
	}
}

// A callSite has the texts that all calls of one [calls.Site] share.
type callSite struct {
	name     string   // of the slice
	function string   // the name with its parameters and template arguments
	handler  string   // empty for the usual one, profile
	stack    []string // leaf first
}

// callSite returns the texts of the site with an index in the forest.
func (t *Timeline) callSite(index uint32) *callSite {
	s := &t.callSites[index]
	if s.name != "" {
		return s
	}
	site := t.forest.Sites[index]
	view := t.options.View
	function := view.Function(cmp.Or(site.Probe.Function, "[unknown]"))
	s.name = function.Name
	s.function = function.Full()
	if site.Probe.Handler != "profile" {
		s.handler = site.Probe.Handler
	}
	if !t.options.NoStacks && len(site.Stack.Frames) > 0 {
		for _, location := range view.Stack(chtrace.Instrumentation, site.Stack) {
			for _, line := range location.Lines {
				s.stack = append(s.stack, line.Function.Name)
			}
		}
	}
	return s
}
