package radar

import (
	"math"
	"time"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

// trafficTotals sums up some traces, such as those of one episode. State files hold its JSON form.
type trafficTotals struct {
	Traces int `json:"traces"`
	Volume int `json:"volume"`
	// First and Last are the earliest and the latest start of a trace, in nanoseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func totalsOf(items []pattern.Item, o Options) trafficTotals {
	var t trafficTotals
	for _, it := range items {
		t.add(it, o)
	}
	return t
}

func (t *trafficTotals) add(it pattern.Item, o Options) {
	if t.Traces == 0 {
		t.First, t.Last = it.Start, it.Start
	}
	t.Traces++
	t.Volume += o.volume(it)
	t.First = min(t.First, it.Start)
	t.Last = max(t.Last, it.Start)
}

func (t trafficTotals) duration() time.Duration { return time.Duration(t.Last - t.First) }

// fillsEpisode reports whether the traffic is enough for an episode.
func (t trafficTotals) fillsEpisode(o Options) bool {
	if o.EpisodeLength > 0 {
		return t.duration() >= o.EpisodeLength
	}
	return t.Traces >= o.EpisodeSize
}

// volume returns the size of a trace in the budget's unit.
func (o Options) volume(it pattern.Item) int {
	if o.CountTraces {
		return 1
	}
	return it.Spans
}

// budget returns the volume that may be kept of some traffic.
func (o Options) budget(traffic trafficTotals) float64 {
	if o.PerMinute > 0 {
		return o.PerMinute * max(traffic.duration(), time.Second).Minutes()
	}
	return o.Share * float64(traffic.Volume)
}

// reward scores an episode by the entropy, in bits, and the volume of the traces
// that were kept of its traffic. [Options.Alpha] gives the formula.
func (o Options) reward(entropy float64, keptVolume int, traffic trafficTotals) float64 {
	ceiling := o.Ceiling
	if ceiling == 0 {
		ceiling = o.budget(traffic)
	}
	fullness := 0.0
	if keptVolume > 0 {
		fullness = float64(keptVolume) / ceiling
	}
	gain := o.Alpha * entropy / o.EntropyScale
	penalty := o.Beta / (1 + math.Exp(-o.Steepness*(fullness-o.Midpoint)))
	return gain - penalty
}
