package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/flame"
)

var (
	svgFormat    = format{name: "svg", extensions: []string{".svg"}, advice: "Open it in a browser."}
	foldedFormat = format{name: "folded", extensions: []string{".folded", ".collapsed", ".txt"}, advice: "speedscope and other flame graph tools read it."}
)

func flamegraphCommand() *cobra.Command {
	var in profileFlags
	var out outputFlags
	cmd := &cobra.Command{
		Use:   "flamegraph [QUERY_ID...]",
		Short: "Draw a flame graph",
		Long:  "Draws a flame graph of the selection. Its widths count samples for CPU and Real, and bytes for memory.",
		Example: `  chtrace flamegraph QUERY_ID -o flame.svg
  chtrace flamegraph --last --type real
  chtrace flamegraph -i dump.tsv.zst -o stacks.folded`,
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
			p, err := in.read(cmd, sel)
			if err != nil {
				return err
			}
			return result.write(p.Notices, func(w io.Writer) error {
				if result.name == foldedFormat.name {
					return flame.WriteFolded(w, p)
				}
				return flame.WriteSVG(w, p, title(p.Type, sel))
			})
		},
	}
	out.register(cmd, svgFormat, foldedFormat)
	in.register(cmd)
	return cmd
}
