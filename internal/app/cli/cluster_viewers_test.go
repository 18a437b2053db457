//go:build viewers

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/viewers"
)

func TestViewerShowsEachReplicasCallsUnderTheirParents(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	insertWorkload(t, first)
	insertWorkload(t, second)
	file := filepath.Join(t.TempDir(), "trace.json")
	mustRun(t, "timeline", "--dsn", first.DSN(), "work-calls", "work-deep", "-o", file)

	data, err := os.ReadFile("../../../testdata/workload/calls.tsv")
	if err != nil {
		t.Fatal(err)
	}
	// A call is its function and its parent's position within the thread.
	want, position := map[string][]string{}, map[string]int{"-1": -1}
	for i, line := range slices.Collect(strings.Lines(string(data))) {
		f := strings.Split(line, "\t")
		position[strconv.Itoa(i)] = len(want[f[1]])
		want[f[1]] = append(want[f[1]], fmt.Sprint(f[2], " under ", position[f[4]]))
	}

	got, place := map[string]map[string][]string{}, map[any]int{nil: -1}
	for _, row := range viewers.Perfetto(t, file, `SELECT p.name AS process, printf('%d', t.tid) AS tid, s.id, s.parent_id, extract_arg(s.arg_set_id, 'args.function') AS function
		FROM slice s JOIN thread_track k ON s.track_id = k.id JOIN thread t USING (utid) JOIN process p USING (upid)
		WHERE extract_arg(s.arg_set_id, 'args.duration_ns') IS NOT NULL OR extract_arg(s.arg_set_id, 'args.incomplete') IS NOT NULL ORDER BY s.id`)[0] {
		process, thread := fmt.Sprint(row["process"]), fmt.Sprint(row["tid"])
		if got[process] == nil {
			got[process] = map[string][]string{}
		}
		place[row["id"]] = len(got[process][thread])
		got[process][thread] = append(got[process][thread], fmt.Sprint(row["function"], " under ", place[row["parent_id"]]))
	}
	for _, port := range []int{first.TCPPort, second.TCPPort} {
		process := fmt.Sprint("workload-1:", port)
		for thread, calls := range want {
			if !slices.Equal(got[process][thread], calls) {
				t.Errorf("thread %s of %s: its %d calls differ from the %d true ones (%d processes)", thread, process, len(got[process][thread]), len(calls), len(got))
			}
		}
	}
}
