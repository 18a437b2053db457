package heap

import (
	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
)

// Gaps counts the rows that could not be scaled or paired, for every view of a heap.
type Gaps struct {
	// Unscaled counts MemorySample allocations of unknown probability, Orphans the
	// frees without an allocation, and Addressless the rows without a ptr.
	Unscaled, Orphans, Addressless int64
}

// Notices returns one for each count that is not zero.
func (g Gaps) Notices() (notices []chtrace.Notice) {
	say := func(n int64, noun, code, format string) {
		if n > 0 {
			notices = append(notices, notice.Assumed(code, format, notice.Count(n, noun)))
		}
	}
	say(g.Unscaled, "allocation", "unscaled", "The sampling probability is unknown for %s, counted unscaled, so the true amounts may be far higher. Pass --sample-probability.")
	say(g.Orphans, "free", "unmatched-frees", "Ignored for lack of an allocation in the selection: %s. Memory from before the selection is not shown.")
	say(g.Addressless, "row", "no-pointers", "Without a ptr, and so never paired: %s. The amount in use is too high.")
	return notices
}
