//go:build unix

package cli

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// faultReaders are the commands that write a result from a selection, of files or of a server.
var faultReaders = []string{"flamegraph", "pprof", "top", "timeline --format pftrace", "queries", "dump", "summary", "sample", "export otlp"}

const faultRows = "trace_type\tquery_id\tthread_id\ttimestamp_ns\ttrace\tsymbols\nCPU\tq\t7\t1700000000000000000\t[1,2]\t['f','main']\n"

// A faultRun is the real program in an empty folder, which is also its TMPDIR.
type faultRun struct {
	*exec.Cmd
	stderr strings.Builder
}

func newFaultRun(t *testing.T, program string, args ...string) *faultRun {
	r := &faultRun{Cmd: exec.CommandContext(t.Context(), program, args...)}
	r.Dir, r.Stderr = t.TempDir(), &r.stderr
	r.Env = append(os.Environ(), "TMPDIR="+r.Dir)
	return r
}

func (r *faultRun) mustFail(t *testing.T, cause string, left ...string) {
	t.Helper()
	if r.ProcessState.ExitCode() != failed || !strings.Contains(r.stderr.String(), cause) {
		t.Errorf("%v with %q, want a failure with %q", r.ProcessState, &r.stderr, cause)
	}
	r.mustLeave(t, left...)
}

func (r *faultRun) mustLeave(t *testing.T, left ...string) {
	t.Helper()
	entries, err := os.ReadDir(r.Dir)
	if err != nil || !slices.EqualFunc(entries, left, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("left %v (%v), want %q", entries, err, left)
	}
}

// interrupt sends Ctrl-C to a started run, and kills one that ignores it.
func (r *faultRun) interrupt(t *testing.T) {
	r.signal(t, os.Interrupt)
}

func (r *faultRun) signal(t *testing.T, sig os.Signal) {
	if err := r.Process.Signal(sig); err != nil {
		t.Error(err)
	}
	defer time.AfterFunc(15*time.Second, func() { r.Process.Kill() }).Stop()
	r.Wait()
}

// faultLine is a command line that succeeds on the workload's rows, or on the server that CHTRACE_DSN names.
func faultLine(command string) []string {
	rows, program := filepath.Join(docsRoot, "testdata/workload/rows.tsv.zst"), filepath.Join(docsRoot, "testdata/workload/workload")
	rest, special := map[string][]string{
		"diff": {rows, rows}, "symbolize": {"-i", rows, "--binary", program}, "addr2line": {"--binary", program, "0x1000"},
		"doctor": nil, "record": {"SELECT 1"},
	}[strings.Fields(command)[0]]
	if !special {
		rest = []string{"-i", rows}
	}
	return append(strings.Fields(command), rest...)
}

// underFullDisk runs a command line that can write no byte to any file, after making the file "old".
func underFullDisk(t *testing.T, redirection string, args ...string) *faultRun {
	r := newFaultRun(t, "sh", append([]string{"-c", `echo before >old; ulimit -f 0; exec "$@" ` + redirection, "sh", builtBinary(t)}, args...)...)
	r.Run()
	if got := string(contentOf(t, filepath.Join(r.Dir, "old"))); got != "before\n" {
		t.Errorf("the old file holds %q", got)
	}
	return r
}

func faultsOfAFile(t *testing.T, args []string) {
	t.Run("full disk", func(t *testing.T) {
		underFullDisk(t, "", append(args, "-o", "old")...).mustFail(t, "file too large", "old")
	})
	t.Run("unwritable", func(t *testing.T) {
		r := newFaultRun(t, builtBinary(t), append(args, "-o", builtBinary(t)+"/out")...)
		r.Run()
		r.mustFail(t, "cannot write")
	})
}

func faultsOfStdout(t *testing.T, args []string) {
	t.Run("stdout on a full disk", func(t *testing.T) {
		underFullDisk(t, ">>old", args...).mustFail(t, "file too large", "old")
	})
	t.Run("closed pipe", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		reader.Close()
		defer writer.Close()
		r := newFaultRun(t, builtBinary(t), args...)
		r.Stdout = writer
		r.Run()
		if said := r.stderr.String(); r.ProcessState.ExitCode() != closedPipe || strings.Contains(said, "chtrace:") {
			t.Errorf("%v with %q, want a quiet end", r.ProcessState, said)
		}
		r.mustLeave(t)
	})
}

