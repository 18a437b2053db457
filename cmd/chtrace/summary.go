package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/conn"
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
		RunE: selectAndWrite(&f.in, &f.out.outputFlags, f.run),
	}
	f.out.register(cmd, tritonFormat)
	flagGroup(cmd, "Summary", func(set *pflag.FlagSet) {
		set.BoolVarP(&f.each, "each", "t", false, "first list each request's steps and the gaps between them")
		noCallsFlag(set, &f.noCalls)
		set.Var(limitFlag(&f.limit), "limit", "show this `number` of groups, heaviest first; 0 is all (default 10)")
	})
	f.in.register(cmd)
	return cmd
}

func (f *summaryFlags) run(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
	if result.name == tritonFormat.name {
		return f.writeTriton(cmd, sel, result)
	}
	return f.writePhases(cmd, sel, result)
}

func (f *summaryFlags) writePhases(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
	layout := summary.Layout{Markdown: result.name == markdownFormat.name, Width: result.terminalWidth()}
	var listings *summary.Spool
	if f.each {
		var err error
		if listings, err = summary.NewSpool(layout, result.name == reportJSONFormat.name); err != nil {
			return err
		}
		defer listings.Close()
	}
	var all summary.Summary
	trace, err := requestReader{&f.in, cmd}.Read(cmd.Context(), sel, request.Options{Calls: !f.noCalls}, func(r *request.Request) error {
		all.Add(r)
		if f.each {
			return listings.Add(r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	from := summary.Source{Inputs: f.in.inputs, InputFormat: f.in.inputFormat, Server: f.serverWords(), Binaries: f.in.names.offline.Binaries}
	findings := all.Result(f.limit, from.Command).Report(layout)
	findings.Notices = trace.Notices
	if !f.each {
		return result.writeReport(findings)
	}
	return result.write(trace.Notices, func(w io.Writer) error { return listings.WriteBefore(w, findings) })
}

// serverWords returns the server's flags as they were given, with --ask-password in place of any password.
func (f *summaryFlags) serverWords() (words []string) {
	ask := false
	f.in.server.set.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch {
		case !flag.Changed:
		case flag.Name == "ask-password":
			ask = ask || value == "true"
		case flag.Name == "password":
			ask = ask || value != ""
		case flag.Name == "timeout":
			words = append(words, "--timeout", f.in.server.timeout.String())
		case flag.Name == "dsn":
			dsn, had := conn.WithoutPasswords(value)
			words, ask = append(words, "--dsn", dsn), ask || had
		case flag.NoOptDefVal == value && value != "":
			words = append(words, "--"+flag.Name)
		case flag.NoOptDefVal != "":
			words = append(words, "--"+flag.Name+"="+value)
		default:
			words = append(words, "--"+flag.Name, value)
		}
	})
	if ask {
		words = append(words, "--ask-password")
	}
	return words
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
	trace, err := requestReader{&f.in, cmd}.Read(cmd.Context(), sel, request.Options{}, func(r *request.Request) error {
		if r.Origin != request.Triton {
			return notTriton
		}
		all.Add(r)
		return nil
	})
	if err != nil {
		return err
	}
	return result.write(append(trace.Notices, all.Notices()...), all.Write)
}
