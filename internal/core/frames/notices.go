package frames

import (
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// Notices says so if a resolved trace has unnamed frames, or no stack with a caller.
func Notices(t *chtrace.Trace) []chtrace.Notice {
	var all, named int64
	for _, run := range t.Runs {
		for _, f := range run.Frames {
			all++
			if Symbol(f) != "" {
				named++
			}
		}
	}
	var notices []chtrace.Notice
	switch {
	case named == all:
	case named == 0:
		notices = append(notices, notice.New(notice.UnnamedFrames,
			"0 of %s have names, so all are shown by address. Pass the server's debug file with "+option.Binary+".",
			human.Count(all, "distinct frame")))
	default:
		notices = append(notices, notice.New(notice.UnnamedFrames,
			"%s of %s have names (%s); the rest are shown by address. "+
				"The server's full debug file (not a stripped executable), passed with "+option.Binary+
				", names all but those of system libraries.",
			human.Number(named), human.Count(all, "distinct frame"), human.Share(named, all)))
	}
	hasCaller := func(s *chtrace.Stack) bool { return len(s.Frames) > 1 }
	if len(t.Stacks) > 0 && !slices.ContainsFunc(t.Stacks, hasCaller) {
		notices = append(notices, notice.New(notice.ShallowStacks,
			"No stack has more than one frame, so callers are unknown. Older ARM builds of ClickHouse cannot unwind."))
	}
	return notices
}
