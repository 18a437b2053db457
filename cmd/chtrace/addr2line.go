package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/debugfile"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/output"
	"github.com/chtrace/chtrace/internal/safetext"
	"github.com/chtrace/chtrace/symbolize"
)

func addr2lineCommand() *cobra.Command {
	var finder debugfile.Finder
	var buildID string
	var radix int
	write := answers.writeText
	cmd := &cobra.Command{
		Use:   "addr2line [ADDRESS...]",
		Short: "Show the function, line and inlined calls at bare addresses",
		Long: `Shows the frames at ELF virtual addresses, innermost first. With no address, it reads
stdin to its end. Each address is looked up exactly as given: subtract one from a
return address to get the line of the call.

An address with 0x is hexadecimal. Digits alone are decimal, as trace_log prints them.`,
		Example: `  chtrace addr2line --binary clickhouse.debug 0x1263f4c0 0x12640a17
  chtrace addr2line --binary clickhouse-common-static-dbg.deb '[308540608,308546071]'
  chtrace addr2line --build-id ID --format json < addresses.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(finder.Paths) == 0 && buildID == "" {
				return usagef("pass the executable or its debug file with --binary, or look for it with --build-id")
			}
			addresses, notices, err := readAddresses(cmd, args, radix)
			if err != nil {
				return err
			}
			defer finder.Close()
			a, err := answer(cmd.Context(), &finder, buildID, addresses)
			notices = append(notices, finder.Notices()...)
			if err == nil {
				if buildID != "" {
					say(cmd, "Read %s.", a.build.Name)
				}
				if n := a.unknown(); n > 0 {
					notices = append(notices, notice.Assumed("unnamed-frames", "%s has no function at %d of %s. They must be ELF virtual addresses: subtract the load address from raw ones.",
						a.build.Name, n, notice.Count(len(addresses), "address")))
				}
			}
			if err := cmp.Or(err, report(cmd, notices, false)); err != nil {
				return err
			}
			w := bufio.NewWriterSize(output.Interruptible(cmd.Context(), cmd.OutOrStdout()), 64<<10)
			return cmp.Or(write(a, w), w.Flush())
		},
	}
	flagGroup(cmd, "Names", func(set *pflag.FlagSet) {
		set.StringArrayVar(&finder.Paths, "binary", nil, "the executable, debug file, directory, .deb or .tgz at this `path` (repeatable)")
		set.Var(buildIDFlag(&buildID), "build-id", "pick or look for the build with this `id`")
		set.BoolVar(&finder.NoCache, "no-cache", false, "neither read nor write the symbol cache")
	})
	flagGroup(cmd, "Input and output", func(set *pflag.FlagSet) {
		set.Var(oneOf(func(i int) { radix = []int{10, 16}[i] }, "10", "16"), "radix", "how to read addresses without 0x: `10|16`")
		set.Var(oneOf(func(i int) { write = []func(answers, io.Writer) error{answers.writeText, answers.writeJSON}[i] }, "text", "json"),
			"format", "`text|json`; json is a line per address (default text)")
	})
	return cmd
}

// pickBuild returns the build with the id or, without one, the only build given.
func pickBuild(ctx context.Context, finder *debugfile.Finder, id string) (*debugfile.Build, error) {
	given, err := finder.Given(ctx)
	if err != nil {
		return nil, err
	}
	var held []string
	for _, b := range given {
		held = append(held, fmt.Sprintf("%s (%s)", cmp.Or(b.ID, "no build id"), b.Name))
	}
	if id == "" {
		if len(given) > 1 {
			return nil, fmt.Errorf("--binary holds %d builds: %s. Pick one with --build-id", len(given), notice.List(held))
		}
		return given[0], nil
	}
	build, err := finder.Find(ctx, id)
	switch id = strings.ToLower(id); {
	case build != nil || err != nil:
		return build, err
	case len(given) > 0:
		return nil, fmt.Errorf("--build-id is %s, and --binary holds %s. Pass that build's file, or leave out --build-id", id, notice.List(held))
	}
	return nil, fmt.Errorf("found no file of build %s under /usr/lib/debug, in the cache or through DEBUGINFOD_URLS. Pass it with --binary", id)
}

// answers are the frames at some addresses.
type answers struct {
	build     *debugfile.Build
	addresses []uint64
	frames    [][]symbolize.Frame
	names     map[string]string // by linkage name
}

func answer(ctx context.Context, finder *debugfile.Finder, buildID string, addresses []uint64) (a answers, err error) {
	a.addresses = addresses
	if a.build, err = pickBuild(ctx, finder, buildID); err != nil {
		return a, err
	}
	if a.frames, err = a.build.Lookup(ctx, addresses); err != nil {
		return a, err
	}
	// Demangling leaves kilobytes of garbage per name. Collecting less often trades memory for time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	a.names, err = a.build.FullNames(ctx, a.frames)
	return a, err
}

func (a answers) unknown() (n int) {
	for _, chain := range a.frames {
		if len(chain) == 0 {
			n++
		}
	}
	return n
}

func (a answers) writeText(w io.Writer) error {
	var text []byte
	for i, chain := range a.frames {
		text = fmt.Appendf(text[:0], "%#x ", a.addresses[i])
		if len(chain) == 0 {
			text = append(text, "??"...)
		}
		for depth, frame := range chain {
			if depth > 0 {
				text = append(text, "\n  inlined into "...)
			}
			text = append(text, terminalText(cmp.Or(a.names[frame.Function], "??"))...)
			if frame.File != "" {
				text = fmt.Appendf(text, " at %s:%d", terminalText(frame.File), frame.Line)
			}
		}
		text = append(text, '\n')
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// terminalText passes plain ASCII at once, since the names of a long list run to tens of megabytes.
func terminalText(s string) string {
	for i := range len(s) {
		if s[i]-' ' > '~'-' ' {
			return safetext.Line(s)
		}
	}
	return s
}

func (a answers) writeJSON(w io.Writer) error {
	type frame struct {
		Function    string `json:"function"`
		LinkageName string `json:"linkage_name"`
		File        string `json:"file"`
		Line        int    `json:"line"`
	}
	var line struct {
		Address string  `json:"address"` // text, since many readers of JSON round large numbers
		Frames  []frame `json:"frames"`
	}
	line.Frames = []frame{}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for i, chain := range a.frames {
		line.Address, line.Frames = fmt.Sprintf("%#x", a.addresses[i]), line.Frames[:0]
		for _, f := range chain {
			line.Frames = append(line.Frames, frame{a.names[f.Function], f.Function, f.File, f.Line})
		}
		if err := encoder.Encode(&line); err != nil {
			return err
		}
	}
	return nil
}
