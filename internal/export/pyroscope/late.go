package pyroscope

import (
	"context"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/export/follow"
)

// recountAfter is how long after the lag a follower counts an interval's rows again.
const recountAfter = 2 * time.Minute

// A pushedRange is some intervals that were read from every replica and pushed.
type pushedRange struct {
	from, to time.Time
	rows     int64 // how many the read matched
}

// recountIsDue reports whether a range is old enough for its late rows to have arrived.
func (f *Follower) recountIsDue(r pushedRange, now time.Time) bool {
	return now.Sub(r.to) >= f.lag+recountAfter
}

// recount returns notices about rows that came after their interval was pushed. It reads no
// stacks. Such rows cannot be added, since nothing tells them from those that were sent.
func (f *Follower) recount(ctx context.Context, src plan.Source, now time.Time) ([]chtrace.Notice, error) {
	ctx, cancel := follow.ReadContext(ctx)
	defer cancel()
	var notices []chtrace.Notice
	for len(f.toRecount) > 0 && f.recountIsDue(f.toRecount[0], now) {
		pushed := f.toRecount[0]
		p := f.planBetween(pushed.from, pushed.to)
		p.Types = f.types()
		p.SkipStacks = true
		trace, err := src.Run(ctx, p, plan.Sink{Event: plan.Discard})
		if err != nil {
			return notices, err
		}
		f.toRecount = f.toRecount[1:]
		if late := f.matchedRows(trace) - pushed.rows; late > 0 {
			notices = append(notices, notice.New(notice.ProfilesLate,
				"The profiles from %s to %s lack %s that reached trace_log after they were pushed. "+
					"Raise "+option.Lag+", which is %s.",
				pushed.from.UTC().Format(time.RFC3339), pushed.to.UTC().Format(time.RFC3339),
				human.Count(late, "row"), f.lag))
		}
	}
	return notices, nil
}
