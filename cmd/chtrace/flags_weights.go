package main

import (
	"errors"
	"os"
	"slices"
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
	flagGroup(cmd, "Filters", func(set *pflag.FlagSet) {
		set.Var(regexpFlag(&o.Filter.Focus), "focus", "keep only stacks with a function that matches this `regexp`")
		set.Var(regexpFlag(&o.Filter.Ignore), "ignore", "drop stacks with a function that matches this `regexp`")
		set.BoolVar(&o.Filter.HideIdle, "hide-idle", false, "drop the Real samples of idle threads; waits for locks, disks and the network stay")
	})
	f.sourceFlags.register(cmd)
}

// read builds the profile, and says what it holds.
func (f *profileFlags) read(cmd *cobra.Command, sel chtrace.Selection) (*profile.Profile, error) {
	all, err := f.readWith(cmd, func(src chtrace.Source, o profile.Options) ([]*profile.Profile, error) {
		p, err := profile.Read(cmd.Context(), src, sel, o)
		return []*profile.Profile{p}, err
	})
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// readAll is read followed by a profile of each other type. The first holds the notices about the set.
func (f *profileFlags) readAll(cmd *cobra.Command, sel chtrace.Selection) ([]*profile.Profile, error) {
	return f.readWith(cmd, func(src chtrace.Source, o profile.Options) ([]*profile.Profile, error) {
		return profile.ReadAll(cmd.Context(), src, sel, o)
	})
}

func (f *profileFlags) readWith(cmd *cobra.Command, read func(chtrace.Source, profile.Options) ([]*profile.Profile, error)) ([]*profile.Profile, error) {
	src, err := f.open(cmd)
	if err != nil {
		return nil, err
	}
	defer src.close()
	o := f.options
	o.Local, o.Once = len(f.inputs) > 0, slices.ContainsFunc(f.inputs, isPipe)
	all, err := read(src, o)
	if err != nil {
		return nil, explainEmpty(cmd, err)
	}
	say(cmd, "Read %s: %s.", src.name, all[0].Summary())
	return all, nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular()
}

func durationFlag(d *time.Duration) parsed {
	return func(s string) (err error) {
		if *d, err = time.ParseDuration(s); err != nil || *d <= 0 {
			return errors.New("it must be a positive duration with a unit, such as 10ms")
		}
		return nil
	}
}
