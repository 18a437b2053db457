package otlp

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/follow"
)

func TestVersion1StateOpensAndOthersAreRefused(t *testing.T) {
	v1, err := os.ReadFile("../../testdata/state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	want := &Progress{Fresh: 1700000120, Settled: 1700000000, Sent: keys{1: 1700000100, 2: 1700000100}, Kept: keys{3: 1700000100},
		Dropped: keys{4: 1700000110}, Running: map[string]int64{"slow": 1699999000}, Gate: Gate{Met: 7, Passed: 3}}
	for _, c := range []struct{ old, new, says string }{
		{}, {`_state":1`, `_state":2`, "Upgrade"}, {"}}}", "", "damaged"}, {"AAAAAAAAAAM=", "AAAA", "damaged"},
		{"otlp", "pyroscope", "export pyroscope"}, {"everything", "--match x", "another selection"},
	} {
		path := filepath.Join(t.TempDir(), "state")
		if err := os.WriteFile(path, []byte(strings.Replace(string(v1), c.old, c.new, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		file, got, err := follow.Open[Progress](path, follow.Owner{Exporter: "otlp", Selection: "everything"})
		if c.says != "" {
			if err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			continue
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if got.settle(1700000100); len(got.Sent)+len(got.Kept) != 0 || len(got.Dropped) != 1 {
			t.Errorf("settling left %+v", got)
		}
		file.Close()
	}
}
