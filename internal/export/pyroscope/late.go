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

// recountAfter is how long after --lag a follower counts an interval's rows again.
const recountAfter = 2 * time.Minute

// A pushed is a stretch of time that was read whole, with the number of rows that it had then.
type pushed struct {
	from, to time.Time
	rows     int64
}

func (f *Follower) ripe(p pushed, now time.Time) bool { return now.Sub(p.to) >= f.lag+recountAfter }

// recount tells of rows that came after their interval was pushed. It reads no
// stacks. They cannot be added, since nothing tells them from those that were sent.
func (f *Follower) recount(ctx context.Context, src plan.Source, now time.Time) (notices []chtrace.Notice, err error) {
	ctx, cancel := follow.ReadContext(ctx)
	defer cancel()
	for ; len(f.uncounted) > 0 && f.ripe(f.uncounted[0], now); f.uncounted = f.uncounted[1:] {
		p := f.uncounted[0]
		sel := f.between(p.from, p.to)
		sel.Types = f.types()
		sel.SkipStacks = true
		t, err := src.Run(ctx, sel, plan.Sink{Event: plan.Discard})
		if err != nil {
			return notices, err
		}
		if late := f.count(t) - p.rows; late > 0 {
			notices = append(notices, notice.New(notice.ProfilesLate, "The profiles from %s to %s lack %s that reached trace_log after they were pushed. Raise "+option.Lag+", which is %s.",
				p.from.UTC().Format(time.RFC3339), p.to.UTC().Format(time.RFC3339), human.Count(late, "row"), f.lag))
		}
	}
	return notices, nil
}
