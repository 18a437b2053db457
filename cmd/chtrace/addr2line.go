package main

import (
	"bufio"
	"cmp"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/addr2line"
	"github.com/chtrace/chtrace/internal/debugfile"
	"github.com/chtrace/chtrace/internal/output"
)

func addr2lineCommand() *cobra.Command {
	var finder debugfile.Finder
	var buildID string
	var radix int
	write := (*addr2line.Answers).WriteText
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
			answers, err := addr2line.Lookup(cmd.Context(), &finder, buildID, addresses)
			notices = append(notices, finder.Notices()...)
			if err != nil {
				return cmp.Or(sayNotices(cmd, notices, false), err)
			}
			usual := debug.SetGCPercent(400) // trades memory for time
			err = answers.Demangle(cmd.Context())
			if debug.SetGCPercent(usual); err != nil {
				return err
			}
			if buildID != "" {
				say(cmd, "Read %s.", answers.File())
			}
			if err := sayNotices(cmd, append(notices, answers.Notices()...), false); err != nil {
				return err
			}
			w := bufio.NewWriterSize(output.Interruptible(cmd.Context(), cmd.OutOrStdout()), 64<<10)
			return cmp.Or(write(answers, w), w.Flush())
		},
	}
	flagGroup(cmd, "Names", func(set *pflag.FlagSet) {
		set.StringArrayVar(&finder.Paths, "binary", nil, "the executable, debug file, directory, .deb or .tgz at this `path` (repeatable)")
		set.Var(buildIDFlag(&buildID), "build-id", "pick or look for the build with this `id`")
		set.BoolVar(&finder.NoCache, "no-cache", false, "neither read nor write the symbol cache")
	})
	flagGroup(cmd, "Input and output", func(set *pflag.FlagSet) {
		set.Var(oneOf(func(i int) { radix = []int{10, 16}[i] }, "10", "16"), "radix", "how to read addresses without 0x: `10|16`")
		writers := []func(*addr2line.Answers, io.Writer) error{(*addr2line.Answers).WriteText, (*addr2line.Answers).WriteJSON}
		set.Var(oneOf(func(i int) { write = writers[i] }, "text", "json"), "format", "`text|json`; json is a line per address (default text)")
	})
	return cmd
}

// readAddresses takes addresses from the arguments or, if there are none, from stdin.
func readAddresses(cmd *cobra.Command, args []string, radix int) ([]uint64, []chtrace.Notice, error) {
	if len(args) > 0 {
		addresses, notices, err := addr2line.Parse(strings.Join(args, " "), radix)
		if err != nil {
			return nil, nil, usageError{err}
		}
		return addresses, notices, nil
	}
	if in, ok := cmd.InOrStdin().(descriptor); ok && term.IsTerminal(int(in.Fd())) {
		awaitTyping(cmd)
		say(cmd, "Type or paste addresses, then press Ctrl-D.")
	}
	text, err := addr2line.ReadText(cmd.Context(), cmd.InOrStdin())
	if err != nil {
		return nil, nil, err
	}
	return addr2line.Parse(text, radix)
}
