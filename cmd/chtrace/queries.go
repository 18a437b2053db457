package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/querylist"
)

func queriesCommand() *cobra.Command {
	var in sourceFlags
	var out reportFlags
	options := querylist.Options{Limit: 20}
	cmd := &cobra.Command{
		Use:   "queries [QUERY_ID...]",
		Short: "List the queries and background jobs that have rows",
		Long:  "Lists each initial query that has rows, with its child queries folded in, and then merges and other background work by kind and table.",
		Example: `  chtrace queries
  chtrace queries --since 1h --sort memory --limit 5
  chtrace queries --since 24h --by shape
  chtrace queries -i dump.chtrace --format json`,
		RunE: selectAndWrite(&in, &out.outputFlags, func(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
			// No frame is shown, so none may be looked up.
			src, err := in.openUnnamed(cmd)
			if err != nil {
				return err
			}
			defer src.close()
			list, err := querylist.Read(cmd.Context(), src, sel, options)
			if err != nil {
				return explainEmpty(cmd, err)
			}
			say(cmd, "Read %s: %s", src.name, list.Summary())
			return result.writeReport(list.Report(time.Local))
		}),
	}
	out.register(cmd)
	flagGroup(cmd, "List", func(set *pflag.FlagSet) {
		set.Var(oneOf(func(i int) { options.ByShape = i == 1 }, "query", "shape"), "by", "a line for each `query|shape`; a shape is the text without its literals (default query)")
		set.Var(oneOf(func(i int) { options.Order = querylist.Order(i) }, querylist.OrderNames...), "sort",
			"the `order`, largest or latest first: "+strings.Join(querylist.OrderNames, ", ")+" (default samples)")
		set.Var(limitFlag(&options.Limit), "limit", "show this `number` of lines in each table; 0 is all (default 20)")
		set.Var(traceTypesFlag(&in.sel.Types), "type", "count only rows of this trace `type` (repeatable)")
	})
	in.registerFiles(cmd)
	in.server.register(cmd)
	return cmd
}

// openUnnamed is open for a read that needs no stacks. A server then gives no frames, but files still do.
func (f *sourceFlags) openUnnamed(cmd *cobra.Command) (*source, error) {
	src, err := f.open(cmd)
	if err == nil && len(f.inputs) > 0 {
		src.Source = f.dumps()
	}
	return src, err
}

func traceTypesFlag(types *[]chtrace.Type) parsed {
	return eachOf(func(s string) error {
		t, known := chtrace.ParseType(s)
		if !known {
			return errors.New("it must be a trace type, such as CPU, Real or Memory")
		}
		if !slices.Contains(*types, t) {
			*types = append(*types, t)
		}
		return nil
	})
}
