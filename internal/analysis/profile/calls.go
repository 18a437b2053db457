package profile

import (
	"errors"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// A callScale weighs instrumented calls by their number, and by their time outside the instrumented calls that they make.
type callScale struct {
	Options
	collector calls.Collector
	rows      int64
}

func (*callScale) detail() chtrace.Detail { return chtrace.EachRow }

func (s *callScale) add(e *chtrace.Event) error {
	s.rows++
	s.collector.Add(e)
	return nil
}

func (s *callScale) finish(p *Profile) (sums, error) {
	forest, weights := s.collector.Finish(), sums{}
	var instants int64
	for _, thread := range forest.Threads {
		self := selfTimes(thread.Calls)
		for i, c := range thread.Calls {
			if c.Kind == calls.Instant {
				instants++
				continue
			}
			site := forest.Sites[c.Site]
			k := keyOf(&chtrace.Event{Stack: site.Stack, Query: forest.Contexts[c.Context].Query, Thread: thread.Thread}, s.Labels)
			k.probe = site.Probe
			weights.add(k, 1, max(self[i], 0)) // durations come from another clock than the stamps that nest calls
		}
	}
	if len(weights) == 0 {
		return nil, errors.New("the Instrumentation rows hold no calls. See them with the timeline command, or record calls with SYSTEM INSTRUMENT ADD 'function' PROFILE")
	}
	p.Columns, p.Drawn, p.Default = []Column{{"calls", human.UnitCount}, {"wall", human.UnitNanoseconds}}, 1, 1
	p.Title, p.Rows = "self time", s.rows-instants
	p.Notices = append(p.Notices, forest.Notices...)
	if instants > 0 {
		p.Notices = append(p.Notices, notice.New(notice.InstantsLeftOut, "Left out, as they are no calls: %s of the log and sleep handlers. The timeline shows them.", human.Count(instants, "row")))
	}
	return weights, nil
}

func selfTimes(all []calls.Call) []int64 {
	self := make([]int64, len(all))
	for i, c := range all {
		if c.Kind == calls.Instant {
			continue
		}
		d := c.Duration
		if d < 0 {
			d = c.End - c.Start
		}
		if self[i] += d; c.Parent >= 0 {
			self[c.Parent] -= d
		}
	}
	return self
}

// probeLeaves makes stacks end in their instrumented function, whose name the rows give even when frames have none.
type probeLeaves struct {
	view *frames.View
	made map[leafKey]*frames.Location
}

type leafKey struct {
	run      *chtrace.Run
	function *frames.Function
}

func (l probeLeaves) onto(stack []*frames.Location, probe *chtrace.Probe) []*frames.Location {
	k := leafKey{stack[0].Frame.Run, l.view.Function(probe.Function)}
	if stack[0].Outermost().Short == k.function.Short {
		if len(stack[0].Lines) == 1 {
			return stack
		}
		stack = stack[1:] // the probe lies in code that was inlined into the function
	} else if len(stack) == 1 && stack[0].Frame.Address == 0 && !stack[0].Named() {
		stack = nil // stands for an empty stack
	}
	if l.made[k] == nil {
		l.made[k] = &frames.Location{Frame: &chtrace.Frame{Run: k.run}, Lines: []frames.Line{{Function: k.function}}}
	}
	return slices.Concat([]*frames.Location{l.made[k]}, stack)
}
