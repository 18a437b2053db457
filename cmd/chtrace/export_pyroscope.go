package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/follow"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/pyroscope"
	"github.com/chtrace/chtrace/internal/retry"
)

const pyroscopePasswordVariable = "CHTRACE_PYROSCOPE_PASSWORD"

type pyroscopeFlags struct {
	sourceFlags
	following followFlags
	options   pyroscope.Options

	endpoint, tenant, authUser string
	headers                    []string
	patience                   time.Duration
	strict                     bool
}

func exportPyroscopeCommand() *cobra.Command {
	var f pyroscopeFlags
	cmd := &cobra.Command{
		Use:   "pyroscope [QUERY_ID...]",
		Short: "Push CPU, Real and memory profiles to Pyroscope",
		Long:  "Pushes a profile for each interval, type, replica and query shape to Pyroscope.",
		Example: `  chtrace export pyroscope --endpoint http://pyroscope:4040 --since 30m
  chtrace export pyroscope --endpoint http://pyroscope:4040 --follow --state pyroscope.state`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			sel, err := f.selection(ids)
			if err = cmp.Or(err, f.following.check(&f.sourceFlags, sel), f.check()); err != nil {
				return err
			}
			client, err := f.client(cmd)
			if err != nil {
				return err
			}
			if f.following.on {
				return f.follow(cmd, sel, client)
			}
			return f.once(cmd, sel, client)
		},
	}
	f.register(cmd)
	return cmd
}

func (f *pyroscopeFlags) register(cmd *cobra.Command) {
	o := &f.options
	o.Labels, o.Weights.View = pyroscope.Labels{}, &f.names.view
	flagGroup(cmd, "Pyroscope", func(set *pflag.FlagSet) {
		set.StringVar(&f.endpoint, "endpoint", "", "Pyroscope's `URL`, such as http://pyroscope:4040 (required)")
		set.StringVar(&f.tenant, "tenant", "", "the tenant's `id`, sent as X-Scope-OrgID")
		set.StringVar(&f.authUser, "auth-user", "", "the `name` for basic authentication, with the password in $"+pyroscopePasswordVariable)
		set.StringArrayVar(&f.headers, "header", nil, "send this header, as `name=value` (repeatable)")
		set.DurationVar(&f.patience, "retry-for", time.Minute, "give up on a push after this long; --follow never does")
		set.BoolVar(&f.strict, "strict", false, "push nothing when data is missing, such as a silent replica's")
	})
	flagGroup(cmd, "Profiles", func(set *pflag.FlagSet) {
		var types []string
		for _, t := range pyroscope.Types {
			types = append(types, string(t))
		}
		set.Var(someOf(func(i int) { o.Types = append(o.Types, pyroscope.Types[i]) }, types...), "type",
			"push only these `types`: CPU, Real, Memory, MemorySample, JemallocSample (default all)")
		set.DurationVar(&o.Interval, "profile-interval", 15*time.Second, "the time that each profile covers")
		set.StringVar(&o.Service, "service-name", "clickhouse", "the `value` of the service_name label")
		set.Var(parsed(o.Labels.Add), "label", "add this label, as `name=value` (repeatable)")
		set.Var(durationFlag(&o.Weights.Period), "period", "the profiler's period, as a `duration` such as 10ms (default: from query_log)")
		trackers := []string{"Process", "Global", "User", "Thread"}
		set.Var(oneOf(func(i int) { o.Weights.Tracker = trackers[i] }, trackers...), "memory-context", "the memory `tracker` whose rows count: Process, Global or User (default Process)")
		set.Var(probabilityFlag(&o.Weights.SampleProbability), "sample-probability", "the `share` of allocations that were sampled (default: from query_log)")
		set.Var(intervalFlag(&o.Weights.JemallocInterval), "jemalloc-interval", "the mean `bytes` between JemallocSample rows (default: from the server)")
	})
	f.following.register(cmd, 15*time.Second)
	f.sourceFlags.register(cmd)
}

