package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/profile"
)

// profileFlags are all that a command needs to get a profile.
type profileFlags struct {
	sourceFlags
	options profile.Options
}

func (f *profileFlags) register(cmd *cobra.Command) {
	o := &f.options
	o.View = &f.names.view
	flagGroup(cmd, "Weights", func(set *pflag.FlagSet) {
		set.Var(parsed(func(s string) error {
			var known bool
			if o.Type, known = chtrace.ParseType(s); !known {
				return errors.New("it must be a trace type, such as CPU, Real or Memory")
			}
			return nil
		}), "type", "the trace `type`: CPU, Real or Memory (default CPU)")
		set.Var(durationFlag(&o.Period), "period", "the profiler's period, as a `duration` such as 10ms (default: from query_log)")
		set.StringVar(&o.Tracker, "memory-context", "", "the memory `tracker` whose rows count: Process, Global or User (default Process)")
	})
	f.sourceFlags.register(cmd)
}

// read builds the profile, and says what it holds.
func (f *profileFlags) read(cmd *cobra.Command, sel chtrace.Selection) (*profile.Profile, error) {
	src, err := f.open(cmd)
	if err != nil {
		return nil, err
	}
	defer src.close()
	p, err := profile.Read(cmd.Context(), src, sel, f.options)
	if err != nil {
		return nil, explainEmpty(cmd, err)
	}
	say(cmd, "Read %s: %s.", src.name, p.Summary())
	return p, nil
}

func durationFlag(d *time.Duration) parsed {
	return func(s string) (err error) {
		if *d, err = time.ParseDuration(s); err != nil || *d <= 0 {
			return errors.New("it must be a positive duration with a unit, such as 10ms")
		}
		return nil
	}
}
