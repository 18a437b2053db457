package main

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/bundle"
	"github.com/chtrace/chtrace/internal/notice"
)

var bundleFormat = format{name: "bundle", extensions: []string{".chtrace", ".zip"}, binary: true, advice: "See what it holds with: chtrace queries -i FILE"}

func dumpCommand() *cobra.Command {
	var in sourceFlags
	var out outputFlags
	var withText bool
	cmd := &cobra.Command{
		Use:   "dump [QUERY_ID...]",
		Short: "Save the selection in one portable file",
		Long:  "Writes the selection's rows, the names of their frames and what the logs say of its queries, with their spans and metrics, to a bundle, which other commands read with --input.",
		Example: `  chtrace dump QUERY_ID -o slow.chtrace
  chtrace dump --since 1h --type cpu,memory --include-query-text
  chtrace dump -i dump.tsv.zst --binary clickhouse -o named.chtrace`,
		RunE: selectAndWrite(&in, &out, func(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
			src, err := in.open(cmd)
			if err != nil {
				return err
			}
			defer src.close()
			draft, err := bundle.Collect(cmd.Context(), src, sel)
			if err != nil {
				return err
			}
			defer draft.Close()
			// Queries without rows still give a timeline and a summary.
			if len(draft.Rows) == 0 && (len(sel.Types) > 0 || len(draft.Trace.Queries) == 0) {
				empty := &notice.EmptyError{Trace: draft.Trace}
				if len(sel.Types) > 0 {
					empty.Type = sel.Types[0]
				}
				return explainEmpty(cmd, empty)
			}
			say(cmd, "Read %s: %s.", src.name, draft.Summary())
			if len(draft.Rows) == 0 && draft.Trace.WhyEmpty != "" {
				say(cmd, "%s", draft.Trace.WhyEmpty)
			}
			say(cmd, "%s", draft.Disclosure(withText))
			return result.write(draft.Notices(), func(w io.Writer) error { return draft.Write(cmd.Context(), w, withText) })
		}),
	}
	out.register(cmd, bundleFormat)
	flagGroup(cmd, "Bundle", func(set *pflag.FlagSet) {
		set.BoolVar(&withText, "include-query-text", false, "also save the queries' text and shapes, and user names")
		set.Var(traceTypesFlag(&in.sel.Types), "type", "save only rows of this trace `type` (repeatable)")
	})
	in.register(cmd)
	return cmd
}
