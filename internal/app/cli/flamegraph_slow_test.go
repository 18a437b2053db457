//go:build slow

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// The replica is cut off before each statement in turn, so at last it is lost after the CPU profile was read whole.
func TestSlowStrictChecksEveryTypeForALostReplica(t *testing.T) {
	t.Parallel()
	var link *testcluster.Link
	throughLink := func(index int, n *testcluster.Node) int {
		if index == 0 {
			return n.TCPPort
		}
		link = testcluster.NewLink(t, n.TCPPort, tracelog.OwnIDPrefix)
		return link.Port
	}
	// The read-only user cannot undo this setting, so a read goes on without the replica and does not fail.
	skipping := map[string]string{"skip_unavailable_shards": "1"}
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2, ClusterPort: throughLink, Settings: skipping}).Nodes
	for _, n := range nodes {
		insertSamples(t, n, samples{id: "q", leaf: "f", count: 2}, samples{id: "q", leaf: "g", count: 3, typ: "Real"})
	}
	front := testcluster.NewLink(t, nodes[0].TCPPort, tracelog.OwnIDPrefix)
	args := []string{"flamegraph", "q", "--dsn", fmt.Sprint("clickhouse://reader@127.0.0.1:", front.Port), "--strict", "-o", "-"}
	mustRun(t, args...)

	lastSaid := ""
	for statement := 1; ; statement++ {
		front.Arm(testcluster.Fault{Statement: statement, Other: link})
		got := runChtrace(t, args...)
		front.Mend()
		if !link.Mend() {
			break
		}
		if got.status != failed || got.stdout != "" {
			t.Errorf("cut at statement %d, --strict let the page through:\n%s", statement, got.stderr)
		}
		lastSaid = got.stderr
	}
	if !strings.Contains(lastSaid, "4 CPU samples") || !strings.Contains(lastSaid, "data is missing (replica-lost)") {
		t.Errorf("want the whole CPU profile, and a loss in the Real one:\n%s", lastSaid)
	}
}
