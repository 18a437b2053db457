package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/request"
)

func noCallsFlag(set *pflag.FlagSet, noCalls *bool) {
	set.BoolVar(noCalls, "no-calls", false, "leave out instrumented functions, and so do not read trace_log")
}

// A requestReader is the [request.Source] of a command that reads once. It opens
// the source, says what it read, and fails if nothing is selected.
type requestReader struct {
	in  *sourceFlags
	cmd *cobra.Command
}

func (r requestReader) Read(ctx context.Context, sel chtrace.Selection, o request.Options, visit func(*request.Request) error) (*chtrace.Trace, error) {
	src, err := r.in.open(r.cmd)
	if err != nil {
		return nil, err
	}
	defer src.close()
	count := 0
	trace, err := src.requests.Read(ctx, sel, o, func(r *request.Request) error {
		count++
		return visit(r)
	})
	if err != nil {
		return nil, explainEmpty(r.cmd, err)
	}
	if count > 0 {
		say(r.cmd, "Read %s: %s", src.name, notice.Count(count, "request"))
		return trace, nil
	}
	_ = sayNotices(r.cmd, trace.Notices, false) // fails only if strict
	advice := trace.WhyEmpty
	switch {
	case len(r.in.inputs) > 0:
		advice = "Requests come from a bundle, which chtrace dump writes, a Triton trace file or OTLP JSON. With one of those, check the ids and filters"
	case len(sel.QueryIDs) == 0 && !sel.Last && sel.Since.IsZero() && sel.Until.IsZero():
		advice = strings.TrimSuffix(advice, ".") + ". Without an id or a time, a server gives its last 15 minutes"
	}
	return nil, fmt.Errorf("no requests in %s match the selection. %s", src.name, advice)
}
