//go:build unix

package main

// These tests need a real process: for signals, kills, ulimit, closed pipes and terminals.
// Whatever can run in process is tested in internal/app/cli.

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Exit statuses.
const (
	failed     = 1
	closedPipe = 141
)

// patience is how long a test waits for what should come at once. Only a failing test waits so long.
const patience = 2 * time.Minute

var (
	sampledDump  = fixture("named.tsv.zst")
	workloadDump = fixture("workload/rows.tsv.zst")
	workloadELF  = fixture("workload/workload")
)

// fixture returns the absolute path of a file in the repository's testdata.
func fixture(name string) string {
	path, err := filepath.Abs("../../testdata/" + name)
	if err != nil {
		panic(err)
	}
	return path
}

// buildDir holds the built program while the tests run.
var buildDir string

func TestMain(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "chtrace-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDir, "chtrace")
	// Linking is quicker without debug information.
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, ".").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// program returns the path of chtrace, which it builds the first time.
func program(t *testing.T) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// A process is a run of chtrace in an empty folder, which is also its HOME and its TMPDIR.
// It has a cache of its own, and none of the developer's variables but PATH.
type process struct {
	*exec.Cmd
	stderr lockedBuffer
}

// newProcess prepares a command line. A process that outlives its test is killed.
func newProcess(t *testing.T, args ...string) *process {
	return newCommand(t, program(t), args...)
}

// newShellProcess is newProcess for a shell script, in which "$@" stands for the program and its arguments.
func newShellProcess(t *testing.T, script string, args ...string) *process {
	return newCommand(t, "sh", slices.Concat([]string{"-c", script, "sh", program(t)}, args)...)
}

func newCommand(t *testing.T, name string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), name, args...)}
	p.Dir = t.TempDir()
	p.Stderr = &p.stderr
	p.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + p.Dir,
		"TMPDIR=" + p.Dir,
		"CHTRACE_CACHE_DIR=" + t.TempDir(),
		"CHTRACE_CONFIG_FILE=", // no search for clickhouse-client's files
	}
	return p
}

// start starts the process and returns it.
func (p *process) start(t *testing.T) *process {
	t.Helper()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Wait() })
	return p
}

// startWithStdin starts the process, and returns the pipe that feeds it.
func (p *process) startWithStdin(t *testing.T) io.WriteCloser {
	t.Helper()
	stdin, err := p.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.start(t)
	return stdin
}

// run starts the process, waits for its end, and returns it.
func (p *process) run(t *testing.T) *process {
	t.Helper()
	p.start(t).wait()
	return p
}

// wait waits for the end of a started process, and kills one that hangs.
func (p *process) wait() {
	defer time.AfterFunc(patience, func() { p.Process.Kill() }).Stop()
	p.Wait()
}

// interrupt sends Ctrl-C and waits for the end.
func (p *process) interrupt(t *testing.T) { p.signal(t, os.Interrupt) }

// signal sends a signal and waits for the end. It kills a process that ignores the signal.
func (p *process) signal(t *testing.T, sig os.Signal) {
	if err := p.Process.Signal(sig); err != nil {
		t.Error(err)
	}
	defer time.AfterFunc(15*time.Second, func() { p.Process.Kill() }).Stop()
	p.Wait()
}

// await waits, while the process runs, until a condition holds.
func (p *process) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s\n%s", what, &p.stderr)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// mustSucceed checks that the process ended well, and left only some files.
func (p *process) mustSucceed(t *testing.T, left ...string) {
	t.Helper()
	if !p.ProcessState.Success() {
		t.Errorf("%v with %q, want success", p.ProcessState, &p.stderr)
	}
	p.mustLeave(t, left...)
}

// mustFail checks that the process failed, named a cause, and left only some files.
func (p *process) mustFail(t *testing.T, cause string, left ...string) {
	t.Helper()
	if p.ProcessState.ExitCode() != failed || !strings.Contains(p.stderr.String(), cause) {
		t.Errorf("%v with %q, want a failure with %q", p.ProcessState, &p.stderr, cause)
	}
	p.mustLeave(t, left...)
}

// mustLeave checks what the process's folder holds. The names must be sorted.
func (p *process) mustLeave(t *testing.T, left ...string) {
	t.Helper()
	entries, err := os.ReadDir(p.Dir)
	hasName := func(entry os.DirEntry, name string) bool { return entry.Name() == name }
	if err != nil || !slices.EqualFunc(entries, left, hasName) {
		t.Errorf("left %v (%v), want %q", entries, err, left)
	}
}

// A lockedBuffer collects output that a test reads while the process runs.
type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func savedAs(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
