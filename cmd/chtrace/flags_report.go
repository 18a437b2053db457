package main

import (
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/report"
)

var (
	tableFormat      = format{name: "table", extensions: []string{".txt"}}
	markdownFormat   = format{name: "markdown", extensions: []string{".md", ".markdown"}}
	reportJSONFormat = format{name: "json", extensions: []string{".json"}}
)

// reportFlags are the output flags of a command whose result is read in the terminal.
type reportFlags struct{ outputFlags }

// register adds the flags. A command writes any further formats itself.
func (f *reportFlags) register(cmd *cobra.Command, further ...format) {
	f.toStdout = true
	f.outputFlags.register(cmd, append([]format{tableFormat, markdownFormat, reportJSONFormat}, further...)...)
}

// writeReport is write for a result of [reportFlags].
func (r *result) writeReport(findings *report.Report) error {
	return r.write(findings.Notices, func(w io.Writer) error { return r.render(w, findings) })
}

func (r *result) render(w io.Writer, findings *report.Report) error {
	switch r.name {
	case markdownFormat.name:
		return findings.WriteMarkdown(w)
	case reportJSONFormat.name:
		return findings.WriteJSON(w)
	}
	return findings.WriteText(w, r.terminalWidth())
}

// terminalWidth is 0 for a file or a pipe.
func (r *result) terminalWidth() int {
	if out, ok := r.cmd.OutOrStdout().(descriptor); ok && r.file == nil {
		if width, _, err := term.GetSize(int(out.Fd())); err == nil {
			return width
		}
	}
	return 0
}
