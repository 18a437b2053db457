// Package radar learns which tail-sampling rules to turn on, as RADAR does: in
// each episode a REINFORCE bandit draws a subset of a catalogue, and is rewarded
// for the entropy of what the subset keeps, less a penalty on its volume.
package radar

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/export/pattern"
)

// maxRules keeps the exhaustive search over subsets quick.
const maxRules = 16

// Options are the method's constants and the budget. Start from [DefaultOptions].
type Options struct {
	// The reward for H bits and a volume n is
	// Alpha·H/EntropyScale − Beta·sigmoid(Steepness·(n/ceiling − Midpoint)).
	Alpha, Beta, EntropyScale, Steepness, Midpoint float64
	// Ceiling is a volume per episode. If it is 0, the budget gives it.
	Ceiling float64

	LearningRate, BaselineDecay float64
	// Clip keeps each probability this far from 0 and 1.
	Clip float64
	// Episodes is the length of a training run. A [Learner] never stops.
	Episodes int
	// An episode is EpisodeLength of the traces' own time or, if that is 0, EpisodeSize traces.
	EpisodeSize   int
	EpisodeLength time.Duration
	Seed          uint64
	// Rules takes the first so many rules of the catalogue, or all if it is 0.
	Rules int

	// The budget is a Share of the volume or a volume PerMinute. Volume is in spans, unless CountTraces.
	Share, PerMinute float64
	CountTraces      bool
}

// DefaultOptions lack only a budget.
func DefaultOptions() Options {
	return Options{
		Alpha: 1, Beta: 1, EntropyScale: 10, Steepness: 10, Midpoint: 1.3,
		LearningRate: 2, BaselineDecay: 0.9, Clip: 0.01, Episodes: 180, EpisodeSize: 1000, Seed: 1,
	}
}

func (o Options) check() error {
	for _, c := range []struct {
		what  string
		value float64
		valid bool
		want  string
	}{
		{"alpha", o.Alpha, o.Alpha >= 0, "0 or more"},
		{"beta", o.Beta, o.Beta >= 0, "0 or more"},
		{"entropy scale", o.EntropyScale, o.EntropyScale > 0, "above 0"},
		{"steepness", o.Steepness, o.Steepness > 0, "above 0"},
		{"midpoint", o.Midpoint, o.Midpoint > 0, "above 0"},
		{"ceiling", o.Ceiling, o.Ceiling >= 0, "0 or more"},
		{"learning rate", o.LearningRate, o.LearningRate > 0, "above 0"},
		{"baseline decay", o.BaselineDecay, o.BaselineDecay > 0 && o.BaselineDecay < 1, "between 0 and 1"},
		{"clip", o.Clip, o.Clip >= 0 && o.Clip < 0.5, "at least 0 and below 0.5"},
		{"number of episodes", float64(o.Episodes), o.Episodes >= 1 && o.Episodes <= 1e6, "from 1 to 1000000"},
		{"episode size", float64(o.EpisodeSize), o.EpisodeSize >= 1, "1 or more"},
		{"episode length", o.EpisodeLength.Seconds(), o.EpisodeLength >= 0, "0 or more"},
		{"number of rules", float64(o.Rules), o.Rules >= 0, "0 or more"},
	} {
		if !c.valid || math.IsInf(c.value, 0) {
			return fmt.Errorf("RADAR's %s is %v, but must be %s", c.what, c.value, c.want)
		}
	}
	if o.Share <= 0 && o.PerMinute <= 0 {
		return errors.New("RADAR needs a budget. Give " + option.Budget + ", such as 13%")
	}
	return nil
}

func (o Options) volume(it pattern.Item) int {
	if o.CountTraces {
		return 1
	}
	return it.Spans
}

// A period is the traffic of one episode.
type period struct {
	Traces int   `json:"traces"`
	Volume int   `json:"volume"`
	First  int64 `json:"first"`
	Last   int64 `json:"last"`
}

func (p *period) add(it pattern.Item, o Options) {
	if p.Traces == 0 {
		p.First, p.Last = it.Start, it.Start
	}
	p.Traces++
	p.Volume += o.volume(it)
	p.First, p.Last = min(p.First, it.Start), max(p.Last, it.Start)
}

func periodOf(items []pattern.Item, o Options) (p period) {
	for _, it := range items {
		p.add(it, o)
	}
	return p
}

func (p period) over(o Options) bool {
	if o.EpisodeLength > 0 {
		return time.Duration(p.Last-p.First) >= o.EpisodeLength
	}
	return p.Traces >= o.EpisodeSize
}

// budget is the volume that may be kept of a period.
func (o Options) budget(p period) float64 {
	if o.PerMinute > 0 {
		return o.PerMinute * max(time.Duration(p.Last-p.First), time.Second).Minutes()
	}
	return o.Share * float64(p.Volume)
}

func (o Options) reward(bits float64, kept int, p period) float64 {
	ceiling := o.Ceiling
	if ceiling == 0 {
		ceiling = o.budget(p)
	}
	fullness := 0.0
	if kept > 0 {
		fullness = float64(kept) / ceiling
	}
	return o.Alpha*bits/o.EntropyScale - o.Beta/(1+math.Exp(-o.Steepness*(fullness-o.Midpoint)))
}
