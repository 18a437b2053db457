package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// releasedFolder holds files that the release wrote. Its README says how.
const releasedFolder = "../../../testdata/released/cdb78d7"

const releasedBundle = releasedFolder + "/bundle.chtrace"

func readReleasedFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(releasedFolder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// runOnReleasedBundle returns what a command line writes of the released bundle.
func runOnReleasedBundle(t *testing.T, commandLine string) string {
	t.Helper()
	args := append(strings.Fields(commandLine), "-i", releasedBundle, "-o", "-")
	// A summary suggests commands, which name the bundle by the path that the release was given.
	const pathThen = "../../testdata/released/cdb78d7/bundle.chtrace"
	return strings.ReplaceAll(mustRun(t, args...).stdout, releasedBundle, pathThen)
}

func TestReleasedBundleGivesTheSameStacks(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{
		"CPU.folded":             "--type CPU",
		"Real.folded":            "--type Real",
		"Memory.folded":          "--type Memory",
		"MemoryPeak.folded":      "--type MemoryPeak",
		"MemorySample.folded":    "--type MemorySample",
		"Instrumentation.folded": "--type Instrumentation",
		"SelectedRows.folded":    "--event SelectedRows",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := runOnReleasedBundle(t, "flamegraph --format folded "+flags)
			want := readReleasedFile(t, "outputs/"+name)
			if got != want {
				t.Errorf("got\n%s\nand the release gave\n%s", got, want)
			}
		})
	}
}

func TestReleasedBundleGivesTheSameJSON(t *testing.T) {
	t.Parallel()
	for name, commandLine := range map[string]string{
		"lines.json":    "top --format json --by line --limit 0",
		"otlp.json":     "export otlp --include-query-text",
		"queries.json":  "queries --format json",
		"summary.json":  "summary --format json --each",
		"timeline.json": "timeline",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := decodeJSONValues(t, runOnReleasedBundle(t, commandLine))
			want := decodeJSONValues(t, readReleasedFile(t, "outputs/"+name))
			expectJSONKept(t, "output", got, want)
		})
	}
}

// expectJSONKept checks that got has every value of want, at the same path.
// A later release may add keys and reword the messages of notices.
func expectJSONKept(t *testing.T, path string, got, want any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, member := range want {
			if key == "message" && strings.Contains(path, ".notices[") {
				continue
			}
			expectJSONKept(t, path+"."+key, object[key], member)
		}
	case []any:
		array, _ := got.([]any)
		if len(array) != len(want) {
			t.Errorf("%s has %d elements, and the release gave %d", path, len(array), len(want))
			return
		}
		for i, element := range want {
			expectJSONKept(t, fmt.Sprintf("%s[%d]", path, i), array[i], element)
		}
	default:
		if got != want {
			t.Errorf("%s is %#v, and the release gave %#v", path, got, want)
		}
	}
}