func TestFaultsOfTheOutputLoseNothing(t *testing.T) {
	for _, command := range append([]string{"diff", "symbolize"}, faultReaders...) {
		t.Run(command, func(t *testing.T) {
			faultsOfAFile(t, faultLine(command))
			faultsOfStdout(t, append(faultLine(command), "-o", "-"))

			input := savedAs(t, "rows", faultRows)
			args := faultLine(command)
			args[slices.IndexFunc(args, filepath.IsAbs)] = input
			r := newFaultRun(t, builtBinary(t), append(args, "-o", input)...)
			r.Run()
			r.mustFail(t, "is an input")

			os.WriteFile(input, []byte("\x00\x01"), 0o644)
			r = newFaultRun(t, builtBinary(t), append(args, "-o", "new/folders/out")...)
			r.Run()
			r.mustFail(t, input)
		})
	}
	t.Run("addr2line", func(t *testing.T) { faultsOfStdout(t, faultLine("addr2line")) })
}

func TestFaultsOfTheOutputLoseNothingFromAServer(t *testing.T) {
	first, _ := twoNodes(t)
	t.Setenv("CHTRACE_DSN", first.DSN())
	for _, command := range []string{"doctor", "record"} {
		t.Run(command, func(t *testing.T) { faultsOfAFile(t, faultLine(command)) })
	}
	faultsOfStdout(t, faultLine("doctor"))
}

// endWhileReading signals a command once it has taken more of stdin than a pipe holds.
func endWhileReading(t *testing.T, sig os.Signal, start, repeated string, args ...string) {
	r := newFaultRun(t, builtBinary(t), args...)
	stdin, err := r.StdinPipe()
	if err == nil {
		err = r.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(stdin, start, strings.Repeat(repeated, 2<<20/len(repeated)))
	r.signal(t, sig)
	r.mustFail(t, "interrupted")
}

func TestFaultCtrlCOnStdinLeavesNoFile(t *testing.T) {
	row := strings.SplitAfter(faultRows, "\n")[1]
	for _, command := range append([]string{"symbolize"}, faultReaders...) {
		args := append(strings.Fields(command), "-i", "-", "-o", "a/out")
		t.Run(command+"/rows", func(t *testing.T) { endWhileReading(t, os.Interrupt, faultRows, row, args...) })
		t.Run(command+"/parquet", func(t *testing.T) { endWhileReading(t, os.Interrupt, "PAR1", "\x00", args...) })
	}
	t.Run("addr2line", func(t *testing.T) { endWhileReading(t, os.Interrupt, "", "0x1000\n", faultLine("addr2line")[:3]...) })
	t.Run("terminated", func(t *testing.T) { endWhileReading(t, syscall.SIGTERM, faultRows, row, "pprof", "-i", "-") })
	t.Run("hung up", func(t *testing.T) {
		// A child inherits an ignored signal, as under nohup, but not a caught one.
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, syscall.SIGHUP)
		defer signal.Stop(caught)
		endWhileReading(t, syscall.SIGHUP, faultRows, row, "pprof", "-i", "-")
	})
}

func TestFaultCtrlCOnAStalledServerLeavesNoFileAndNoPassword(t *testing.T) {
	for _, command := range append([]string{"doctor", "diff a b", "record SELECT(1)"}, faultReaders...) {
		for _, scheme := range []string{"clickhouse", "http"} {
			t.Run(command+"/"+scheme, func(t *testing.T) {
				listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
				if err != nil {
					t.Fatal(err)
				}
				defer listener.Close()
				r := newFaultRun(t, builtBinary(t), append(strings.Fields(command), "-o", "out", "--dsn", scheme+"://me:s3cret@"+listener.Addr().String())...)
				if err := r.Start(); err != nil {
					t.Fatal(err)
				}
				listener.SetDeadline(time.Now().Add(15 * time.Second))
				if c, err := listener.Accept(); err == nil {
					defer c.Close()
				}
				r.interrupt(t)
				r.mustFail(t, "interrupted")
				if strings.Contains(r.stderr.String(), "s3cret") {
					t.Errorf("the password is in %q", &r.stderr)
				}
			})
		}
	}
}
