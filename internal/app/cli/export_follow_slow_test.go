//go:build unix && slow

package cli

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestSlowOTLPFollowWaitsForLateAndAbsentReplicas(t *testing.T) {
	t.Parallel()
	const neverFlush = "<query_log><flush_interval_milliseconds>3600000</flush_interval_milliseconds></query_log>"
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2, Config: map[int]string{1: neverFlush}}).Nodes
	first, second := nodes[0], nodes[1]
	since := time.Now().Add(-time.Second).Format(time.RFC3339)
	first.QueryWith(t, "SELECT sum(number) AS followed FROM cluster(default, numbers(10))", url.Values{"query_id": {"spread"}})
	flushFollowed(t, first, "spread")

	// Ctrl-C while the receiver has yet to answer must not repeat the batch.
	pressed, press := context.WithCancel(t.Context())
	defer press()
	receiver := receivers.StartOTLP(t, receivers.OTLPOptions{After: func(post int) {
		if post == 1 {
			<-pressed.Done()
			time.Sleep(100 * time.Millisecond)
		}
	}})
	sh := newShell(t)
	var follower *job
	follow := func(late string) {
		follower = sh.start("export", "otlp", "--follow", "--state", "state", "--dsn", first.DSN(), "--endpoint", receiver.URL,
			"--match", "followed", "--since", since, "--interval", "200ms", "--lag", "1s", "--late", late,
			"--batch-size", "2", "--no-calls")
	}
	awaitQueries := func(n int) {
		t.Helper()
		follower.await(fmt.Sprint(n, " queries"), func() bool { return len(receiver.Queries()) == n })
	}
	follow("1h")
	awaitQueries(1)
	follower.interrupt()
	press()
	follower.stop()

	// The child is flushed after its request was sent, and its replica is down for the second reading.
	runFollowed(t, second, "away")
	second.Stop()
	follow("0s")
	runFollowed(t, first, "meanwhile")
	awaitQueries(2)
	follower.awaitSaid("otlp-held")
	second.Restart(t)
	awaitQueries(4)
	follower.stop()
	traces := map[string]bool{}
	for span := range receiver.Spans() {
		traces[span.TraceID] = true
	}
	if receiver.Repeats() != 0 || len(traces) != 3 {
		t.Errorf("got %v, want three traces and each span once", receiver.Spans())
	}
}

func TestSlowPyroscopeFollowReturnsForAnAbsentReplica(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2}).Nodes
	// Until its initiator is back, the child's rows are labelled with its own shape.
	child := distributed(t, nodes[1], nodes[0], "absent-initiator", nil)
	flushFollowed(t, nodes[1], "absent-initiator")
	for i, id := range []string{child, "absent-initiator"} {
		nodes[i].Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log
			(hostname, event_date, event_time, timestamp_ns, revision, trace_type, query_id, trace, symbols, lines)
			SELECT 'host%d', event_date, event_time, toUInt64(event_time) * 1000000000, revision(), 'CPU', query_id, [4096], ['f'], ['']
			FROM system.query_log WHERE query_id = '%s' LIMIT 1`, i, id))
	}
	nodes[1].Stop()
	receiver := receivers.StartPyroscope(t, receivers.PyroscopeOptions{})
	follower := newShell(t).start(pushTo(receiver, "--dsn", nodes[0].DSN(), "--follow", "--state", "state", "--since", "2m",
		"--interval", "500ms", "--profile-interval", "1s", "--lag", "1s")...)
	awaitWeights := func(want map[string]int64) {
		t.Helper()
		follower.await(fmt.Sprint("the weights ", want), func() bool {
			return maps.Equal(receiver.Weights("process_cpu", "samples"), want)
		})
	}
	awaitWeights(map[string]int64{"host0;f": 1})
	nodes[1].Restart(t)
	awaitWeights(map[string]int64{"host0;f": 1, "host1;f": 1})
	if _, repeats := receiver.Profiles(); repeats != 0 {
		t.Errorf("%d pushes were repeated", repeats)
	}
}
