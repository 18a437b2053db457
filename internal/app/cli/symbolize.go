package cli

import (
	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/source/rows"
)

var (
	jsonRowsFormat = format{name: "jsonl", extensions: []string{".jsonl", ".ndjson", ".json"}}
	tsvRowsFormat  = format{name: "tsv", extensions: []string{".tsv"}}
)

func symbolizeCommand(e env.Env) *cobra.Command {
	var in sourceFlags
	var out outputFlags
	cmd := &cobra.Command{
		Use:   "symbolize [QUERY_ID...] -i FILE",
		Short: "Write a dump's rows again, with symbols and lines filled",
		Long: "Writes a dump's rows again with symbols and lines filled from a debug file, " +
			"and every other column unchanged.",
		Example: `  chtrace symbolize -i dump.tsv.zst --binary clickhouse.debug -o named.jsonl
  chtrace symbolize -i - --binary clickhouse-common-static-dbg.deb --format tsv -o -`,
		PreRunE: func(*cobra.Command, []string) error {
			if len(in.inputs) == 0 {
				return usagef("name the dump with --input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, ids []string) error {
			return ask(cmd, ids, &in, &out, writeNamedRows)
		},
	}
	out.register(cmd, e, jsonRowsFormat, tsvRowsFormat)
	in.registerFiles(cmd, e)
	in.names.registerDebugFiles(cmd)
	return cmd
}

func writeNamedRows(q question) error {
	encoding := rows.JSONEachRow
	if q.result.name == tsvRowsFormat.name {
		encoding = rows.TSV
	}
	copied, err := q.inspector.Symbolize(q.cmd.Context(), q.spec, encoding)
	if err != nil {
		return err
	}
	defer copied.Close()
	q.sayRead(human.Count(copied.Rows, "row"))
	q.result.advice = `Insert it with: clickhouse-client --query "INSERT INTO my_trace_log FORMAT ` + copied.Format() + `" < FILE`
	return q.result.write(copied.Trace.Notices, copied.Write)
}
