package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/sampling"
)

// samplingFlags say how much to keep, and how to choose it.
type samplingFlags struct {
	chosen        sampling.Options
	set, radarSet *pflag.FlagSet
	rulesPath     string // which no output may replace
}

func (f *samplingFlags) register(cmd *cobra.Command) {
	o := &f.chosen
	o.Bucket = sampling.DefaultBucket
	f.set = flagGroup(cmd, "Sampling", func(set *pflag.FlagSet) {
		set.Var(parsed(o.Budget.Set), "budget", "keep at most this `amount`: a share, such as 13%, or a rate, such as 5000/min")
		set.Var(oneOf(func(i int) { o.Budget.Unit = sampling.Unit(i) }, "spans", "traces"), "budget-unit", "count the budget in this `unit`: spans (default) or traces")
		set.Var(oneOf(func(i int) { o.Sampler = sampling.Sampler(i) }, "novelty", "radar", "uniform"), "sampler", "spend the budget by this `method`: novelty (default), radar or uniform")
		set.Var(parsed(func(s string) (err error) {
			if o.Bucket, err = time.ParseDuration(s); err != nil || o.Bucket < 0 {
				return errors.New("it must be a duration, such as 200ms, or 0")
			}
			return nil
		}), "bucket", "in patterns, round latencies to this `duration`; 0 ignores them (default 200ms)")
		set.Uint64Var(&o.Seed, "seed", 1, "draw lots from this `number`")
	})
	f.radarSet = radarFlags(cmd, &o.Radar, &o.Rules)
	rules := f.radarSet.Lookup("rules")
	read := rules.Value.Set
	rules.Value = parsed(func(path string) error {
		f.rulesPath = path
		return read(path)
	})
}

// options keep everything if there is no budget.
func (f *samplingFlags) options() (sampling.Options, error) {
	if name := firstChanged(f.set); name != "" && !f.chosen.Limited() {
		return sampling.Options{}, usagef("--%s has no effect without a budget. Add one, such as --budget 13%%", name)
	}
	if name := firstChanged(f.radarSet); name != "" && f.chosen.Sampler != sampling.Radar {
		return sampling.Options{}, usagef("--%s is for RADAR. Add --sampler radar", name)
	}
	if _, err := sampling.NewStream(f.chosen, nil); err != nil { // before anything is read
		return sampling.Options{}, usageError{err}
	}
	return f.chosen, nil
}
