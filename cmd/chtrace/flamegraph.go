package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/flame"
)

var (
	htmlFormat   = format{name: "html", extensions: []string{".html", ".htm"}, advice: "Open it in a browser.", open: openInBrowser}
	svgFormat    = format{name: "svg", extensions: []string{".svg"}, advice: "Open it in a browser.", open: openInBrowser}
	foldedFormat = format{name: "folded", extensions: []string{".folded", ".collapsed", ".txt"}, advice: "speedscope and other flame graph tools read it."}
)

func flamegraphCommand() *cobra.Command {
	var in profileFlags
	var out outputFlags
	cmd := &cobra.Command{
		Use:   "flamegraph [QUERY_ID...]",
		Short: "Draw a flame graph",
		Long: "Draws a flame graph of the selection. Its widths count samples for CPU and Real, and bytes for memory.\n" +
			"The HTML page works offline, and holds every trace type and replica of the selection.",
		Example: `  chtrace flamegraph QUERY_ID --open
  chtrace flamegraph --last --type real -o flame.svg
  chtrace flamegraph -i dump.tsv.zst -o stacks.folded`,
		RunE: selectAndWrite(&in.sourceFlags, &out, func(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
			if result.name == htmlFormat.name {
				return writeFlamePage(cmd, &in, sel, result)
			}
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
		}),
	}
	out.register(cmd, htmlFormat, svgFormat, foldedFormat)
	in.register(cmd)
	return cmd
}

func writeFlamePage(cmd *cobra.Command, in *profileFlags, sel chtrace.Selection, result *result) error {
	// Keeping queries apart costs little when they are few.
	if len(sel.QueryIDs) > 0 || sel.Last {
		in.options.Labels |= chtrace.QueryDetails
	}
	profiles, err := in.readAll(cmd, sel)
	if err != nil {
		return err
	}
	return result.write(profiles[0].Notices, func(w io.Writer) error {
		return flame.WriteHTML(w, flame.Page{Title: title(profiles[0].Type, sel), Profiles: profiles})
	})
}
