package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/heap"
	"github.com/chtrace/chtrace/internal/moment"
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
		set.Var(weighedTypeFlag(&o.Type), "type", "the trace `type`: "+strings.Join(usualTypes, ", ")+"... (default CPU)")
		set.StringVar(&o.Weight, "weight", "", "count this pprof sample `type`, such as inuse_space, alloc_objects or calls")
		set.Var(durationFlag(&o.Period), "period", "the profiler's period, as a `duration` such as 10ms (default: from query_log)")
		set.StringVar(&o.Tracker, "memory-context", "", "the memory `tracker` whose rows count: Process, Global or User (default Process)")
		set.Var(momentFlag(&o.At), "at", "show the sampled memory in use at this `moment`: peak, end or a time (default: all that was allocated)")
		set.Var(probabilityFlag(&o.SampleProbability), "sample-probability", "the `share` of allocations that were sampled; 1 leaves them unscaled (default: from query_log)")
		set.Var(intervalFlag(&o.JemallocInterval), "jemalloc-interval", "the mean `bytes` between JemallocSample rows (default: from the server)")
		set.StringVar(&o.Event, "event", "", "sum the increments of the profile event with this `name`; implies --type ProfileEvent")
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
	o, err := f.weights()
	if err != nil {
		return nil, err
	}
	src, err := f.open(cmd)
	if err != nil {
		return nil, err
	}
	defer src.close()
	all, err := read(src, o)
	if err != nil {
		return nil, explainEmpty(cmd, err)
	}
	say(cmd, "Read %s: %s.", src.name, all[0].Summary())
	return all, nil
}

// weights returns the options for the source that the flags name, and refuses flags that the type would ignore.
func (f *profileFlags) weights() (profile.Options, error) {
	o := f.options
	o.Local, o.Once = len(f.inputs) > 0, slices.ContainsFunc(f.inputs, isPipe)
	if o.Event != "" && o.Type == "" {
		o.Type = chtrace.ProfileEvent
	}
	switch {
	case o.Event != "" && o.Type != chtrace.ProfileEvent:
		return o, usagef("--event is for --type ProfileEvent, not %s", o.Type)
	case o.At != nil && !profile.IsHeap(o.Type):
		return o, usagef("--at needs rows of allocations and frees. Pass --type MemorySample or --type JemallocSample")
	case o.Tracker != "" && profile.IsHeap(o.Type):
		return o, usagef("%s rows are logged once, whatever the tracker. Leave out --memory-context", o.Type)
	}
	return o, nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular()
}

var usualTypes = []string{"CPU", "Real", "Memory", "MemoryPeak", "MemorySample", "JemallocSample", "ProfileEvent", "Instrumentation"}

// newerType is the form of ClickHouse's type names. One that chtrace does not know must be spelt as the server does.
var newerType = regexp.MustCompile(`^[A-Z]\w*$`)

func weighedTypeFlag(t *chtrace.Type) choice {
	return choice{func(s string) error {
		var known bool
		if *t, known = chtrace.ParseType(s); !known && !newerType.MatchString(s) {
			return errors.New("it must be a trace type, such as CPU, Real, Memory or MemorySample")
		}
		return nil
	}, usualTypes}
}

func momentFlag(at **heap.Moment) parsed {
	return func(s string) (err error) {
		m := &heap.Moment{Peak: strings.EqualFold(s, "peak")}
		if !m.Peak && !strings.EqualFold(s, "end") {
			if m.Time, err = moment.Parse(s, time.Now()); err != nil {
				return fmt.Errorf("unless it is peak or end, %w", err)
			}
		}
		*at = m
		return nil
	}
}

func intervalFlag(bytes *int64) parsed {
	return func(s string) (err error) {
		if *bytes, err = strconv.ParseInt(s, 10, 41); err != nil || *bytes <= 0 {
			return errors.New("it must be a positive number of bytes, such as 524288")
		}
		return nil
	}
}
