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
	options.Route = func(index int, n *testcluster.Node) int {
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

// sweep cuts a link before each statement in turn, until a read has fewer. The link is the replica's, or else chtrace's own.
func (b *breakable) sweep(t *testing.T, replica bool, schemes []string, args ...string) (said string) {
	t.Helper()
	for statement := 1; ; statement++ {
		scheme := schemes[statement%len(schemes)]
		front, fault := b.front[scheme], testcluster.Fault{Statement: statement}
		ports := []int{front.Port}
		if replica {
			fault.Other, ports = b.between, []int{b.between.Port, b.second.TCPPort}
		}
		front.Arm(fault)
		got := b.read(t, scheme, args...)
		if here, there := front.Mend(), b.between.Mend(); !here && !there {
			if got.status != 0 || statement < 10 || replica && !strings.Contains(got.stderr, "(2 replicas)") {
				t.Errorf("after %d statements, without a fault: %s", statement-1, got.stderr)
			}
			return said
		}
		expectNoPartialResult(t, fmt.Sprint("statement ", statement), got, ports...)
		said += got.stderr
	}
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

func TestLosingTheConnectedServerFailsTheRead(t *testing.T) {
	b := startBreakable(t, 0, nil)
	for _, scheme := range faultSchemes {
		link := b.front[scheme]
		t.Run(scheme+"/cut between any two statements", func(t *testing.T) {
			b.sweep(t, false, []string{scheme}, "dump", "q", "--cluster", "")
		})
		for name, fault := range map[string]testcluster.Fault{"at the handshake": {}, "before a result": {Statement: 7}, "amid rows": {Bytes: amidRows}} {
			t.Run(scheme+"/stalled "+name, func(t *testing.T) {
				fault.Stall = true
				expectBrokenRead(t, b.breakOnce(t, link, fault, scheme, "--cluster", "", "--timeout", "3s"), b.address(scheme)+" did not answer within 3s")
			})
		}
		t.Run(scheme+"/killed amid rows", func(t *testing.T) {
			got := b.breakOnce(t, link, testcluster.Fault{Bytes: amidRows, Kill: b.first}, scheme, "--cluster", "")
			expectBrokenRead(t, got, b.address(scheme)+" closed the connection")
			b.first.Restart(t)
		})
	}
}

func TestLosingAReplicaIsNeverSilent(t *testing.T) {
	// Beside a dead replica, the server is asked to skip any that does not answer.
	for dead, name := range []string{"in a whole cluster", "beside a dead one"} {
		t.Run(name, func(t *testing.T) {
			b := startBreakable(t, dead, nil)
			ports := []int{b.between.Port, b.second.TCPPort}
			t.Run("cut between any two statements", func(t *testing.T) { b.sweep(t, true, faultSchemes, "dump", "q") })
			t.Run("stalled amid rows", func(t *testing.T) {
				got := b.breakOnce(t, b.between, testcluster.Fault{Bytes: amidRows, Stall: true}, faultSchemes[dead], "--timeout", "5s")
				expectBrokenRead(t, got, "did not answer within 5s")
			})
			for _, scheme := range faultSchemes {
				t.Run(scheme+"/killed amid rows", func(t *testing.T) {
					got := b.breakOnce(t, b.between, testcluster.Fault{Bytes: amidRows, Kill: b.second}, scheme)
					expectBrokenRead(t, got, "lost a replica during the read")
					expectNoPartialResult(t, "killed", got, ports...)
					b.second.Restart(t)
				})
			}
		})
	}
	t.Run("for a user whose profile skips dead replicas", func(t *testing.T) {
		b := startBreakable(t, 0, map[string]string{"skip_unavailable_shards": "1"})
		if said := b.sweep(t, true, faultSchemes, "pprof", "q", "--user", "reader"); !strings.Contains(said, "[replica-lost]") {
			t.Errorf("no loss was told as partial in:\n%s", said)
		}
	})
}

func TestDeadReplicaIsToldToAUserWhoCannotListThem(t *testing.T) {
	n := testcluster.Start(t, testcluster.Options{DeadReplicas: 1, Users: []testcluster.User{{Name: "blind", Grants: []string{
		"GRANT SELECT ON system.trace_log", "GRANT SELECT ON system.query_log", "GRANT REMOTE, CREATE TEMPORARY TABLE ON *.*"}}}}).Nodes[0]
	insertSamples(t, n, samples{id: "q", leaf: "f", count: 1})
	expectNotice(t, true, []string{"Replica number 2 of cluster default did not answer"}, "q", "--cluster", "default", "--dsn", dsnAs(n.DSN(), url.User("blind")))
}
