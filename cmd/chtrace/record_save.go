package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/files"
	"github.com/chtrace/chtrace/internal/flame"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/record"
	"github.com/chtrace/chtrace/internal/timeline"
	"github.com/chtrace/chtrace/internal/top"
)

// recordOutputs are the files of a recording, made before its query runs.
type recordOutputs struct {
	bundle, page, calls *result
	// said holds the notices that have been printed, since the results share many.
	said []chtrace.Notice
}

// createOutputs needs discard to be called, even after an error.
func (f *recordFlags) createOutputs(cmd *cobra.Command) (*recordOutputs, error) {
	out, base := &recordOutputs{}, f.path
	if base == "-" {
		return out, usagef("record writes several files, and its top functions to stdout. Give --output a name")
	}
	if info, err := os.Stat(base); base == "" || err == nil && info.IsDir() || os.IsPathSeparator(base[len(base)-1]) {
		base = filepath.Join(base, cmd.Name())
	} else if ext := filepath.Ext(base); slices.Contains([]string{".chtrace", ".html", ".json"}, strings.ToLower(ext)) {
		base = strings.TrimSuffix(base, ext)
	}
	var err error
	create := func(kind format) *result {
		if err != nil {
			return nil
		}
		var r *result
		flags := outputFlags{formats: []format{kind}, path: base + kind.extensions[0], show: f.show && kind.name == htmlFormat.name}
		if info, absent := os.Stat(flags.path); absent == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("cannot write %s, which is not a plain file. Choose another --output", flags.path)
		} else if r, err = flags.create(cmd, append([]string{f.file}, f.names.offline.Binaries...)); err != nil {
			return nil
		}
		return r
	}
	out.bundle, out.page = create(bundleFormat), create(htmlFormat)
	if len(f.job.Functions) > 0 {
		out.calls = create(chromeFormat)
	}
	return out, err
}

func (o *recordOutputs) discard() {
	for _, r := range []*result{o.bundle, o.page, o.calls} {
		if r != nil {
			r.discard()
		}
	}
}

// unsaid returns the notices that have not been printed, and counts them as printed.
func (o *recordOutputs) unsaid(notices []chtrace.Notice) []chtrace.Notice {
	before := len(o.said)
	for _, n := range notices {
		if !slices.ContainsFunc(o.said, func(said chtrace.Notice) bool { return said.Code == n.Code && said.Message == n.Message }) {
			o.said = append(o.said, n)
		}
	}
	return o.said[before:]
}

// save writes the bundle, and makes the rest from it: they then agree, and hold no text that it leaves out.
func (f *recordFlags) save(cmd *cobra.Command, out *recordOutputs, r *record.Recording) error {
	if len(r.Rows) > 0 {
		say(cmd, "Read %s: %s.", r.From, r.Summary())
	}
	say(cmd, "%s", r.Disclosure(f.withText))
	err := out.bundle.write(out.unsaid(r.Notices()), func(w io.Writer) error { return r.Write(cmd.Context(), w, f.withText) })
	if err != nil {
		return err
	}
	if len(r.Rows) == 0 {
		return fmt.Errorf("there is no flame graph: %w", &notice.EmptyError{Type: chtrace.CPU, Trace: r.Trace})
	}
	saved := files.Formatted{Paths: []string{out.bundle.path}}
	if err := errors.Join(f.saveCalls(cmd, out, saved), f.saveProfiles(cmd, out, saved, r.Selection)); err != nil {
		return err
	}
	var missing []string
	for _, n := range out.said {
		if n.MissingData {
			missing = append(missing, n.Code)
		}
	}
	if f.strict && len(missing) > 0 {
		return fmt.Errorf("data is missing (%s), and --strict was given. The rest was saved", strings.Join(slices.Compact(missing), ", "))
	}
	return nil
}

func (f *recordFlags) saveCalls(cmd *cobra.Command, out *recordOutputs, saved chtrace.Source) error {
	if out.calls == nil {
		return nil
	}
	t, err := timeline.Read(cmd.Context(), timeline.Rows(saved), chtrace.Selection{}, timeline.Options{View: &f.names.view})
	if err != nil {
		return err
	}
	if t.Calls+t.Instants == 0 {
		say(cmd, "The query made no call of an instrumented function on that node, so there is no timeline.")
		return nil
	}
	return out.calls.write(out.unsaid(t.Notices), t.Write)
}

func (f *recordFlags) saveProfiles(cmd *cobra.Command, out *recordOutputs, saved chtrace.Source, sel chtrace.Selection) error {
	profiles, err := f.job.Profiles(cmd.Context(), saved, &f.names.view)
	if err != nil {
		return err
	}
	first := profiles[0]
	err = out.page.write(out.unsaid(first.Notices), func(w io.Writer) error {
		return flame.WriteHTML(w, flame.Page{Title: title(first.Type, sel), Profiles: profiles})
	})
	if err != nil {
		return err
	}
	say(cmd, "Top functions of the %s profile: %s.", first.Type, first.Summary())
	findings := top.Rank(first, top.Options{Limit: f.limit}).Report()
	stdout := &result{format: f.table, cmd: cmd}
	return stdout.render(cmd.OutOrStdout(), findings)
}
