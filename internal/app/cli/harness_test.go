package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/chtrace/chtrace/internal/core/env"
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

// run carries out a command line in the process's own environment.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return Run(ctx, env.Process(), args, stdout, stderr)
}

// runChtrace carries out a command line in the package's folder.
func runChtrace(t testing.TB, args ...string) outcome {
	t.Helper()
	return (&shell{t: t, Env: env.Process()}).run(args...)
}

// mustRun is runChtrace for a command that has to succeed.
func mustRun(t testing.TB, args ...string) outcome {
	t.Helper()
	return (&shell{t: t, Env: env.Process()}).mustRun(args...)
}

// folded runs flamegraph, and returns the weight of each stack.
func folded(t testing.TB, args ...string) map[string]int64 {
	t.Helper()
	return (&shell{t: t, Env: env.Process()}).folded(args...)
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
	build := exec.Command("go", "build", "-o", path, "../../../cmd/chtrace")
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
