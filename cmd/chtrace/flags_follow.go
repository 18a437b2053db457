package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/follow"
)

// followFlags turn an export into one that runs until it is stopped.
type followFlags struct {
	on            bool
	state         string
	interval, lag time.Duration
	set           *pflag.FlagSet
	told          map[string]string
}

// register takes the default interval, and the exporter's own flags that need --follow.
func (f *followFlags) register(cmd *cobra.Command, interval time.Duration, more ...func(*pflag.FlagSet)) {
	f.set = flagGroup(cmd, "Following", func(set *pflag.FlagSet) {
		set.BoolVar(&f.on, "follow", false, "keep exporting until stopped, from --since or else from now")
		set.StringVar(&f.state, "state", "", "remember in this `file` what the receiver has accepted, and resume from it")
		set.DurationVar(&f.interval, "interval", interval, "read the server this often")
		set.DurationVar(&f.lag, "lag", 20*time.Second, "stay this far behind, so that every replica has flushed its logs")
		for _, define := range more {
			define(set)
		}
	})
}

// check refuses flags that do not go together, with or without --follow.
func (f *followFlags) check(in *sourceFlags, sel chtrace.Selection) error {
	switch {
	case !f.on:
		if name := firstChanged(f.set); name != "" && name != "follow" {
			return usagef("--%s needs --follow", name)
		}
	case f.state == "":
		return usagef("--follow needs --state FILE, to remember what was sent")
	case len(in.inputs) > 0:
		return usagef("--follow reads a server, and --input reads files. Pass one or the other")
	case len(sel.QueryIDs) > 0 || sel.Last || !sel.Until.IsZero():
		return usagef("--follow has no end, so it takes no query id, --last or --until")
	case f.interval <= 0 || f.lag < 0:
		return usagef("--interval must be above zero, and --lag not below")
	}
	return nil
}

// owner describes an export for its state file. The server's address is left out, since any replica will do.
func (f *followFlags) owner(cmd *cobra.Command, in *sourceFlags, sel chtrace.Selection) follow.Owner {
	var parts []string
	add := func(given bool, name string, value any) {
		if given {
			parts = append(parts, fmt.Sprintf("--%s %q", name, fmt.Sprint(value)))
		}
	}
	add(in.server.set.Changed("cluster"), "cluster", in.server.cluster)
	add(in.server.set.Changed("table"), "table", in.server.table)
	add(sel.Match != nil, "match", sel.Match)
	add(sel.QueryHashes != nil, "query-hash", slices.Sorted(slices.Values(sel.QueryHashes)))
	add(sel.IDMatch != nil, "id-match", sel.IDMatch)
	add(sel.Children != chtrace.AllQueries, "children", []string{"all", "only", "none"}[sel.Children])
	add(sel.Replicas != nil, "replica", slices.Sorted(slices.Values(sel.Replicas)))
	add(sel.Threads != nil, "thread", slices.Sorted(slices.Values(sel.Threads)))
	if parts == nil {
		parts = []string{"everything"}
	}
	return follow.Owner{Exporter: cmd.Name(), Selection: strings.Join(parts, " ")}
}

// run polls the server until the command is interrupted.
func (f *followFlags) run(cmd *cobra.Command, in *sourceFlags, step func(context.Context, *source) (follow.Result, error)) error {
	return follow.Loop[*source]{
		Interval: f.interval,
		Step:     step,
		OnOutage: sayRetry(cmd),
		Connect: func(context.Context) (*source, func(), error) {
			src, err := in.open(cmd)
			if err != nil {
				return nil, nil, err
			}
			return src, src.close, nil
		},
	}.Run(cmd.Context())
}

// report prints a notice about an assumption once, and one about missing data whenever it changes.
func (f *followFlags) report(cmd *cobra.Command, notices []chtrace.Notice) {
	if f.told == nil {
		f.told = map[string]string{}
	}
	byCode := map[string]string{}
	for _, n := range notices {
		byCode[n.Code] += n.Message
	}
	var news []chtrace.Notice
	for _, n := range notices {
		if last, told := f.told[n.Code]; !told || n.MissingData && last != byCode[n.Code] {
			news = append(news, n)
		}
	}
	for code, text := range byCode {
		f.told[code] = text
	}
	_ = report(cmd, news, false) // fails only if strict
}

// sayRetry tells of a failure that will be tried again.
func sayRetry(cmd *cobra.Command) func(error, time.Duration) {
	return func(err error, wait time.Duration) {
		say(cmd, "Trying again in %s: %v", wait.Round(10*time.Millisecond), err)
	}
}
