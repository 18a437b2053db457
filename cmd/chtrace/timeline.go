package main

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/perfettoui"
	"github.com/chtrace/chtrace/internal/timeline"
)

const timelineAdvice = "Open it in " + perfettoui.Origin + " or speedscope."

var (
	chromeFormat     = format{name: "json", extensions: []string{".json"}, advice: timelineAdvice, open: openInPerfetto}
	chromeGzipFormat = format{name: "json.gz", extensions: []string{".json.gz"}, binary: true, advice: timelineAdvice, open: openInPerfetto}
	perfettoFormat   = format{name: "pftrace", extensions: []string{".pftrace", ".perfetto-trace"}, binary: true,
		advice: "Open it in " + perfettoui.Origin + ".", open: openInPerfetto}
)

func timelineCommand() *cobra.Command {
	var in sourceFlags
	var out outputFlags
	options := timeline.Options{View: &in.names.view}
	cmd := &cobra.Command{
		Use:   "timeline [QUERY_ID...]",
		Short: "Write a timeline of queries, spans, calls and samples, for Perfetto and speedscope",
		Long: "Shows queries, their spans, XRay calls and counters, with a process for each replica and a track for each thread.\n" +
			"A .pftrace file also holds CPU and Real samples and heap profiles. Triton and OTLP JSON files work as input too.",
		Example: `  chtrace timeline QUERY_ID --open
  chtrace timeline QUERY_ID --type CPU -o trace.pftrace
  chtrace timeline -i dump.tsv.zst --no-stacks -o trace.json.gz`,
		PreRunE: func(*cobra.Command, []string) error {
			if out.show && out.chosen == nil && filepath.Ext(out.path) == "" {
				out.chosen = &perfettoFormat // the viewer is known, and this shows the most in it
			}
			return nil
		},
		RunE: selectAndWrite(&in, &out, func(cmd *cobra.Command, sel chtrace.Selection, result *result) error {
			if result.name == perfettoFormat.name {
				options.Format = timeline.Perfetto
			}
			for _, t := range options.Types {
				if !slices.Contains(options.Format.Types(), t) {
					return usagef("Chrome JSON cannot hold %s rows. Write a .pftrace file, as with -o trace.pftrace", t)
				}
			}
			src, err := in.open(cmd)
			if err != nil {
				return err
			}
			defer src.close()
			t, err := timeline.Read(cmd.Context(), src.requests, sel, options)
			if err != nil {
				return err
			}
			if err := t.WhyEmpty(); err != nil {
				_ = sayNotices(cmd, t.Notices, false) // they often hold the cause
				return err
			}
			say(cmd, "Read %s: %s.", src.name, t.Summary())
			return result.write(t.Notices, func(w io.Writer) error {
				if result.name != chromeGzipFormat.name {
					return t.Write(w)
				}
				z := gzip.NewWriter(w)
				return cmp.Or(t.Write(z), z.Close())
			})
		}),
	}
	out.register(cmd, chromeFormat, chromeGzipFormat, perfettoFormat)
	flagGroup(cmd, "Timeline", func(set *pflag.FlagSet) {
		set.Var(timelineTypesFlag(&options.Types), "type", "show only rows of this trace `type` beside the spans: "+timelineTypes+" (repeatable; default all)")
		set.Var(probabilityFlag(&options.SampleProbability), "sample-probability", "the `share` of allocations that were sampled; 1 leaves them unscaled (default: from query_log)")
		set.BoolVar(&options.NoStacks, "no-stacks", false, "leave out each call's stack, for a much smaller file")
	})
	in.register(cmd)
	return cmd
}

const timelineTypes = "CPU, Real, MemorySample, JemallocSample, MemoryPeak, ProfileEvent or Instrumentation"

func timelineTypesFlag(types *[]chtrace.Type) parsed {
	return func(s string) error {
		t, _ := chtrace.ParseType(s)
		if t == chtrace.Memory {
			t = chtrace.MemoryPeak // each Memory row has one, with the level that a counter needs
		}
		if !slices.Contains(timeline.Perfetto.Types(), t) {
			return errors.New("a timeline shows " + timelineTypes)
		}
		*types = append(*types, t)
		return nil
	}
}

func openInPerfetto(cmd *cobra.Command, path string) error {
	return perfettoui.Serve(cmd.Context(), perfettoui.Address, path, func(link string) {
		say(cmd, "Waiting for the Perfetto UI to fetch it, or for Ctrl-C. Nothing is uploaded: %s", link)
		openAddress(cmd, link)
	})
}
