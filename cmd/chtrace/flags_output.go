package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/browser"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/output"
	"github.com/chtrace/chtrace/internal/progress"
	"github.com/chtrace/chtrace/internal/safetext"
)

// A format is a kind of result file.
type format struct {
	name       string
	extensions []string // the first is the default
	binary     bool
	advice     string // how to open the file
	// open shows the written file, for --open. It is nil if nothing can, and may serve until the command is interrupted.
	open func(cmd *cobra.Command, path string) error
}

// openInBrowser opens a format that a browser shows by itself.
func openInBrowser(_ *cobra.Command, path string) error { return browser.Open(path) }

// openAddress opens an address that was just printed, and that is served whether or not a browser starts.
func openAddress(cmd *cobra.Command, address string) {
	if err := browser.Open(address); err != nil {
		say(cmd, "Open that address yourself: %v", err)
	}
}

// outputFlags say where a result goes, and in which format.
type outputFlags struct {
	formats []format // the first is the default
	path    string
	chosen  *format
	strict  bool
	show    bool // --open
	// toStdout makes stdout the default, instead of a file named after the command.
	toStdout bool
}

func (f *outputFlags) register(cmd *cobra.Command, formats ...format) {
	f.formats = formats
	byDefault := cmd.Name() + formats[0].extensions[0]
	if f.toStdout {
		byDefault = "stdout"
	}
	flagGroup(cmd, "Output", func(set *pflag.FlagSet) {
		set.StringVarP(&f.path, "output", "o", "", fmt.Sprintf("write this `file`, whose extension picks the format; - is stdout (default %s)", byDefault))
		set.Var(oneOf(func(i int) { f.chosen = &formats[i] }, f.names()...), "format", "the format's `name`, whatever the extension: "+strings.Join(f.names(), ", "))
		set.BoolVar(&f.strict, "strict", false, "fail when data is missing, such as a silent replica's")
		if f.openable() != nil {
			set.BoolVar(&f.show, "open", false, "open the result in a browser: the one that $BROWSER names, or the system's")
		}
	})
}

// openable returns the first format that --open can show, or nil.
func (f *outputFlags) openable() *format {
	if i := slices.IndexFunc(f.formats, func(format format) bool { return format.open != nil }); i >= 0 {
		return &f.formats[i]
	}
	return nil
}

func (f *outputFlags) names() (names []string) {
	for _, format := range f.formats {
		names = append(names, format.name)
	}
	return names
}

// A result is an output that is ready to be written.
type result struct {
	format
	cmd    *cobra.Command
	path   string
	file   *output.File // nil for stdout
	strict bool
	show   bool
}

// create settles the path and the format, and checks that the result can be written.
// The caller must call discard.
func (f *outputFlags) create(cmd *cobra.Command, inputs []string) (*result, error) {
	r := &result{format: *cmp.Or(f.chosen, &f.formats[0]), cmd: cmd, path: f.path, strict: f.strict, show: f.show}
	if f.show {
		if r.path == "-" {
			return nil, usagef("--open needs a file, and --output - writes none. Drop one of them")
		}
		r.format = *cmp.Or(f.chosen, f.openable())
	}
	if r.path == "-" || r.path == "" && f.toStdout && !f.show {
		if out, ok := cmd.OutOrStdout().(descriptor); ok && r.binary && term.IsTerminal(int(out.Fd())) {
			return nil, usagef("%s is a binary format, and stdout is a terminal. Redirect it, or name a file with --output", r.name)
		}
		return r, nil
	}
	if info, err := os.Stat(r.path); r.path == "" || err == nil && info.IsDir() || os.IsPathSeparator(r.path[len(r.path)-1]) {
		r.path = filepath.Join(r.path, cmd.Name()+r.extensions[0])
	} else if f.chosen == nil && filepath.Ext(r.path) != "" {
		var known []string
		i := slices.IndexFunc(f.formats, func(format format) bool {
			known = append(known, format.extensions[0])
			return slices.ContainsFunc(format.extensions, func(e string) bool { return strings.HasSuffix(strings.ToLower(r.path), e) })
		})
		if i < 0 {
			return nil, usagef("cannot tell the format from the name %s. End it with %s, or pass --format", r.path, strings.Join(known, " or "))
		}
		r.format = f.formats[i]
	}
	if f.show && r.open == nil {
		return nil, usagef("--open cannot show the %s format. Drop it, or write %s", r.name, f.openable().name)
	}
	var err error
	r.file, err = output.Create(r.path, inputs)
	return r, err
}

func (r *result) discard() {
	if r.file != nil {
		r.file.Discard()
	}
}

// write reports the notices and then, unless --strict forbids it, writes the result.
func (r *result) write(notices []chtrace.Notice, write func(io.Writer) error) error {
	if err := sayNotices(r.cmd, notices, r.strict); err != nil {
		return err
	}
	line := progress.From(r.cmd.Context())
	line.Begin("Writing", nil)
	defer line.End()
	if r.file == nil {
		return write(output.Interruptible(r.cmd.Context(), r.cmd.OutOrStdout()))
	}
	if err := r.file.Commit(r.cmd.Context(), write); err != nil {
		return err
	}
	line.End()
	if r.show {
		say(r.cmd, "Wrote %s.", r.path)
		return r.open(r.cmd, r.path)
	}
	say(r.cmd, "%s", strings.TrimSpace("Wrote "+r.path+". "+strings.ReplaceAll(r.advice, "FILE", safetext.ShellWord(r.path))))
	return nil
}

// sayNotices prints notices. If strict, one about missing data is an error.
func sayNotices(cmd *cobra.Command, notices []chtrace.Notice, strict bool) error {
	var missing []string
	for _, n := range notices {
		say(cmd, "Notice [%s]: %s", n.Code, n.Message)
		if n.MissingData && !slices.Contains(missing, n.Code) {
			missing = append(missing, n.Code)
		}
	}
	if strict && len(missing) > 0 {
		return fmt.Errorf("data is missing (%s), and --strict was given. Without it, the rest is used", strings.Join(missing, ", "))
	}
	return nil
}

// explainEmpty prints the notices of a read that found nothing, since they often hold the cause.
func explainEmpty(cmd *cobra.Command, err error) error {
	if empty := notice.IsEmpty(err); empty != nil {
		_ = sayNotices(cmd, empty.Trace.Notices, false) // fails only if strict
	}
	return err
}
