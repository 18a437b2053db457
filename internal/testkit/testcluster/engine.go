package testcluster

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/download"
)

const (
	binaryVariable = "CHTRACE_TEST_CLICKHOUSE"

	enginePackage = "@chdb/lib-linux-x64-gnu"
	engineVersion = "26.7.3-stable.1"
	engineTarball = "chdb-lib-linux-x64-gnu-" + engineVersion + ".tgz"
	engineSHA256  = "c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad"
)

//go:embed launcher/main.c
var launcherSource []byte

// An engine is a program that runs ClickHouse.
type engine struct {
	path string
	// full is true for a clickhouse binary, and false for the launcher, which is only clickhouse-local.
	full bool
	// library is the ELF file that holds the code of a wheel's engine.
	library string
	// profiler turns on the profiler of a wheel's server.
	profiler bool
	// fronted is true for a worker, which takes its statements from a [front].
	fronted bool
	// args come first on a worker's command line.
	args []string
	// lacksLogs is true for a worker that has neither log tables nor system.clusters.
	lacksLogs bool
}

var findEngine = sync.OnceValues(func() (engine, error) {
	if name := os.Getenv(binaryVariable); name != "" {
		path, err := exec.LookPath(name)
		if err != nil {
			return engine{}, fmt.Errorf("%s must name a clickhouse binary: %w", binaryVariable, err)
		}
		path, err = filepath.Abs(path)
		return engine{path: path, full: true}, err
	}
	path, err := buildLauncher()
	if err != nil {
		return engine{}, fmt.Errorf("no ClickHouse engine for the tests: %w\n"+
			"Install npm, tar and a C compiler so that it can be fetched, or set %s to a clickhouse binary, "+
			"or leave these tests out with go test -short", err, binaryVariable)
	}
	return engine{path: path}, nil
})

// buildLauncher returns the path of a small program that runs the engine's library. It fetches and compiles
// what the cache lacks.
func buildLauncher() (string, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return "", fmt.Errorf("%s does not run on %s/%s", enginePackage, runtime.GOOS, runtime.GOARCH)
	}
	library, err := download.Dir("chdb-"+engineVersion, fetchLibrary)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("launcher-%s-%.6x", engineVersion, sha256.Sum256(launcherSource))
	dir, err := download.Dir(name, func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "main.c"), launcherSource, 0o644); err != nil {
			return err
		}
		return download.Run(dir, "cc", "main.c", "-o", "launcher",
			"-L"+library, "-lchdb", "-Wl,-rpath,$ORIGIN/../"+filepath.Base(library))
	})
	return filepath.Join(dir, "launcher"), err
}

func fetchLibrary(dir string) error {
	if err := download.Run(dir, "npm", "pack", "--ignore-scripts", enginePackage+"@"+engineVersion); err != nil {
		return err
	}
	tarball := filepath.Join(dir, engineTarball)
	if err := verifySHA256(tarball, engineSHA256); err != nil {
		return err
	}
	if err := download.Run(dir, "tar", "xzf", engineTarball, "--strip-components=1", "package/libchdb.so"); err != nil {
		return err
	}
	return os.Remove(tarball)
}

func verifySHA256(path, want string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, want %s", filepath.Base(path), got, want)
	}
	return nil
}

// serve returns the command that runs a node from the configuration in dir.
func (e engine) serve(dir string) *exec.Cmd {
	config := filepath.Join(dir, "config.xml")
	if e.fronted {
		return exec.Command(e.path, slices.Concat(e.args, []string{config, filepath.Join(dir, "data")})...)
	}
	if e.full {
		cmd := exec.Command(e.path, "server", "--config-file", config)
		// With the watchdog, the server would be a child of the process that Stop kills.
		cmd.Env = append(os.Environ(), "CLICKHOUSE_WATCHDOG_ENABLE=0")
		if e.profiler {
			cmd.Env = append(cmd.Env, "CHTRACE_TEST_PROFILER=1")
		}
		return cmd
	}
	// clickhouse-local listens only while its own queries run, so the last one waits for a day.
	// Unless it is interactive, which needs a terminal as its input, it aborts when a connection fails:
	// https://github.com/ClickHouse/ClickHouse/issues/115666
	return exec.Command(e.path, "--interactive", "--progress", "off", "--progress-table", "off",
		"--config-file", config, "--path", filepath.Join(dir, "data"), "--log-level", "warning", "--query",
		`SET log_queries = 0; SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;
		SELECT sleepEachRow(1) FROM numbers(86400) SETTINGS max_block_size = 1 FORMAT Null`)
}

// Local runs clickhouse-local with the given arguments and returns its output. It skips the test under -short.
func Local(t testing.TB, args ...string) []byte {
	t.Helper()
	skipIfShort(t)
	e, err := findEngine()
	if err != nil {
		t.Fatal(err)
	}
	if e.full {
		args = append([]string{"local"}, args...)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), e.path, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("clickhouse-local %q: %v\n%s", args, err, &stderr)
	}
	return out
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the ClickHouse engine")
	}
}
