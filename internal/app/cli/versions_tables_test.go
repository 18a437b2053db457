//go:build versions

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// The checks of cluster_tables_test.go, on each version that can form a cluster.
func TestVersionsWithDifferingTables(t *testing.T) {
	t.Parallel()
	newAnalyzer := inDSN(overNative, "readonly=2")
	oldAnalyzer := inDSN(overHTTP, "readonly=2&allow_experimental_analyzer=0")
	for _, version := range []string{"24.5", "25.8"} { // the oldest and the newest that run as a cluster
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			t.Run("rotations", func(t *testing.T) { checkDifferingTables(t, version, newAnalyzer, oldAnalyzer) })
			t.Run("no logs", func(t *testing.T) { checkReplicaWithoutLogs(t, version, 1, newAnalyzer, oldAnalyzer) })
			t.Run("copies", func(t *testing.T) { checkCopies(t, testcluster.Options{Version: version}, inProfile("reader")) })
			t.Run("read-only", func(t *testing.T) { checkReadOnlyWithoutMerge(t, version) })
		})
	}
}

// checkReadOnlyWithoutMerge checks that the user "reader" gets all rows or, if the server refuses merge(), is told which are missing.
func checkReadOnlyWithoutMerge(t *testing.T, version string) {
	nodes := testcluster.Start(t, testcluster.Options{Version: version, Nodes: 2}).Nodes
	first, second := nodes[0], nodes[1]
	dsn := overNative.as("reader", first)
	insertStacks(t, second, "trace_log", "q", 0x10, 1)
	rotateLog(t, second, "trace_log", "0", "*")
	insertStacks(t, first, "trace_log", "q", 0x20, 2)
	if _, err := first.Try("SELECT 1 FROM merge('system', '^one$')", map[string][]string{"readonly": {"1"}}); err == nil {
		expectStacks(t, "0x10 1\n0x20 2\n", dsn, "--strict")
		return
	}
	stderr := expectStacks(t, "0x20 2\n", dsn)
	if !strings.Contains(stderr, "[table-denied]: The rows of system.trace_log_0 on") {
		t.Errorf("the table is not named:\n%s", stderr)
	}

	// The table cannot have rows that are newer than the current one.
	first.Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log (event_date, event_time, trace_type, query_id, trace)
		VALUES ('2100-01-01', '2100-01-01 12:00:00', 'CPU', 'q', [%d])`, noCode+0x30))
	expectStacks(t, "0x30 1\n", dsn, "--strict", "--since", "2100-01-01T00:00:00Z")

	second.Exec(t, "DROP TABLE system.trace_log SYNC")
	stderr = expectStacks(t, "0x20 2\n0x30 1\n", dsn)
	if !strings.Contains(stderr, fmt.Sprintf(":%d has no system.trace_log", second.TCPPort)) {
		t.Errorf("the replica is not named:\n%s", stderr)
	}
}
