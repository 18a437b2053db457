package heap

import (
	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// Gaps counts the rows that could not be scaled or paired, for every view of a heap.
type Gaps struct {
	// Unscaled counts MemorySample allocations of unknown probability, Orphans the
	// frees without an allocation, and Addressless the rows without a ptr.
	Unscaled, Orphans, Addressless int64
}

// Notices returns one for each count that is not zero.
func (g Gaps) Notices() (notices []chtrace.Notice) {
	say := func(n int64, noun string, code notice.Code, format string) {
		if n > 0 {
			notices = append(notices, notice.New(code, format, human.Count(n, noun)))
		}
	}
	say(g.Unscaled, "allocation", notice.Unscaled, "The sampling probability is unknown for %s, counted unscaled, so the true amounts may be far higher. Pass "+option.SampleProbability+".")
	say(g.Orphans, "free", notice.UnmatchedFrees, "Ignored for lack of an allocation in the selection: %s. Memory from before the selection is not shown.")
	say(g.Addressless, "row", notice.NoPointers, "Without a ptr, and so never paired: %s. The amount in use is too high.")
	return notices
}
