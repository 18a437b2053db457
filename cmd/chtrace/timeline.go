package main

import (
	"cmp"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/timeline"
)

const timelineAdvice = "Open it in https://ui.perfetto.dev or speedscope."

var (
	chromeFormat     = format{name: "json", extensions: []string{".json"}, advice: timelineAdvice}
	chromeGzipFormat = format{name: "json.gz", extensions: []string{".json.gz"}, binary: true, advice: timelineAdvice}
)

func timelineCommand() *cobra.Command {
	var in sourceFlags
	var out outputFlags
	options := timeline.Options{View: &in.names.view}
	cmd := &cobra.Command{
		Use:   "timeline [QUERY_ID...]",
		Short: "Write a timeline of XRay calls, for Perfetto and speedscope",
		Long:  "Pairs the Entry and Exit rows of SYSTEM INSTRUMENT into calls, with a process for each replica and a track for each thread.",
		Example: `  chtrace timeline QUERY_ID -o trace.json
  chtrace timeline -i dump.tsv.zst --no-stacks -o trace.json.gz`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			sel, err := in.selection(ids)
			if err != nil {
				return err
			}
			result, err := out.create(cmd, in.files())
			if err != nil {
				return err
			}
			defer result.discard()
			src, err := in.open(cmd)
			if err != nil {
				return err
			}
			defer src.close()
			t, err := timeline.Read(cmd.Context(), src, sel, options)
			if err != nil {
				return err
			}
			if t.Empty() {
				t.Trace.Notices = t.Notices
				return explainEmpty(cmd, &notice.EmptyError{Type: chtrace.Instrumentation, Trace: t.Trace})
			}
			say(cmd, "Read %s: %s and %s.", src.name, notice.Count(t.Calls, "call"), notice.Count(t.Instants, "instant"))
			return result.write(t.Notices, func(w io.Writer) error {
				if result.name == chromeFormat.name {
					return t.WriteChrome(w)
				}
				z := gzip.NewWriter(w)
				return cmp.Or(t.WriteChrome(z), z.Close())
			})
		},
	}
	out.register(cmd, chromeFormat, chromeGzipFormat)
	flagGroup(cmd, "Timeline", func(set *pflag.FlagSet) {
		set.BoolVar(&options.NoStacks, "no-stacks", false, "leave out each call's stack, for a much smaller file")
	})
	in.register(cmd)
	return cmd
}
