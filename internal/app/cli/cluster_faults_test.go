package cli

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// A breakable is two nodes with a few rows of the query q and many of big, and links that can break: from
// the first node to the second, and from chtrace to the first by each protocol.
type breakable struct {
	first, second *testcluster.Node
	between       *testcluster.Link
	front         map[string]*testcluster.Link
}

func startBreakable(t *testing.T, dead int, settings map[string]string) *breakable {
	b, options := &breakable{}, testcluster.Options{DeadReplicas: dead}
	options.Nodes, options.Settings = 2, map[string]string{"max_block_size": "500"}
	maps.Copy(options.Settings, settings)
	options.ClusterPort = func(index int, n *testcluster.Node) int {
		if index == 0 {
			return n.TCPPort
		}
		b.between = testcluster.NewLink(t, n.TCPPort, tracelog.OwnIDPrefix)
		return b.between.Port
	}
	c := testcluster.Start(t, options)
	b.first, b.second = c.Nodes[0], c.Nodes[1]
	b.front = map[string]*testcluster.Link{
		"clickhouse": testcluster.NewLink(t, b.first.TCPPort, tracelog.OwnIDPrefix),
		"http":       testcluster.NewLink(t, b.first.HTTPPort, tracelog.OwnIDPrefix),
	}
	child := distributed(t, b.first, b.second, "q", url.Values{"query_profiler_cpu_time_period_ns": {"5000000"}})
	// The replicas share their stacks, so that the loss of one does not show in the list of stacks.
	for n, id := range map[*testcluster.Node]string{b.first: "q", b.second: child} {
		insertSamples(t, n, samples{id: id, leaf: "f", count: 2}, samples{id: id, leaf: "g", count: 3})
		// This frame has no name, so the replicas are asked for one.
		n.Exec(t, "INSERT INTO system.trace_log SELECT * REPLACE ([77, 1000] AS trace, ['', 'main'] AS symbols, 'worker' AS thread_name) FROM system.trace_log LIMIT 1")
		n.Exec(t, `INSERT INTO system.trace_log (event_date, event_time, timestamp_ns, trace_type, query_id, ptr, size, trace)
			SELECT today(), now(), toUnixTimestamp(now()) * 1000000000 + number, 'MemorySample', 'big', rand64(), rand(), [1000] FROM numbers(30000)`)
		n.Exec(t, "SYSTEM FLUSH LOGS")
	}
	return b
}

func (b *breakable) address(scheme string) string {
	return fmt.Sprint("127.0.0.1:", b.front[scheme].Port)
}

func (b *breakable) read(t *testing.T, scheme string, args ...string) outcome {
	return runChtrace(t, append(args, "-o", "-", "--dsn", scheme+"://"+b.address(scheme))...)
}

// expectNoPartialResult accepts an error that names the server that failed or says that one did, or a notice of missing data that names it.
func expectNoPartialResult(t *testing.T, what string, got outcome, ports ...int) {
	t.Helper()
	for line := range strings.Lines(got.stderr) {
		failure := got.status == failed && got.stdout == "" && strings.HasPrefix(line, "chtrace: ")
		missing := regexp.MustCompile(`^Notice \[(replica-unavailable|replica-lost|replicas-left-out)\]`).MatchString(line)
		if failure && strings.Contains(line, "a replica stopped answering") {
			return
		}
		for _, port := range ports {
			if failure && strings.Contains(got.stderr, fmt.Sprint(":", port)) || missing && strings.Contains(line, fmt.Sprint(":", port)) {
				return
			}
		}
	}
	t.Errorf("%s: status %d, and no word of port %v in:\n%s", what, got.status, ports, got.stderr)
}

var faultSchemes = []string{"clickhouse", "http"}

// amidRows is past all that precedes the rows of big, and before their end.
const amidRows = 200 << 10

// breakOnce reads big through a fault, which has to strike.
func (b *breakable) breakOnce(t *testing.T, link *testcluster.Link, fault testcluster.Fault, scheme string, args ...string) outcome {
	t.Helper()
	link.Arm(fault)
	got := b.read(t, scheme, append([]string{"dump", "big"}, args...)...)
	if !link.Mend() {
		t.Errorf("the fault did not strike: %s", got.stderr)
	}
	return got
}

func expectBrokenRead(t *testing.T, got outcome, message string) {
	t.Helper()
	if got.status != failed || got.stdout != "" || !strings.Contains(got.stderr, message) {
		t.Errorf("status %d and %d bytes of output, want a failure with %q:\n%s", got.status, len(got.stdout), message, got.stderr)
	}
}

// The tests of cluster_faults_slow_test.go cut at every statement, and also stall links and kill nodes.
func TestABrokenLinkIsNeverSilent(t *testing.T) {
	t.Parallel()
	b := startBreakable(t, 0, nil)
	for _, scheme := range faultSchemes {
		t.Run(scheme+"/the connected server is cut off amid rows", func(t *testing.T) {
			got := b.breakOnce(t, b.front[scheme], testcluster.Fault{Bytes: amidRows}, scheme, "--cluster", "")
			expectBrokenRead(t, got, b.address(scheme)+" closed the connection")
		})
	}
	ports := []int{b.between.Port, b.second.TCPPort}
	t.Run("a replica is cut off amid rows", func(t *testing.T) {
		got := b.breakOnce(t, b.between, testcluster.Fault{Bytes: amidRows}, "clickhouse")
		expectBrokenRead(t, got, "lost a replica during the read")
		expectNoPartialResult(t, "cut", got, ports...)
	})
	t.Run("a replica is cut off between statements", func(t *testing.T) {
		b.front["http"].Arm(testcluster.Fault{Statement: 9, Other: b.between})
		got := b.read(t, "http", "dump", "q")
		if !b.between.Mend() {
			t.Errorf("the fault did not strike: %s", got.stderr)
		}
		expectNoPartialResult(t, "cut", got, ports...)
	})
}

func TestDeadReplicaIsToldToAUserWhoCannotListThem(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{DeadReplicas: 1, Users: []testcluster.User{{Name: "blind", Grants: []string{
		"GRANT SELECT ON system.trace_log", "GRANT SELECT ON system.query_log", "GRANT REMOTE, CREATE TEMPORARY TABLE ON *.*"}}}}).Nodes[0]
	insertSamples(t, n, samples{id: "q", leaf: "f", count: 1})
	expectNotice(t, leaves{"f": 1}, true, []string{"Replica number 2 of cluster default did not answer"}, "q", "--cluster", "default", "--dsn", dsnAs(n.DSN(), url.User("blind")))
}
