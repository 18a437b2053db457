package intern

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

// MoveInterrupts corrects the samples of a run whose leaf is the signal
// handler's, and not the interrupted pc. at returns that pc's index in a stack.
// Frames are shared with other stacks, so they are replaced rather than changed.
// It reports whether any were.
func MoveInterrupts(run *chtrace.Run, stacks []*chtrace.Stack, at func(*chtrace.Stack) int) bool {
	var twins map[frameKey]*chtrace.Frame
	twin := func(f *chtrace.Frame, interrupted bool) *chtrace.Frame {
		if twins == nil {
			twins = map[frameKey]*chtrace.Frame{}
			for _, f := range run.Frames {
				twins[frameKey{address: f.Address, interrupted: f.Interrupted}] = f
			}
		}
		key := frameKey{address: f.Address, interrupted: interrupted}
		if twins[key] == nil || f.Address == 0 {
			twins[key] = new(*f)
			twins[key].Interrupted = interrupted
			run.Frames = append(run.Frames, twins[key])
		}
		return twins[key]
	}
	for _, s := range stacks {
		if len(s.Frames) == 0 || !s.Frames[0].Interrupted {
			continue
		}
		if i := at(s); i > 0 {
			s.Frames[0] = twin(s.Frames[0], false)
			if i < len(s.Frames) {
				s.Frames[i] = twin(s.Frames[i], true)
			}
		}
	}
	if twins == nil {
		return false
	}
	used := map[*chtrace.Frame]bool{}
	for _, s := range stacks {
		for _, f := range s.Frames {
			used[f] = true
		}
	}
	run.Frames = slices.DeleteFunc(run.Frames, func(f *chtrace.Frame) bool { return !used[f] })
	slices.SortStableFunc(run.Frames, func(a, b *chtrace.Frame) int { return cmp.Compare(a.Address, b.Address) })
	return true
}
