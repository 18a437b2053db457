// Command chtrace turns ClickHouse's system.trace_log into flame graphs, pprof profiles and timelines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/progress"
	"github.com/chtrace/chtrace/internal/safetext"
)

func main() {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// A closed pipe, as in | head, must not strand a temporary file or an XRay probe. Its writes fail instead.
	neverFatal := []os.Signal{syscall.SIGPIPE}
	// Nor must a dropped terminal, which may signal twice. Under nohup the command goes on.
	if !signal.Ignored(syscall.SIGHUP) {
		endings, neverFatal = append(endings, syscall.SIGHUP), append(neverFatal, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), neverFatal...)
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	// A second Ctrl-C does not wait for the clean-up.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// Exit statuses.
const (
	failed     = 1
	wrongUsage = 2
	closedPipe = 141 // what a shell reports of a program that SIGPIPE ended
)

// rootCommand returns the tree of every command.
func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "chtrace",
		Short: "Find out where a ClickHouse query's time and memory went",
		Long: `chtrace reads ClickHouse's system.trace_log, from every replica of a cluster or
from a dump, and shows where the time and the memory went.`,
		Example: `  chtrace queries --since 1h
  chtrace flamegraph QUERY_ID --open
  chtrace pprof -i dump.tsv.zst --binary clickhouse
  chtrace timeline QUERY_ID -o trace.pftrace`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	commandGroup(root, "Show:", flamegraphCommand(), pprofCommand(), timelineCommand(), topCommand(), diffCommand(), summaryCommand())
	commandGroup(root, "Find and collect:", queriesCommand(), doctorCommand(), recordCommand(), dumpCommand())
	commandGroup(root, "Name addresses:", symbolizeCommand(), addr2lineCommand())
	commandGroup(root, "Export:", exportCommand(), sampleCommand())
	return root
}

// run carries out a command line and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	line := progress.New(stderr)
	root.SetOut(line.Results(stdout))
	root.SetErr(line.Messages(stderr))
	// Whatever cobra rejects before a command runs is wrong usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) {
		started = true
		line.Begin("Working", nil)
	}

	cmd, err := root.ExecuteContextC(progress.With(ctx, line))
	line.End()
	err = withoutStrayPassword(err, args)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "chtrace: interrupted")
		return failed
	case stdoutClosed(err):
		return closedPipe
	case misused || !started:
		fmt.Fprintf(stderr, "chtrace: %s\nRun '%s --help' for usage.\n", safetext.Lines(err.Error()), cmd.CommandPath())
		return wrongUsage
	}
	fmt.Fprintln(stderr, "chtrace:", safetext.Lines(err.Error()))
	return failed
}

func stdoutClosed(err error) bool {
	write, ok := errors.AsType[*fs.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE)
}

// commandGroup adds commands that the help lists together.
func commandGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A descriptor is a stream that may be a terminal.
type descriptor interface{ Fd() uintptr }

// awaitTyping ends the progress line if stdin is a terminal, where it would erase what is typed.
func awaitTyping(cmd *cobra.Command) {
	if in, ok := cmd.InOrStdin().(descriptor); ok && term.IsTerminal(int(in.Fd())) {
		progress.From(cmd.Context()).End()
	}
}

// say writes a line for the person at the terminal. Stdout is kept for results.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf(format, args...)))
}
