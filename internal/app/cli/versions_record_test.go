//go:build versions

package cli

import (
	"fmt"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// None of these servers has trace_profile_events_list, and their own profilers write the rows.
func TestVersionsRecordEventsAndAllocations(t *testing.T) {
	t.Parallel()
	for _, version := range testcluster.Versions() {
		if testcluster.Listens(version) {
			t.Run(version, func(t *testing.T) {
				t.Parallel()
				checkRealRecording(t, testcluster.Start(t, testcluster.Options{Version: version, Profiler: true}).Nodes[0])
			})
		}
	}
}

func checkRealRecording(t *testing.T, n *testcluster.Node) {
	const sql = "SELECT uniqExact(toString(number)) FROM numbers(20000) SETTINGS max_block_size = 1000"
	// The long period keeps the timers out of it: with them, 25.8 was seen to hang while it sampled allocations.
	got := newShell(t).mustRun("record", "--dsn", n.DSN(), "--cluster", "", "--query-id", "real", "--timeout", "2m",
		"--period", "1h", "--sample-probability", "0.1", "--event", "SelectedRows", sql)
	var named, others, small int
	_, err := fmt.Sscan(n.Query(t, `SELECT countIf(event = 'SelectedRows'), countIf(event NOT IN ('', 'SelectedRows')),
		countIf(trace_type = 'MemorySample' AND size BETWEEN 1 AND 1024) FROM system.trace_log WHERE query_id = 'real'`), &named, &others, &small)
	// A server that sampled only when a thread reports its 4 MiB of untracked memory would have no small allocations.
	if err != nil || named == 0 || others == 0 || small < 10 {
		t.Errorf("%d rows of the named event, %d of others, and %d small allocations (%v)", named, others, small, err)
	}
	expectRecorded(t, got, 0, "traces every profile event", fmt.Sprintf(" %d ProfileEvent", named))
}
