//go:build versions

package testcluster

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/download"
)

// CI runs this test early, to fill the cache.
func TestVersionsAreWhatTheyAreCalled(t *testing.T) {
	t.Parallel()
	for _, version := range Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			node := Start(t, Options{Version: version}).Nodes[0]
			if got := node.Query(t, "SELECT version()"); !strings.HasPrefix(got, version+".") {
				t.Errorf("the engine says that it is %s", got)
			}
			checkHTTPInterface(t, node)
		})
	}
}

// checkHTTPInterface holds a front to what the servers do.
func checkHTTPInterface(t *testing.T, node *Node) {
	const sql = "SELECT hex({text:String}), getSetting('max_block_size') = 7, getSetting('readonly')"
	params := url.Values{"param_text": {`a'\\\t;é`}, "max_block_size": {"7"}, "readonly": {"1"}}
	if got, want := node.QueryWith(t, sql, params), "61275C093BC3A9\t1\t1\n"; got != want {
		t.Errorf("with a parameter and settings: got %q, want %q", got, want)
	}
	if got, want := node.QueryWith(t, sql, url.Values{"param_text": {""}}), "\t0\t0\n"; got != want {
		t.Errorf("after that: got %q, want %q", got, want)
	}
	if _, err := node.Try("SELECT absent", nil); err == nil || !strings.Contains(err.Error(), "Code: 47") {
		t.Errorf("an unknown column gave %v", err)
	}
}

func TestVersionsPythonIsTyped(t *testing.T) {
	t.Parallel()
	const mypy = "mypy==2.5.0"
	// mypy is compiled for one version of Python.
	python, err := exec.Command("python3", "--version").Output()
	if err != nil {
		t.Fatal(err)
	}
	dir, err := download.Dir(fmt.Sprintf("mypy-%.6x", sha256.Sum256(append(python, mypy...))), func(dir string) error {
		return download.Run(dir, "python3", "-m", "pip", "install", "--no-cache-dir", "--no-compile", "--only-binary", ":all:", "--target", ".", mypy)
	})
	if err != nil {
		t.Fatal(err)
	}
	files := []string{"launcher/worker.py", "../../../testdata/workload/tables.py"}
	check := exec.Command("python3", append([]string{"-m", "mypy", "--strict", "--cache-dir", t.TempDir()}, files...)...)
	check.Env = append(os.Environ(), "PYTHONPATH="+dir)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
