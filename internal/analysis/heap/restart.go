package heap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

// A death is the time by which a run's process is known to be gone, and its memory with it.
type death struct {
	run  *chtrace.Run
	time int64
}

// deaths dates each run's end by the first row of the next run on its replica.
func deaths(origins []Origin) (all []death) {
	runs := map[*chtrace.Run]bool{}
	for _, o := range origins {
		if o.Run != nil {
			runs[o.Run] = true
		}
	}
	byStart := slices.SortedFunc(maps.Keys(runs), func(a, b *chtrace.Run) int { return a.Start.Compare(b.Start) })
	for _, run := range byStart {
		if i := slices.IndexFunc(byStart, func(next *chtrace.Run) bool { return next.Replica == run.Replica && next.Start.After(run.End) }); i >= 0 {
			all = append(all, death{run, byStart[i].Start.UnixNano()})
		}
	}
	slices.SortFunc(all, func(a, b death) int { return cmp.Compare(a.time, b.time) })
	return all
}

// bury releases what the runs that are gone by now still held.
func (r *replay) bury(now int64) {
	for ; len(r.deaths) > 0 && r.deaths[0].time <= now; r.deaths = r.deaths[1:] {
		run := r.deaths[0].run
		maps.DeleteFunc(r.live, func(b block, _ []uint32) bool { return b.run == run })
		for i, o := range r.origins {
			if o.Run == run {
				r.hold(uint32(i), r.InUse[i].negated())
			}
		}
	}
}
