package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/follow"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/otlp"
	"github.com/chtrace/chtrace/internal/output"
)

// otlpFlags are the flags of export otlp.
type otlpFlags struct {
	in       sourceFlags
	follow   followFlags
	sampling samplingFlags
	settings otlp.Settings
	receiver *pflag.FlagSet

	path                       string
	gate                       otlp.Gate
	pace                       otlp.Pace
	patience                   time.Duration
	anchor                     time.Time
	queryText, noCalls, strict bool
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
	s := &f.settings
	f.receiver = flagGroup(cmd, "Receiver", func(set *pflag.FlagSet) {
		set.StringVar(&s.Endpoint, "endpoint", "", "send to this `URL`, such as http://collector:4318/v1/traces")
		set.StringArrayVar(&s.Headers, "header", nil, "send this header, as `name=value` (repeatable)")
		set.Var(oneOf(func(i int) { s.Compression = []string{"none", "gzip"}[i] }, "none", "gzip"), "compression", "compress batches: `none|gzip` (default none)")
		set.StringVar(&s.CA, "endpoint-ca", "", "trust the authorities in this PEM `file`")
		set.StringVar(&s.ClientCert, "endpoint-cert", "", "show the client certificate in this PEM `file`")
		set.StringVar(&s.Key, "endpoint-key", "", "the PEM `file` with that certificate's key")
		set.DurationVar(&s.Timeout, "send-timeout", 0, "wait this long for each answer (default 10s)")
		set.DurationVar(&f.patience, "retry-for", time.Minute, "try a batch for this long; --follow never gives up")
		set.DurationVar(&s.Delay, "batch-delay", 0, "let a span wait this long for its batch to fill (default 5s)")
	})
	flagGroup(cmd, "Spans", func(set *pflag.FlagSet) {
		set.StringVarP(&f.path, "output", "o", "", "write OTLP JSON to this `file` instead; - is stdout")
		set.StringArrayVar(&s.Resources, "resource", nil, "give every resource this attribute, as `key=value` (repeatable)")
		set.BoolVar(&f.queryText, "include-query-text", false, "send queries with their literals, which may be private")
		set.BoolVar(&f.noCalls, "no-calls", false, "leave out instrumented functions, and so do not read trace_log")
		set.Int64Var(&f.gate.Rate, "rate", 1, "send every `N`th request; those with a caller's trace context always pass, and 0 sends only those")
		set.Int64Var(&f.gate.Count, "count", -1, "let --rate pass only this `number` of requests; -1 is no limit")
		set.IntVar(&s.Batch, "batch-size", 0, "put at most this `number` of spans in a batch (default 512)")
		set.IntVar(&s.Queue, "queue-size", 0, "pause reading while this `number` of spans waits (default 2048)")
		set.Var(timeFlag(&f.anchor), "anchor", "the `time` at which a Triton file's first request ended (default: the file's modification time)")
		set.BoolVar(&f.strict, "strict", false, "fail when data is missing, such as a silent replica's or spans that the receiver rejects")
	})
	f.sampling.register(cmd)
	f.follow.register(cmd, 5*time.Second, func(set *pflag.FlagSet) {
		set.DurationVar(&f.pace.Late, "late", 2*time.Minute, "read everything again after this long, for rows that were flushed late")
		set.DurationVar(&f.pace.Hold, "hold", time.Hour, "wait this long for the rows of a replica that does not answer")
	})
	f.in.register(cmd)
	return cmd
}

func (f *otlpFlags) run(cmd *cobra.Command, ids []string) error {
	export, err := f.export(ids)
	if err != nil {
		return err
	}
	if f.path != "" {
		return f.write(cmd, export)
	}
	transport, compress, err := f.settings.Transport()
	if err != nil {
		return usageError{err}
	}
	transport.Forever, transport.Patience, transport.OnRetry = f.follow.on, f.patience, sayRetry(cmd)
	receiver, err := otlp.NewReceiver(transport, compress, func(n chtrace.Notice) { f.follow.report(cmd, []chtrace.Notice{n}) })
	if err != nil {
		return usageError{err}
	}
	export.Sink = receiver.Send
	if f.follow.on {
		err = f.keepSending(cmd, export, receiver)
	} else {
		err = f.once(cmd, export)
	}
	if err == nil || export.Sent > 0 {
		say(cmd, "Sent %s to %s.", notice.Count(export.Sent-receiver.Rejected, "span"), receiver)
	}
	if err == nil && !f.follow.on && receiver.Rejected > 0 && (f.strict || receiver.Rejected == export.Sent) {
		return fmt.Errorf("the receiver rejected %s", notice.Count(receiver.Rejected, "span"))
	}
	return err
}

