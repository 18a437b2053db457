//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// faultWriters are the commands that write a result from plain rows.
var faultWriters = []string{"flamegraph", "pprof", "top", "timeline --format pftrace", "queries", "dump"}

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
	entries, err := os.ReadDir(r.Dir)
	if err != nil || !slices.EqualFunc(entries, left, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("left %v (%v), want %q", entries, err, left)
	}
}

// interrupt sends Ctrl-C to a started run, and kills one that ignores it.
func (r *faultRun) interrupt(t *testing.T) {
	if err := r.Process.Signal(os.Interrupt); err != nil {
		t.Error(err)
	}
	defer time.AfterFunc(15*time.Second, func() { r.Process.Kill() }).Stop()
	r.Wait()
}

func TestFaultsOfTheOutputLoseNothing(t *testing.T) {
	input, program := savedAs(t, "rows.tsv", faultRows), builtBinary(t)
	for _, command := range faultWriters {
		t.Run(command+"/full disk", func(t *testing.T) {
			r := newFaultRun(t, "sh", "-c", `echo before >old; ulimit -f 0; exec "$0" $1 -i "$2" -o old`, program, command, input)
			r.Run()
			r.mustFail(t, "file too large", "old")
			if got := string(contentOf(t, filepath.Join(r.Dir, "old"))); got != "before\n" {
				t.Errorf("the old file holds %q", got)
			}
		})
		t.Run(command+"/unwritable", func(t *testing.T) {
			r := newFaultRun(t, program, append(strings.Fields(command), "-i", input, "-o", input+"/out")...)
			r.Run()
			r.mustFail(t, "cannot write")
		})
		t.Run(command+"/new folders", func(t *testing.T) {
			r := newFaultRun(t, program, append(strings.Fields(command), "-i", "absent.tsv", "-o", "a/b/out")...)
			r.Run()
			r.mustFail(t, "absent.tsv")
		})
		t.Run(command+"/closed pipe", func(t *testing.T) {
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			reader.Close()
			defer writer.Close()
			r := newFaultRun(t, program, append(strings.Fields(command), "-i", input, "-o", "-")...)
			r.Stdout = writer
			r.Run()
			if said := r.stderr.String(); !strings.Contains(r.ProcessState.String(), "broken pipe") || strings.Contains(said, "chtrace:") {
				t.Errorf("%v with %q, want a quiet end", r.ProcessState, said)
			}
		})
	}
}

func TestFaultCtrlCOnStdinLeavesNoFile(t *testing.T) {
	// This is more than a pipe holds, so the program is reading once it is all written.
	rows := faultRows + strings.Repeat(strings.SplitAfter(faultRows, "\n")[1], 40000)
	inputs := map[string]string{"rows": rows, "parquet": "PAR1" + strings.Repeat("\x00", 2<<20)}
	for _, command := range append([]string{"summary", "sample"}, faultWriters...) {
		for kind, input := range inputs {
			t.Run(command+"/"+kind, func(t *testing.T) {
				r := newFaultRun(t, builtBinary(t), append(strings.Fields(command), "-i", "-", "-o", "a/out")...)
				stdin, err := r.StdinPipe()
				if err == nil {
					err = r.Start()
				}
				if err != nil {
					t.Fatal(err)
				}
				fmt.Fprint(stdin, input)
				r.interrupt(t)
				r.mustFail(t, "interrupted")
			})
		}
	}
}

func TestFaultCtrlCOnAStalledServerLeavesNoFileAndNoPassword(t *testing.T) {
	for _, command := range append([]string{"summary", "sample", "doctor", "diff a b", "record SELECT(1)"}, faultWriters...) {
		for _, scheme := range []string{"clickhouse", "http"} {
			t.Run(command+"/"+scheme, func(t *testing.T) {
				listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
				if err != nil {
					t.Fatal(err)
				}
				defer listener.Close()
				r := newFaultRun(t, builtBinary(t), append(strings.Fields(command), "--dsn", scheme+"://me:s3cret@"+listener.Addr().String())...)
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
