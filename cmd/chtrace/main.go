// Command chtrace turns ClickHouse's system.trace_log into flame graphs, pprof profiles and timelines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/safetext"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C does not wait for the clean-up.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// Exit statuses.
const (
	failed     = 1
	wrongUsage = 2
)

// run carries out a command line and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "chtrace",
		Short: "Find out where a ClickHouse query's time and memory went",
		Long: `chtrace reads ClickHouse's system.trace_log, from every replica of a cluster or
from a dump, and shows where the time and the memory went.`,
		Example: `  chtrace flamegraph QUERY_ID
  chtrace pprof -i dump.tsv.zst --binary clickhouse
  chtrace timeline QUERY_ID -o trace.json`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(flamegraphCommand(), pprofCommand(), topCommand(), diffCommand(), timelineCommand(), summaryCommand(), queriesCommand(), recordCommand(), dumpCommand(), symbolizeCommand(), exportCommand(), sampleCommand(), doctorCommand(), addr2lineCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Whatever cobra rejects before a command runs is wrong usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }

	cmd, err := root.ExecuteContextC(ctx)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "chtrace: interrupted")
		return failed
	case misused || !started:
		fmt.Fprintf(stderr, "chtrace: %s\nRun '%s --help' for usage.\n", safetext.Lines(err.Error()), cmd.CommandPath())
		return wrongUsage
	}
	fmt.Fprintln(stderr, "chtrace:", safetext.Lines(err.Error()))
	return failed
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// say writes a line for the person at the terminal. Stdout is kept for results.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf(format, args...)))
}