// export checks the flags, and returns an export that lacks only its sink.
func (f *otlpFlags) export(ids []string) (e *otlp.Export, err error) {
	e = &otlp.Export{Calls: !f.noCalls, Gate: f.gate, Encoder: otlp.Encoder{QueryText: f.queryText, Anchor: f.anchorOf}}
	if e.Selection, err = f.in.selection(ids); err != nil {
		return nil, err
	}
	if err := f.follow.check(&f.in, e.Selection); err != nil {
		return nil, err
	}
	switch name := firstChanged(f.receiver); {
	case f.gate.Rate < 0 || f.gate.Count < -1:
		return nil, usagef("--rate must be 0 or more, and --count -1 or more")
	case f.pace.Late < 0 || f.pace.Hold < 0 || f.patience < 0:
		return nil, usagef("--late, --hold and --retry-for cannot be negative")
	case f.path != "" && name != "":
		return nil, usagef("--%s is for a receiver, and --output writes a file. Pass one or the other", name)
	case f.follow.on && f.path != "":
		return nil, usagef("--follow needs a receiver. Pass --endpoint in place of --output")
	case f.follow.on && (f.strict || f.receiver.Changed("retry-for")):
		return nil, usagef("--follow outlasts outages, so it takes neither --strict nor --retry-for")
	case strings.HasSuffix(f.path, ".gz") || strings.HasSuffix(f.path, ".zst"):
		return nil, usagef("--output writes plain JSON. To compress it, pipe from --output -")
	}
	if e.Sampling, err = f.sampling.options(); err != nil {
		return nil, err
	}
	if e.Batching, err = f.settings.Batches(); err != nil {
		return nil, usageError{err}
	}
	if e.Encoder.Resource, err = f.settings.Resource(); err != nil {
		return nil, usageError{err}
	}
	return e, nil
}

func (f *otlpFlags) anchorOf(file string) time.Time {
	if !f.anchor.IsZero() {
		return f.anchor
	}
	if info, err := os.Stat(file); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

func (f *otlpFlags) write(cmd *cobra.Command, export *otlp.Export) error {
	export.Batching.Delay = 0 // the same input must give the same lines
	fill := func(w io.Writer) error {
		export.Sink = otlp.JSON(w)
		return f.once(cmd, export)
	}
	if f.path == "-" {
		return fill(cmd.OutOrStdout())
	}
	file, err := output.Create(f.path, append(f.in.files(), f.sampling.rulesPath))
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := file.Commit(cmd.Context(), fill); err != nil {
		return err
	}
	say(cmd, "Wrote %s to %s.", notice.Count(export.Sent, "span"), f.path)
	return nil
}

func (f *otlpFlags) once(cmd *cobra.Command, export *otlp.Export) error {
	src, err := f.in.open(cmd)
	if err != nil {
		return err
	}
	defer src.close()
	trace, err := export.Once(cmd.Context(), src.requests)
	if err != nil {
		return explainEmpty(cmd, err)
	}
	if export.Read == 0 {
		_ = report(cmd, trace.Notices, false) // fails only if strict
		return fmt.Errorf("no requests in %s match the selection. %s", src.name, trace.WhyEmpty)
	}
	say(cmd, "Read %s: %s, of which %d kept", src.name, notice.Count(export.Read, "request"), export.Kept)
	return report(cmd, trace.Notices, f.strict)
}

func (f *otlpFlags) keepSending(cmd *cobra.Command, export *otlp.Export, receiver *otlp.Receiver) error {
	file, progress, err := follow.Open[otlp.Progress](f.follow.state, f.follow.owner(cmd, &f.in, export.Selection))
	if err != nil {
		return err
	}
	defer file.Close()
	progress = cmp.Or(progress, otlp.NewProgress(cmp.Or(export.Selection.Since, time.Now())))
	f.pace.Lag = f.follow.lag
	follower, err := export.Follow(progress, f.pace, file.Save, func(notices []chtrace.Notice) { f.follow.report(cmd, notices) })
	if err != nil {
		return fmt.Errorf("cannot resume from the state %s: %w", f.follow.state, err)
	}
	say(cmd, "Sending to %s the requests that end after %s. Ctrl-C stops.", receiver, time.Unix(progress.Fresh, 0).Format(time.DateTime))
	started := false
	return f.follow.run(cmd, &f.in, func(ctx context.Context, src *source) (follow.Result, error) {
		// The start is saved before the first window is ripe, or a crash in between would move it.
		if !started {
			if err := follower.Save(); err != nil {
				return follow.Result{}, follow.Fatal(err)
			}
			started = true
		}
		return follower.Step(ctx, src.requests, time.Now())
	})
}
