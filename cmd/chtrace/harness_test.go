package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// afterTests holds the clean-up of what tests share.
var afterTests []func()

func TestMain(m *testing.M) {
	// The developer's own servers and cache must not leak into a test.
	for _, name := range []string{"CHTRACE_DSN", "CLICKHOUSE_HOST", "CLICKHOUSE_USER", "CLICKHOUSE_PASSWORD", "DEBUGINFOD_URLS"} {
		os.Unsetenv(name)
	}
	os.Setenv("CHTRACE_CONFIG_FILE", "") // no search for clickhouse-client's files
	cache, err := os.MkdirTemp("", "chtrace-test-cache-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	os.Setenv("CHTRACE_CACHE_DIR", cache)
	m.Run()
	for _, cleanUp := range afterTests {
		cleanUp()
	}
}

// An outcome is what a person sees of a command.
type outcome struct {
	stdout, stderr string
	status         int
}

// runChtrace carries out a command line in this process.
func runChtrace(t testing.TB, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// mustRun is runChtrace for a command that has to succeed.
func mustRun(t testing.TB, args ...string) outcome {
	t.Helper()
	got := runChtrace(t, args...)
	if got.status != 0 {
		t.Fatalf("chtrace %q: status %d\n%s", args, got.status, got.stderr)
	}
	return got
}

// folded runs flamegraph, and returns the weight of each stack.
func folded(t testing.TB, args ...string) map[string]int64 {
	t.Helper()
	weights := map[string]int64{}
	for line := range strings.Lines(mustRun(t, slices.Concat([]string{"flamegraph", "--format", "folded", "-o", "-"}, args)...).stdout) {
		space := strings.LastIndexByte(line, ' ')
		weight, err := strconv.ParseInt(strings.TrimSpace(line[space+1:]), 10, 64)
		if space < 0 || err != nil {
			t.Fatalf("not a folded stack: %q", line)
		}
		weights[line[:space]] += weight
	}
	return weights
}

// packageDir is noted before any test changes directory.
var packageDir, _ = os.Getwd()

var buildBinary = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "chtrace-test-")
	if err != nil {
		return "", err
	}
	afterTests = append(afterTests, func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "chtrace")
	build := exec.Command("go", "build", "-o", path, ".")
	build.Dir = packageDir
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// builtBinary returns the path of the real program, for tests of signals and standard input.
func builtBinary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
