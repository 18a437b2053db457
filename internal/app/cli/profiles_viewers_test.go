//go:build viewers

package cli

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/viewers"
)

func TestViewerSpeedscopeWeighsEachStack(t *testing.T) {
	counts := folded(t, "demo-uniq", "-i", sampledDump)
	for _, tt := range []struct {
		command, file string
		weight        float64
	}{{"flamegraph", "cpu.folded", 1}, {"pprof", "cpu.pb.gz", 4e6}} {
		path := filepath.Join(t.TempDir(), tt.file)
		mustRun(t, tt.command, "demo-uniq", "-i", sampledDump, "--period", "4ms", "-o", path)
		got := viewers.Speedscope(t, path)
		if len(got.Profiles) != 1 || len(got.Warnings) > 0 || got.Profiles[0].Total != 118*tt.weight ||
			!maps.EqualFunc(got.Profiles[0].Stacks, counts, func(weight float64, n int64) bool { return weight == float64(n)*tt.weight }) {
			t.Errorf("%s: got %+v, want %v times %v", tt.file, got, counts, tt.weight)
		}
	}
}

func TestViewerPerfettoTotalsProfiles(t *testing.T) {
	for _, tt := range []struct {
		command, file string
		total         float64
	}{{"flamegraph", "cpu.folded", 118}, {"pprof", "cpu.pb.gz", 118 * 4e6}} {
		path := filepath.Join(t.TempDir(), tt.file)
		mustRun(t, tt.command, "demo-uniq", "-i", sampledDump, "--period", "4ms", "-o", path)
		got := viewers.Perfetto(t, path, "select sum(value) as total from __intrinsic_aggregate_sample group by aggregate_profile_id order by total desc")[0]
		if len(got) == 0 || got[0]["total"] != tt.total {
			t.Errorf("%s: got %v, want %v", tt.file, got, tt.total)
		}
	}
}
