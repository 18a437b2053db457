package heap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

// A runEnd is the time by which a server process is known to be gone, and its memory with it.
type runEnd struct {
	run  *chtrace.Run
	time int64
}

// runEnds dates each run's end by the first row of the next run on its replica. The earliest end comes first.
func runEnds(groups []Group) []runEnd {
	runs := map[*chtrace.Run]bool{}
	for _, g := range groups {
		if g.Run != nil {
			runs[g.Run] = true
		}
	}
	byStart := slices.SortedFunc(maps.Keys(runs), func(a, b *chtrace.Run) int { return a.Start.Compare(b.Start) })
	var ends []runEnd
	for _, run := range byStart {
		next := slices.IndexFunc(byStart, func(other *chtrace.Run) bool {
			return other.Replica == run.Replica && other.Start.After(run.End)
		})
		if next >= 0 {
			ends = append(ends, runEnd{run, byStart[next].Start.UnixNano()})
		}
	}
	slices.SortFunc(ends, func(a, b runEnd) int { return cmp.Compare(a.time, b.time) })
	return ends
}

// releaseEndedRuns frees all that was in use in the runs that have ended by now.
func (r *replay) releaseEndedRuns(now int64) {
	for len(r.ends) > 0 && r.ends[0].time <= now {
		run := r.ends[0].run
		r.ends = r.ends[1:]
		maps.DeleteFunc(r.live, func(b block, _ []uint32) bool { return b.run == run })
		for i, g := range r.groups {
			if g.Run == run {
				r.addInUse(uint32(i), r.InUse[i].negated())
			}
		}
	}
}
