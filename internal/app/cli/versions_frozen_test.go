//go:build versions

package cli

import (
	"fmt"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// Leaving a replica out rests on a sharding key for clusterAllReplicas, so the oldest real servers are tried.
func TestVersionsLeaveOutAFrozenReplica(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"24.5", "24.8", "25.8"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			nodes := testcluster.Start(t, testcluster.Options{Nodes: 3, Version: version}).Nodes
			for i, n := range nodes {
				n.Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log (event_date, event_time, trace_type, query_id, trace)
					SELECT today(), now(), 'CPU', 'q', [4096] FROM numbers(%d)`, 1<<i))
			}
			nodes[0].Exec(t, "SELECT * FROM cluster(default, system.one)") // leaves a pooled connection
			nodes[1].Freeze(t)
			got := runChtrace(t, "top", "q", "--dsn", nodes[0].DSN(), "--timeout", "25s")
			expectSaid(t, got, 0, "5 CPU samples", fmt.Sprintf("Replica 127.0.0.1:%d did not answer", nodes[1].TCPPort))
		})
	}
}
