package diff

import (
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// unnamedMatters is the share of a side's self weight from which unknown frames get a notice.
const unnamedMatters = 0.02

// doubts returns the notices about the comparison itself.
func (d *Diff) doubts(sides [2]*profile.Profile, droppedInlined bool, totals pair, unnamed [2]float64) (notices []chtrace.Notice) {
	assumed := [2]bool{sides[0].PeriodAssumed(), sides[1].PeriodAssumed()}
	if assumed[0] && assumed[1] {
		notices = append(notices, notice.New(notice.AssumedPeriod, "Base and new: The profiler's period is not recorded, so ClickHouse's default was assumed. "+
			"Pass "+option.Period+", such as "+option.Period+" 10ms, or "+option.BasePeriod+" and "+option.NewPeriod+" if they differ."))
	}
	for i, name := range sideNames {
		if assumed[i] && !assumed[1-i] && !d.Normalized {
			notices = append(notices, notice.New(notice.DiffPeriodAssumed, "EVERY CHANGE MAY BE FALSE: the profiler's period is a guess on the %s side, and known on the other. "+
				"Pass %s, or compare shares with "+option.Normalize+".", name, option.Named(name+"-period")))
		}
	}
	if unnamed[0] > unnamedMatters*totals[0].value || unnamed[1] > unnamedMatters*totals[1].value {
		notices = append(notices, notice.New(notice.DiffUnnamed, "Frames without names hold %s of the base and %s of the new side. They are grouped by caller, as [unknown]. "+
			"A function that only one side names shows as a false change; pass each build's debug file with "+option.Binary+".",
			human.Share(int64(unnamed[0]), int64(totals[0].value)), human.Share(int64(unnamed[1]), int64(totals[1].value))))
	}
	if droppedInlined {
		notices = append(notices, notice.New(notice.DiffInlines, "Only some of the stacks have inlined frames, so on both sides an inlined function counts as the function that holds it."))
	}
	if d.test == nil {
		notices = append(notices, notice.New(notice.DiffUntested, "A side has no sample counts, so no change is marked as noise."))
	}
	if d.Normalized {
		notices = append(notices, notice.New(notice.DiffNormalized, "Shares are compared: the new side's %s is scaled to the base's %s.",
			d.format(int64(totals[1].value)), d.format(int64(totals[0].value))))
	}
	return notices
}

// labelled returns the sides' own notices, each saying whose it is. Of two assumed periods, doubts has told.
func labelled(sides [2]*profile.Profile) (notices []chtrace.Notice) {
	for i, p := range sides {
		for _, n := range p.Notices {
			if notice.Is(n, notice.AssumedPeriod) && sides[1-i].PeriodAssumed() {
				continue
			}
			label := [2]string{"Base: ", "New: "}[i]
			if slices.Contains(sides[1-i].Notices, n) {
				if i == 1 {
					continue
				}
				label = "Base and new: "
			}
			n.Message = label + n.Message
			notices = append(notices, n)
		}
	}
	return notices
}
