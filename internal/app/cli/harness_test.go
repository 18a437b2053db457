package cli

// The tests of this package run commands in process, each in an environment of its own: see shell_test.go.
// Those that need a real process are in cmd/chtrace.

import (
	"os"
	"testing"
)

// afterTests holds the clean-up of what tests share.
var afterTests []func()

func TestMain(m *testing.M) {
	m.Run()
	for _, cleanUp := range afterTests {
		cleanUp()
	}
}

// packageDir is the absolute path of this package's folder.
var packageDir, _ = os.Getwd()

// packageShell returns a new shell in the package's folder, where relative paths lead to the fixtures.
func packageShell(t testing.TB) *shell {
	s := newShell(t)
	s.Dir = ""
	return s
}

// runChtrace carries out a command line in the package's folder.
func runChtrace(t testing.TB, args ...string) outcome {
	t.Helper()
	return packageShell(t).run(args...)
}

// mustRun is runChtrace for a command that has to succeed.
func mustRun(t testing.TB, args ...string) outcome {
	t.Helper()
	return packageShell(t).mustRun(args...)
}

// folded runs flamegraph, and returns the weight of each stack.
func folded(t testing.TB, args ...string) map[string]int64 {
	t.Helper()
	return packageShell(t).folded(args...)
}
