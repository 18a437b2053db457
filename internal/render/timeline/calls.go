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

func (l *layout) placeCalls() {
	total := 0
	for _, thread := range l.forest.Threads {
		p := l.process(thread.Replica.Name)
		tr := p.thread(thread.ID, thread.Name)
		if tr.calls != nil { // two replicas of one name
			tr = p.pool(poolKey{thread: thread.ID, name: thread.Name}).add()
		}
		tr.calls, total = thread.Calls, total+len(thread.Calls)
		trees := callCursor{list: tr.calls}
		enter := func(c *calls.Call) {
			tr.callDepth = max(tr.callDepth, len(trees.open))
			if c.Kind == calls.Instant {
				l.Instants++
			} else {
				l.Calls++
			}
		}
		for trees.more() {
			l.cover(trees.root().Start, trees.root().End)
			trees.walkTree(enter, func(*calls.Call) {})
		}
	}
	if hidden := total - l.Calls - l.Instants; hidden > 0 {
		l.say(notice.New(notice.CallsTooDeep,
			"The timeline leaves out %s nested deeper than the %d levels that Perfetto shows. Their time stays in their callers.", human.Count(hidden, "call"), maxDepth))
	}
}

// inCall reports whether a moment lies strictly inside one of the track's calls.
func (tr *track) inCall(at int64) bool {
	i, _ := slices.BinarySearchFunc(tr.calls, at, func(c calls.Call, at int64) int { return cmp.Compare(c.Start, at) })
	if i--; i < 0 {
		return false
	}
	for tr.calls[i].Parent >= 0 {
		i = int(tr.calls[i].Parent)
	}
	return at < tr.calls[i].End
}

// A callCursor goes through a thread's calls, one outermost call at a time.
type callCursor struct {
	list []calls.Call
	next int32
	open []int32
}

func (c *callCursor) more() bool { return int(c.next) < len(c.list) }

func (c *callCursor) root() *calls.Call { return &c.list[c.next] }

// walkTree enters and leaves, in order of time, the next tree's calls that are shallow enough to show.
func (c *callCursor) walkTree(enter, leave func(*calls.Call)) {
	closeTo := func(parent int32) {
		for ; len(c.open) > 0 && c.open[len(c.open)-1] > parent; c.open = c.open[:len(c.open)-1] {
			leave(&c.list[c.open[len(c.open)-1]])
		}
	}
	for first := c.next; c.more() && (c.next == first || c.list[c.next].Parent >= 0); c.next++ {
		closeTo(c.list[c.next].Parent)
		if len(c.open) < maxDepth {
			c.open = append(c.open, c.next)
			enter(&c.list[c.next])
		}
	}
	closeTo(-1)
}

// A site is the text that all calls from one place share.
type site struct {
	name, function string
	handler        string   // empty for profile
	stack          []string // leaf first
}

func (t *Timeline) site(i uint32) *site {
	s, from := &t.sites[i], t.forest.Sites[i]
	if s.name != "" {
		return s
	}
	function := t.opts.View.Function(cmp.Or(from.Probe.Function, "[unknown]"))
	s.name, s.function = function.Name, function.Full()
	if from.Probe.Handler != "profile" {
		s.handler = from.Probe.Handler
	}
	if !t.opts.NoStacks && len(from.Stack.Frames) > 0 {
		for _, location := range t.opts.View.Stack(chtrace.Instrumentation, from.Stack) {
			for _, line := range location.Lines {
				s.stack = append(s.stack, line.Function.Name)
			}
		}
	}
	return s
}
