package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/top"
)

func topCommand() *cobra.Command {
	var in profileFlags
	var out reportFlags
	var options top.Options
	cmd := &cobra.Command{
		Use:   "top [QUERY_ID...]",
		Short: "List the heaviest functions, stacks, threads, queries, tables or waits",
		Long:  "Lists where the selection's weight lies: samples for CPU and Real, and bytes for memory.",
		Example: `  chtrace top QUERY_ID
  chtrace top --since 1h --by table --format markdown
  chtrace top --by wait --hide-idle`,
		RunE: selectAndWrite(&in.sourceFlags, &out.outputFlags, func(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
			if options.By == top.ByWait {
				if in.options.Type != "" && in.options.Type != chtrace.Real {
					return usagef("only Real samples show waits. Leave out --type")
				}
				in.options.Type = chtrace.Real
			}
			if !cmd.Flags().Changed("limit") {
				options.Limit = defaultLimit(options.By)
			}
			in.options.Labels = options.By.Labels()
			p, err := in.read(cmd, sel)
			if empty := notice.IsEmpty(err); empty != nil && options.By == top.ByWait {
				empty.Without = "--by wait"
			}
			if err != nil {
				return err
			}
			return result.writeReport(top.Rank(p, options).Report())
		}),
	}
	out.register(cmd)
	flagGroup(cmd, "Ranking", func(set *pflag.FlagSet) {
		set.Var(oneOf(func(i int) { options.By = top.By(i) }, top.Names...), "by", "a row for each `kind`: "+strings.Join(top.Names, ", ")+" (default function)")
		set.Var(oneOf(func(i int) { options.Cumulative = i == 1 }, "self", "total"), "sort", "order functions and lines by `self|total` (default self)")
		set.Var(limitFlag(&options.Limit), "limit", "show this `number` of rows; 0 is all (default 20, or 5 stacks, or 5 callers of each wait)")
	})
	in.register(cmd)
	return cmd
}

// defaultLimit is lower where a row takes many lines.
func defaultLimit(by top.By) int {
	if by == top.ByStack || by == top.ByWait {
		return 5
	}
	return 20
}
