//go:build unix && slow

package cli

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestSlowAFrozenReplicaIsNamedAndLeftOut(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 3}).Nodes
	first, frozen := nodes[0], nodes[1]
	for i, n := range nodes {
		insertSamples(t, n, samples{id: "q", leaf: "f", count: 1 << i})
	}
	// The first checks meet these pooled connections, on which the server skips nothing. Later ones meet new ones.
	var queries sync.WaitGroup
	for range 3 {
		queries.Go(func() { first.Try("SELECT sleep(1) FROM cluster(default, system.one)", nil) })
	}
	queries.Wait()
	frozen.Freeze(t)

	named := fmt.Sprintf("Replica 127.0.0.1:%d did not answer within 6s", frozen.TCPPort)
	for _, c := range []struct {
		args []string
		says string
	}{
		{[]string{"top", "--dsn", first.DSN()}, "5 CPU samples"},
		{[]string{"top", "--dsn", overHTTP.as("reader", first)}, "[replicas-left-out]"},
		{[]string{"top", "--dsn", overNative.as("reader", first)}, "1 CPU sample"},
		{[]string{"doctor", "--dsn", first.DSN()}, "5 CPU"},
		{[]string{"flamegraph", "--dsn", first.HTTPDSN()}, "5 CPU samples"},
	} {
		// A statement that waited for the frozen replica would take 30 s or more.
		got := newShell(t).run(append(c.args, "q", "--replica-timeout", "6s", "--timeout", "25s")...)
		expectSaid(t, got, 0, c.says, named)
		if strings.Count(got.stdout+got.stderr, "did not answer") != 1 {
			t.Errorf("more than the frozen replica is blamed: %+v", got)
		}
	}
}

func TestSlowFollowersOutlastAFrozenReplica(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2}).Nodes
	first, second := nodes[0], nodes[1]
	common := []string{"--follow", "--state", "state", "--interval", "2s", "--lag", "3s", "--replica-timeout", "3s", "--since", "5s"}
	spans := receivers.StartOTLP(t, receivers.OTLPOptions{})
	otlp := newShell(t).start(append([]string{"export", "otlp", "--dsn", first.DSN(), "--endpoint", spans.URL,
		"--match", "followed", "--late", "5s", "--no-calls"}, common...)...)
	profiles := receivers.StartPyroscope(t, receivers.PyroscopeOptions{})
	pyroscope := newShell(t).start(pushTo(profiles, append(common, "--dsn", first.HTTPDSN(), "--profile-interval", "1s")...)...)
	awaitQueries := func(n int) {
		t.Helper()
		otlp.await(fmt.Sprint(n, " queries"), func() bool { return len(spans.Queries()) == n })
	}
	// The rows are stamped ahead, so that a slow insert is not behind the follower.
	const soon = "now() + 3"
	runFollowed(t, second, "before")
	awaitQueries(1)

	runFollowed(t, second, "frozen")
	insertSamples(t, second, samples{id: "frozen", leaf: "frozen", count: 2, at: soon})
	thaw := second.Freeze(t)
	runFollowed(t, first, "meanwhile")
	insertSamples(t, first, samples{id: "meanwhile", leaf: "healthy", count: 1, at: soon})
	otlp.await("the healthy replica's query", func() bool { return strings.Contains(fmt.Sprint(spans.Queries()), "meanwhile") })
	awaitPushed(pyroscope, profiles, leaves{"healthy": 1})
	otlp.awaitSaid(fmt.Sprintf("Replica 127.0.0.1:%d did not answer", second.TCPPort))

	thaw()
	awaitQueries(3)
	awaitPushed(pyroscope, profiles, leaves{"healthy": 1, "frozen": 2})
	// The nodes share a host name. Once a newer sample is out, the healthy one's would have been repeated under another name.
	insertSamples(t, first, samples{id: "after", leaf: "after", count: 1, at: soon})
	awaitPushed(pyroscope, profiles, leaves{"healthy": 1, "frozen": 2, "after": 1})
	otlp.stop()
	pyroscope.stop()
	if _, repeats := profiles.Profiles(); repeats != 0 || spans.Repeats() != 0 {
		t.Errorf("%d pushes and %d spans were repeated", repeats, spans.Repeats())
	}
}

// Without Keeper the statement fails, but query_log shows each try.
func TestSlowACommandQueuesOneFlushAtMost(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	insertSamples(t, second, samples{id: "unlogged", leaf: "f", count: 1}, samples{id: "old", leaf: "f", count: 1, at: "now() - 3600"})
	first.Exec(t, `INSERT INTO system.query_log (type, event_date, event_time, query_start_time, is_initial_query, query_id, initial_query_id)
		SELECT 'QueryFinish', toDate(now() - 3600 AS at), at, at, 1, 'old', 'old'`)
	for command, want := range map[string]string{
		"doctor old":        "0",
		"diff old unlogged": "1",
		"dump unlogged":     "1",
	} {
		began := time.Now().UnixMicro()
		newShell(t).mustRun(append(strings.Fields(command), "--dsn", first.DSN())...)
		first.Exec(t, "SYSTEM FLUSH LOGS query_log")
		got := first.QueryWith(t, fmt.Sprint(`SELECT uniqExact(query_id) FROM system.query_log WHERE query LIKE 'SYSTEM FLUSH%ON CLUSTER%'
			AND toUnixTimestamp64Micro(event_time_microseconds) > `, began), url.Values{"log_queries": {"0"}})
		if got != want+"\n" {
			t.Errorf("%s: got %s flushes of the cluster, want %s", command, strings.TrimSpace(got), want)
		}
	}
}
