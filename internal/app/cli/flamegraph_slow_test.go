//go:build slow

package cli

import (
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// The replica is cut off at each statement in turn, so at last it is lost after the CPU profile was read whole.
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
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2, Route: throughLink}).Nodes
	for _, n := range nodes {
		insertSamples(t, n, samples{id: "q", leaf: "f", count: 2}, samples{id: "q", leaf: "g", count: 3, typ: "Real"})
	}
	args := []string{"flamegraph", "q", "--dsn", nodes[0].DSN(), "--strict", "-o", "-"}
	whole := mustRun(t, args...).stdout

	refusedAfterCPU := false
	for statement := 1; ; statement++ {
		link.Arm(testcluster.Fault{Statement: statement})
		got := runChtrace(t, args...)
		if !link.Mend() {
			break
		}
		if got.status == 0 && got.stdout != whole {
			t.Errorf("cut at statement %d, --strict let a part of the page through:\n%s", statement, got.stderr)
		}
		if got.status == failed && strings.Contains(got.stderr, "4 CPU samples") {
			refusedAfterCPU = true
		}
	}
	if !refusedAfterCPU {
		t.Error("no run read the whole CPU profile and then failed")
	}
}
