package intern

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

// MoveInterrupts corrects the samples of a run whose leaf is in the signal handler, and so is not
// the interrupted instruction. interruptedAt returns the index of the frame that is.
// Frames are shared with other stacks, so they are replaced rather than changed.
// It reports whether any were.
func MoveInterrupts(run *chtrace.Run, stacks []*chtrace.Stack, interruptedAt func(*chtrace.Stack) int) bool {
	var byAddress map[frameKey]*chtrace.Frame // nil until a frame is replaced
	// variant returns the run's frame that equals f apart from Interrupted, and adds it if need be.
	variant := func(f *chtrace.Frame, interrupted bool) *chtrace.Frame {
		if byAddress == nil {
			byAddress = map[frameKey]*chtrace.Frame{}
			for _, f := range run.Frames {
				byAddress[addressKey(f)] = f
			}
		}
		key := frameKey{address: f.Address, interrupted: interrupted}
		// Frames without an address differ only in their names, so the key does not identify them.
		if byAddress[key] == nil || f.Address == 0 {
			added := new(*f)
			added.Interrupted = interrupted
			byAddress[key] = added
			run.Frames = append(run.Frames, added)
		}
		return byAddress[key]
	}
	for _, s := range stacks {
		if len(s.Frames) == 0 || !s.Frames[0].Interrupted {
			continue
		}
		if i := interruptedAt(s); i > 0 {
			s.Frames[0] = variant(s.Frames[0], false)
			if i < len(s.Frames) {
				s.Frames[i] = variant(s.Frames[i], true)
			}
		}
	}
	if byAddress == nil {
		return false
	}
	dropUnusedFrames(run, stacks)
	slices.SortStableFunc(run.Frames, compareAddresses)
	return true
}

func dropUnusedFrames(run *chtrace.Run, stacks []*chtrace.Stack) {
	used := map[*chtrace.Frame]bool{}
	for _, s := range stacks {
		for _, f := range s.Frames {
			used[f] = true
		}
	}
	run.Frames = slices.DeleteFunc(run.Frames, func(f *chtrace.Frame) bool { return !used[f] })
}

func compareAddresses(a, b *chtrace.Frame) int { return cmp.Compare(a.Address, b.Address) }
