package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/follow"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/otlp"
)

var otlpFormat = format{name: "otlp", extensions: []string{".json"}}

// otlpFlags are the flags of export otlp.
type otlpFlags struct {
	in       sourceFlags
	follow   followFlags
	sampling samplingFlags
	receiver *pflag.FlagSet

	settings        otlp.Settings
	export          otlp.Export
	pace            otlp.Pace
	path            string
	noCalls, strict bool
}

func exportOTLPCommand() *cobra.Command {
	f := &otlpFlags{}
	cmd := &cobra.Command{
		Use:   "otlp [QUERY_ID...]",
		Short: "Send requests to an OpenTelemetry receiver, or write them as OTLP JSON",
		Long:  "Sends each selected request as a trace, over OTLP/HTTP. The standard OTEL_* variables fill in what no flag gives.",
		Example: `  chtrace export otlp --since 1h --endpoint http://collector:4318/v1/traces
  chtrace export otlp QUERY_ID -o spans.json
  chtrace export otlp --follow --state otlp.state --budget 13% --endpoint http://collector:4318/v1/traces`,
		RunE: f.run,
	}
	s, e := &f.settings, &f.export
	f.receiver = flagGroup(cmd, "Receiver", func(set *pflag.FlagSet) {
		set.StringVar(&s.Endpoint, "endpoint", "", "send to this `URL`, such as http://collector:4318/v1/traces")
		set.StringArrayVar(&s.Headers, "header", nil, "send this header, as `name=value` (repeatable)")
		set.Var(oneOf(func(i int) { s.Compression = []string{"none", "gzip"}[i] }, "none", "gzip"), "compression", "compress batches: `none|gzip` (default none)")
		set.StringVar(&s.CA, "endpoint-ca", "", "trust the authorities in this PEM `file`")
		set.StringVar(&s.ClientCert, "endpoint-cert", "", "show the client certificate in this PEM `file`")
		set.StringVar(&s.Key, "endpoint-key", "", "the PEM `file` with that certificate's key")
		f.follow.registerWaits(set, otlp.DefaultTimeout)
		set.DurationVar(&s.Delay, "batch-delay", 0, "let a span wait this long for its batch to fill (default 5s)")
	})
	flagGroup(cmd, "Spans", func(set *pflag.FlagSet) {
		set.StringVarP(&f.path, "output", "o", "", "write OTLP JSON to this `file` instead; - is stdout")
		set.StringArrayVar(&s.Resources, "resource", nil, "give every resource this attribute, as `key=value` (repeatable)")
		set.BoolVar(&e.Encoder.QueryText, "include-query-text", false, "send queries with their literals, which may be private")
		noCallsFlag(set, &f.noCalls)
		set.Int64Var(&e.Gate.Rate, "rate", 1, "send every `N`th request; those with a caller's trace context always pass, and 0 sends only those")
		set.Int64Var(&e.Gate.Count, "count", -1, "let --rate pass only this `number` of requests; -1 is no limit")
		set.IntVar(&s.Batch, "batch-size", 0, "put at most this `number` of spans in a batch (default 512)")
		set.IntVar(&s.Queue, "queue-size", 0, "pause reading while this `number` of spans waits (default 2048)")
		set.Var(timeFlag(&e.Encoder.Anchor), "anchor", "the `time` at which a Triton file's first request ended (default: the file's modification time)")
		set.BoolVar(&f.strict, "strict", false, "fail when data is missing, such as a silent replica's or spans that the receiver rejects")
	})
	f.sampling.register(cmd)
	f.follow.register(cmd, 5*time.Second, "rows later than this plus --late are missed, without a notice", func(set *pflag.FlagSet) {
		set.DurationVar(&f.pace.Late, "late", 2*time.Minute, "read everything again after this long, for rows that were flushed late")
		set.DurationVar(&f.pace.Hold, "hold", time.Hour, "wait this long for the rows of a replica that does not answer")
	})
	f.in.register(cmd)
	return cmd
}

