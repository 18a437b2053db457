package sampling

import "github.com/chtrace/chtrace/internal/export/radar"

// RadarOptions are RADAR's constants under this budget and seed.
func (o Options) RadarOptions() radar.Options {
	r := o.Radar
	if r == (radar.Options{}) {
		r = radar.DefaultOptions()
	}
	r.Share, r.PerMinute, r.CountTraces, r.Seed = o.Budget.Share, o.Budget.PerMinute, o.Budget.Unit == Traces, o.Seed
	return r
}

// train learns from distinct traces, and says which of them the learned rules match.
func train(traces []Item, o Options) (learned radar.Result, matched []bool, err error) {
	if learned, err = radar.Train(traces, o.RadarOptions(), o.Rules); err != nil {
		return learned, nil, err
	}
	return learned, matching(traces, learned.Learned), nil
}

func matching(traces []Item, rules []radar.Rule) []bool {
	matched := make([]bool, len(traces))
	for i, t := range traces {
		matched[i] = radar.MatchesAny(rules, t)
	}
	return matched
}