func (f *pyroscopeFlags) check() error {
	switch err := pyroscope.CheckValue(f.options.Service); {
	case f.endpoint == "":
		return usagef("say where Pyroscope is, as in --endpoint http://pyroscope:4040")
	case err != nil:
		return usagef("--service-name: %v", err)
	case f.options.Interval < time.Second || f.options.Interval > 10*time.Minute:
		return usagef("--profile-interval must be from 1s to 10m")
	case f.strict && f.following.on:
		return usagef("--strict is for a single export, since --follow waits for a silent replica")
	case f.authUser != "" && os.Getenv(pyroscopePasswordVariable) == "":
		return usagef("--auth-user needs the password in $%s", pyroscopePasswordVariable)
	}
	return nil
}

func (f *pyroscopeFlags) client(cmd *cobra.Command) (*pyroscope.Client, error) {
	header, typed := http.Header{}, slices.Clone(f.headers)
	if f.tenant != "" {
		typed = append(typed, "X-Scope-OrgID="+f.tenant)
	}
	if f.authUser != "" {
		typed = append(typed, "Authorization=Basic "+base64.StdEncoding.EncodeToString([]byte(f.authUser+":"+os.Getenv(pyroscopePasswordVariable))))
	}
	for _, h := range typed {
		if err := retry.SetHeader(header, h); err != nil {
			return nil, usagef("--header or --tenant: %v", err)
		}
	}
	client, err := pyroscope.NewClient(retry.Options{URL: f.endpoint, Header: header, Timeout: 30 * time.Second,
		Patience: f.patience, Forever: f.following.on, OnRetry: sayRetry(cmd)})
	if err != nil {
		return nil, usagef("--endpoint: %v", err)
	}
	return client, nil
}

func (f *pyroscopeFlags) once(cmd *cobra.Command, sel chtrace.Selection, client *pyroscope.Client) error {
	src, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer src.close()
	w, err := pyroscope.Read(cmd.Context(), src, sel, f.options)
	if err != nil {
		return explainEmpty(cmd, err)
	}
	if err := report(cmd, w.Notices, f.strict); err != nil {
		return err
	}
	err = w.Pushes(func(pyroscope.Part) bool { return false }, func(parts []pyroscope.Part) error { return client.Push(cmd.Context(), parts) })
	_ = report(cmd, client.Notices(), false) // fails only if strict
	if err == nil && client.Expired > 0 {
		err = fmt.Errorf("the receiver refused %s", notice.Count(client.Expired, "profile"))
	}
	if err == nil || client.Accepted > 0 {
		say(cmd, "Pushed %s from %s to %s.", notice.Count(client.Accepted, "profile"), src.name, client)
	}
	return err
}

func (f *pyroscopeFlags) follow(cmd *cobra.Command, sel chtrace.Selection, client *pyroscope.Client) error {
	owner := f.following.owner(cmd, &f.sourceFlags, sel)
	owner.Selection += fmt.Sprintf(" --profile-interval %s", f.options.Interval)
	file, saved, err := follow.Open[pyroscope.State](f.following.state, owner)
	if err != nil {
		return err
	}
	defer file.Close()
	if saved == nil {
		start := f.options.Floor(cmp.Or(sel.Since, time.Now()))
		saved = &pyroscope.State{Done: start, Next: start}
	}
	if err := file.Save(saved); err != nil {
		return err
	}
	follower := pyroscope.Follower{Options: f.options, Selection: sel, Lag: f.following.lag, Client: client, State: *saved, Save: file.Save}
	say(cmd, "Pushing profiles from %s on to %s. Stop with Ctrl-C.", saved.Done.Local().Format(time.DateTime), client)
	err = f.following.run(cmd, &f.sourceFlags, func(ctx context.Context, src *source) (follow.Result, error) {
		result, notices, err := follower.Step(ctx, src, time.Now())
		f.following.report(cmd, notices)
		return result, err
	})
	if err == nil {
		say(cmd, "Stopped after %s.", notice.Count(client.Accepted, "profile"))
	}
	return err
}
