package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/summary"
	"github.com/chtrace/chtrace/internal/triton"
)

var tritonFormat = format{name: "triton", extensions: []string{".txt"}}

// summaryFlags are the flags of the summary command.
type summaryFlags struct {
	in      sourceFlags
	out     reportFlags
	limit   int
	each    bool
	noCalls bool
}

func summaryCommand() *cobra.Command {
	f := &summaryFlags{limit: 10}
	cmd := &cobra.Command{
		Use:   "summary [QUERY_ID...]",
		Short: "Show where requests spend their time, phase by phase",
		Long:  "Groups ClickHouse queries, Triton requests or OTLP traces by kind, and prints a tree of phases for each.",
		Example: `  chtrace summary --since 1h
  chtrace summary QUERY_ID --each
  chtrace summary -i trace.json --format triton`,
		RunE: f.run,
	}
	f.out.register(cmd, tritonFormat)
	flagGroup(cmd, "Summary", func(set *pflag.FlagSet) {
		set.BoolVarP(&f.each, "each", "t", false, "first list each request's steps and the gaps between them")
		set.BoolVar(&f.noCalls, "no-calls", false, "leave out instrumented functions, and so do not read trace_log")
		set.Var(limitFlag(&f.limit), "limit", "show this `number` of groups, heaviest first; 0 is all (default 10)")
	})
	f.in.register(cmd)
	return cmd
}

func (f *summaryFlags) run(cmd *cobra.Command, ids []string) error {
	sel, err := f.in.selection(ids)
	if err != nil {
		return err
	}
	result, err := f.out.create(cmd, f.in.files())
	if err != nil {
		return err
	}
	defer result.discard()
	if result.name == tritonFormat.name {
		return f.writeTriton(cmd, sel, result)
	}
	return f.writePhases(cmd, sel, result)
}

// read returns the notices, and fails if nothing is selected.
func (f *summaryFlags) read(cmd *cobra.Command, sel chtrace.Selection, o request.Options, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	src, err := f.in.open(cmd)
	if err != nil {
		return nil, err
	}
	defer src.close()
	count := 0
	trace, err := src.requests.Read(cmd.Context(), sel, o, func(r *request.Request) error {
		count++
		return visit(r)
	})
	if err != nil {
		return nil, explainEmpty(cmd, err)
	}
	if count == 0 {
		_ = report(cmd, trace.Notices, false) // fails only if strict
		advice := "Without an id or a time, a server gives its last 15 minutes."
		if len(f.in.inputs) > 0 {
			advice = "Requests come from a bundle, a Triton trace file or OTLP JSON."
		}
		return nil, fmt.Errorf("no requests in %s match the selection. %s %s", src.name, trace.WhyEmpty, advice)
	}
	say(cmd, "Read %s: %s", src.name, notice.Count(count, "request"))
	return trace.Notices, nil
}

func (f *summaryFlags) writePhases(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
	layout := summary.Layout{Markdown: result.name == markdownFormat.name, Width: result.terminalWidth()}
	var listings *listingSpool
	if f.each {
		var err error
		if listings, err = newListingSpool(result.name, layout); err != nil {
			return err
		}
		defer listings.close()
	}
	var all summary.Summary
	notices, err := f.read(cmd, sel, request.Options{Calls: !f.noCalls}, func(r *request.Request) error {
		all.Add(r)
		if f.each {
			return listings.add(r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	findings := all.Result(f.limit, f.in.commandShowing).Report(layout)
	findings.Notices = notices
	if !f.each {
		return result.writeReport(findings)
	}
	return result.write(notices, func(w io.Writer) error { return listings.writeBefore(w, findings) })
}

func (f *summaryFlags) writeTriton(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
	notTriton := usageError{errors.New("--format triton is only for Triton trace files. Name those alone with --input, or choose table, markdown or json")}
	if len(f.in.inputs) == 0 {
		return notTriton
	}
	if cmd.Flags().Changed("limit") {
		return usagef("--format triton shows every model. Leave out --limit")
	}
	all := triton.NewSummary(f.each)
	notices, err := f.read(cmd, sel, request.Options{}, func(r *request.Request) error {
		if r.Origin != request.Triton {
			return notTriton
		}
		all.Add(r)
		return nil
	})
	if err != nil {
		return err
	}
	return result.write(append(notices, all.Notices()...), all.Write)
}
