package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/flame"
)

func diffCommand() *cobra.Command {
	var in diffFlags
	var out reportFlags
	normalize, limit := false, 20
	cmd := &cobra.Command{
		Use:   "diff BASE NEW",
		Short: "Show what changed between two queries, files or time windows",
		Long: `Compares two profiles by function name, and marks changes that are within sampling noise.
A side is a file if it exists, else a window FROM..TO if it has "..", else a query id;
the prefixes file: and id: settle it. With --input, ids and windows select from those files.`,
		Example: `  chtrace diff FAST_QUERY_ID SLOW_QUERY_ID
  chtrace diff 25h..24h 1h..now --normalize -o diff.html
  chtrace diff before.chtrace after.pb.gz -o diff.pb.gz`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usagef("diff takes two sides, BASE and NEW: each a query id, a file or FROM..TO")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := in.parse(args[0], args[1]); err != nil {
				return err
			}
			result, err := out.create(cmd, slices.Concat(in.files(), in.sides.Files()))
			if err != nil {
				return err
			}
			defer result.discard()
			sides, err := in.readSides(cmd)
			if err != nil {
				return err
			}
			d, err := in.sides.Compare(sides[0], sides[1], normalize)
			if err != nil {
				return err
			}
			if result.name == pprofFormat.name {
				return result.write(d.Notices, d.Pprof().Write)
			}
			if draw := diffDrawers[result.name]; draw != nil {
				return result.write(d.Notices, func(w io.Writer) error { return draw(w, d.Flame()) })
			}
			if result.name == reportJSONFormat.name && !cmd.Flags().Changed("limit") {
				limit = 0
			}
			return result.writeReport(d.Report(limit))
		},
	}
	out.register(cmd, htmlFormat, svgFormat, diffFoldedFormat, pprofFormat)
	flagGroup(cmd, "Comparison", func(set *pflag.FlagSet) {
		set.BoolVar(&normalize, "normalize", false, "compare shares of each side's total")
		set.Var(limitFlag(&limit), "limit", "list this `number` of functions; 0 is all (default 20, or all in JSON)")
		set.Var(durationFlag(&in.periods[0]), "base-period", "--period for the base alone, as a `duration`")
		set.Var(durationFlag(&in.periods[1]), "new-period", "--period for the new side alone, as a `duration`")
	})
	in.register(cmd)
	return cmd
}

var diffFoldedFormat = format{name: "folded", extensions: []string{".folded", ".collapsed"}, advice: "Each stack has two weights, as flamegraph.pl expects of a diff."}

var diffDrawers = map[string]func(io.Writer, flame.Diff) error{
	htmlFormat.name:       flame.WriteDiffHTML,
	svgFormat.name:        flame.WriteDiffSVG,
	diffFoldedFormat.name: flame.WriteDiffFolded,
}
