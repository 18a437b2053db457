//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// readingCommands write a result from a selection, of files or of a server.
var readingCommands = []string{
	"flamegraph", "pprof", "top", "timeline --format pftrace", "queries", "dump", "summary", "sample", "export otlp",
}

const (
	oneRow  = "CPU\tq\t7\t1700000000000000000\t[1,2]\t['f','main']\n"
	oneDump = "trace_type\tquery_id\tthread_id\ttimestamp_ns\ttrace\tsymbols\n" + oneRow
)

// onWorkload completes a command, so that it succeeds on the workload's files.
func onWorkload(command string) []string {
	args := strings.Fields(command)
	switch command {
	case "diff":
		return append(args, workloadDump, workloadDump)
	case "symbolize":
		return append(args, "-i", workloadDump, "--binary", workloadELF)
	case "addr2line":
		return append(args, "--binary", workloadELF, "0x1000")
	}
	return append(args, "-i", workloadDump)
}

// withOutput adds -o to a copy of a command line.
func withOutput(args []string, path string) []string { return append(slices.Clone(args), "-o", path) }

// underFullDisk makes the file "old", and then runs a command line that can write no byte to any file.
func underFullDisk(t *testing.T, redirection string, args ...string) *process {
	p := newShellProcess(t, `echo before >old; ulimit -f 0; exec "$@" `+redirection, args...).run(t)
	if got := string(contentOf(t, filepath.Join(p.Dir, "old"))); got != "before\n" {
		t.Errorf("the old file holds %q", got)
	}
	return p
}

// brokenPipe returns a pipe whose reader has gone.
func brokenPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	t.Cleanup(func() { writer.Close() })
	// A child of another test may hold the reader for a moment, between its fork and its exec.
	for {
		if _, err := writer.Write([]byte{0}); err != nil {
			return writer
		}
		time.Sleep(time.Millisecond)
	}
}

func testFaultsOfAFile(t *testing.T, args []string) {
	t.Run("full disk", func(t *testing.T) {
		underFullDisk(t, "", withOutput(args, "old")...).mustFail(t, "file too large", "old")
	})
	t.Run("unwritable", func(t *testing.T) {
		newProcess(t, withOutput(args, program(t)+"/out")...).run(t).mustFail(t, "cannot write")
	})
}

func testFaultsOfStdout(t *testing.T, args []string) {
	t.Run("stdout on a full disk", func(t *testing.T) {
		underFullDisk(t, ">>old", args...).mustFail(t, "file too large", "old")
	})
	t.Run("closed pipe", func(t *testing.T) {
		p := newProcess(t, args...)
		p.Stdout = brokenPipe(t)
		p.run(t)
		if said := p.stderr.String(); p.ProcessState.ExitCode() != closedPipe || strings.Contains(said, "chtrace:") {
			t.Errorf("%v with %q, want a quiet end", p.ProcessState, said)
		}
		p.mustLeave(t)
	})
}

func TestFaultsOfTheOutputLoseNothing(t *testing.T) {
	t.Parallel()
	for _, command := range append([]string{"diff", "symbolize"}, readingCommands...) {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			args := onWorkload(command)
			testFaultsOfAFile(t, args)
			testFaultsOfStdout(t, withOutput(args, "-"))

			input := savedAs(t, "rows", oneDump)
			args[slices.Index(args, workloadDump)] = input
			newProcess(t, withOutput(args, input)...).run(t).mustFail(t, "is an input")

			damaged := savedAs(t, "rows", "\x00\x01")
			args[slices.Index(args, input)] = damaged
			newProcess(t, withOutput(args, "new/folders/out")...).run(t).mustFail(t, damaged)
		})
	}
	t.Run("addr2line", func(t *testing.T) { testFaultsOfStdout(t, onWorkload("addr2line")) })
}

func TestAClosedStderrDoesNotLoseTheResult(t *testing.T) {
	t.Parallel()
	p := newProcess(t, "pprof", "-i", savedAs(t, "rows.tsv", oneDump))
	p.Stderr = brokenPipe(t)
	p.run(t).mustSucceed(t, "pprof.pb.gz")
}
