package cli

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden files in testdata")

// expectGoldenLines compares lines with a golden file in testdata, or with -update writes them there.
// The order of the lines does not matter.
func expectGoldenLines(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join(packageDir, "testdata", name)
	got := slices.Compact(slices.Sorted(slices.Values(lines)))
	if *updateGolden {
		if err := os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}

	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("%s: this is gone or changed, and scripts may rely on it: %s", name, line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("%s: this is new; if it is meant to stay, run the test with -update: %s", name, line)
		}
	}
}