func (f *otlpFlags) run(cmd *cobra.Command, ids []string) error {
	if err := f.check(cmd, ids); err != nil {
		return err
	}
	if f.path != "" {
		return f.write(cmd)
	}
	receiver, err := otlp.NewReceiver(f.settings, f.follow.policy(cmd), func(n chtrace.Notice) { f.follow.report(cmd, n) })
	if err != nil {
		return usageError{err}
	}
	f.export.Sink = receiver.Send
	if f.follow.on {
		err = f.keepSending(cmd, receiver)
	} else if err = f.once(cmd); err == nil && receiver.Rejected > 0 && (f.strict || receiver.Rejected == f.export.Sent) {
		err = fmt.Errorf("the receiver rejected %s", notice.Count(receiver.Rejected, "span"))
	}
	if err == nil || f.export.Sent > 0 {
		say(cmd, "Sent %s to %s.", notice.Count(f.export.Sent-receiver.Rejected, "span"), receiver)
	}
	return err
}

// check leaves an export that lacks only its sink.
func (f *otlpFlags) check(cmd *cobra.Command, ids []string) (err error) {
	e := &f.export
	e.Calls = !f.noCalls
	if e.Selection, err = f.in.selection(ids); err != nil {
		return err
	}
	if err := f.follow.check(cmd, &f.in, e.Selection); err != nil {
		return err
	}
	switch name := firstChanged(f.receiver); {
	case e.Gate.Rate < 0 || e.Gate.Count < -1:
		return usagef("--rate must be 0 or more, and --count -1 or more")
	case f.pace.Late < 0 || f.pace.Hold < 0:
		return usagef("--late and --hold cannot be negative")
	case f.path != "" && name != "":
		return usagef("--%s is for a receiver, and --output writes a file. Pass one or the other", name)
	case f.follow.on && f.path != "":
		return usagef("--follow needs a receiver. Pass --endpoint in place of --output")
	case strings.HasSuffix(f.path, ".gz") || strings.HasSuffix(f.path, ".zst"):
		return usagef("--output writes plain JSON. To compress it, pipe from --output -")
	}
	if e.Sampling, err = f.sampling.options(); err != nil {
		return err
	}
	if e.Batching, err = f.settings.Batches(); err != nil {
		return usageError{err}
	}
	if e.Encoder.Resource, err = f.settings.Resource(); err != nil {
		return usageError{err}
	}
	return nil
}

func (f *otlpFlags) write(cmd *cobra.Command) error {
	out := outputFlags{formats: []format{otlpFormat}, chosen: &otlpFormat, path: f.path}
	result, err := out.create(cmd, append(f.in.files(), f.sampling.rulesPath))
	if err != nil {
		return err
	}
	defer result.discard()
	f.export.Batching.Delay = 0 // the same input must give the same lines
	return result.write(nil, func(w io.Writer) error {
		f.export.Sink = otlp.JSON(w)
		return f.once(cmd)
	})
}

func (f *otlpFlags) once(cmd *cobra.Command) error {
	trace, err := f.export.Once(cmd.Context(), requestReader{&f.in, cmd})
	if err != nil {
		return err
	}
	say(cmd, "Kept %s, with %s.", notice.Count(f.export.Kept, "request"), notice.Count(f.export.Sent, "span"))
	return sayNotices(cmd, trace.Notices, f.strict)
}

func (f *otlpFlags) keepSending(cmd *cobra.Command, receiver *otlp.Receiver) error {
	f.pace.Lag = f.follow.lag
	follower, err := f.export.Follow(f.follow.state, f.follow.owner(cmd, f.export.Selection), f.pace, func(notices []chtrace.Notice) { f.follow.report(cmd, notices...) })
	if err != nil {
		return err
	}
	defer follower.Close()
	say(cmd, "Sending to %s the requests that end after %s. Ctrl-C stops.", receiver, follower.Position().Format(time.DateTime))
	return f.follow.run(cmd, &f.in,
		func(ctx context.Context, src *source) error { return follower.Start(ctx, src.requests) },
		func(ctx context.Context, src *source) (follow.Result, error) {
			return follower.Step(ctx, src.requests, time.Now())
		})
}
