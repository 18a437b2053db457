package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/refill"
	"github.com/chtrace/chtrace/internal/rows"
)

var (
	jsonRowsFormat = format{name: "jsonl", extensions: []string{".jsonl", ".ndjson", ".json"}}
	tsvRowsFormat  = format{name: "tsv", extensions: []string{".tsv"}}
)

func symbolizeCommand() *cobra.Command {
	var in sourceFlags
	var out outputFlags
	cmd := &cobra.Command{
		Use:   "symbolize [QUERY_ID...] -i FILE",
		Short: "Write a dump's rows again, with symbols and lines filled",
		Long:  "Writes a dump's rows again with symbols and lines filled from a debug file, and every other column unchanged.",
		Example: `  chtrace symbolize -i dump.tsv.zst --binary clickhouse.debug -o named.jsonl
  chtrace symbolize -i - --binary clickhouse-common-static-dbg.deb --format tsv -o -`,
		PreRunE: func(*cobra.Command, []string) error {
			if len(in.inputs) == 0 {
				return usagef("name the dump with --input")
			}
			return nil
		},
		RunE: selectAndWrite(&in, &out, func(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
			in.beginFiles(cmd)
			encoding := rows.JSONEachRow
			if result.name == tsvRowsFormat.name {
				encoding = rows.TSV
			}
			copied, err := refill.Read(cmd.Context(), in.dumps(), sel, encoding)
			if err != nil {
				return err
			}
			defer copied.Close()
			for _, resolver := range in.names.resolvers(nil) {
				if err := resolver.Resolve(cmd.Context(), copied.Trace); err != nil {
					return err
				}
			}
			say(cmd, "Read %s: %s.", notice.List(in.inputs), notice.Count(copied.Rows, "row"))
			result.advice = `Insert it with: clickhouse-client --query "INSERT INTO my_trace_log FORMAT ` + copied.Format() + `" < FILE`
			return result.write(slices.Concat(copied.Trace.Notices, frames.Doubts(copied.Trace)), copied.Write)
		}),
	}
	out.register(cmd, jsonRowsFormat, tsvRowsFormat)
	in.registerFiles(cmd)
	in.names.registerDebugFiles(cmd)
	return cmd
}
