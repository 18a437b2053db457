//go:build unix && slow

package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// insertSamples gives a node CPU samples of one query from some seconds ago. Their stack is main and a leaf.
func insertSamples(t *testing.T, n *testcluster.Node, id, leaf string, count, secondsAgo int) {
	n.Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log
		(hostname, event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, trace, symbols, lines)
		SELECT hostName(), toDate(now() - %d AS at), at, toUInt64(at) * 1000000000, revision(), 'CPU', 1, '%s',
			[4096 + cityHash64('%s' AS leaf) %% 100000000, 1000], [leaf, 'main'], ['', '']
		FROM numbers(%d)`, secondsAgo, id, leaf, count))
}

// runFollowed runs queries whose text has the word "followed", and returns once query_log has their ends.
func runFollowed(t *testing.T, n *testcluster.Node, prefix string, count int) {
	var id string
	for i := range count {
		id = fmt.Sprint(prefix, i)
		n.QueryWith(t, "SELECT 1 AS followed", url.Values{"query_id": {id}})
	}
	// The server may log the end of a query after answering it.
	for range 50 {
		n.Exec(t, "SYSTEM FLUSH LOGS query_log")
		if n.Query(t, "SELECT 1 FROM system.query_log WHERE type = 'QueryFinish' AND query_id = '"+id+"'") != "" {
			return
		}
	}
	t.Fatalf("query_log has no end for %s", id)
}

func TestSlowFaultsOfTheOutputLoseNothingFromAServer(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, testcluster.Options{}).Nodes[0]
	doctor := []string{"doctor", "--dsn", node.DSN()}
	t.Run("doctor", func(t *testing.T) {
		testFaultsOfAFile(t, doctor)
		testFaultsOfStdout(t, doctor)
	})
	t.Run("record", func(t *testing.T) {
		testFaultsOfAFile(t, []string{"record", "--dsn", node.DSN(), "SELECT 1"})
	})

	since := time.Now().Add(-20 * time.Second).Format(time.RFC3339)
	runFollowed(t, node, "backlog", 1)
	insertSamples(t, node, "backlog0", "work", 3, 15)
	for _, exporter := range exporters {
		t.Run("the state of "+exporter, func(t *testing.T) {
			follow := func(receiver *receivers.Stub, state string) []string {
				return []string{"export", exporter, "--endpoint", receiver.URL, "--dsn", node.DSN(), "--follow", "--state", state,
					"--id-match", "^backlog", "--since", since, "--lag", "0s", "--interval", "100ms"}
			}
			receiver := receivers.StartStub(t, nil)
			first := newProcess(t, follow(receiver, "state")...).start(t)
			receiver.Await(t, 1)
			first.interrupt(t)
			first.mustSucceed(t, "state", "state.lock")
			state := filepath.Join(first.Dir, "state")
			saved := string(contentOf(t, state))

			unused := receivers.StartStub(t, nil)
			underFullDisk(t, "", follow(unused, state)...).mustFail(t, "cannot write the state "+state+": file too large", "old")
			first.mustLeave(t, "state", "state.lock")
			if now := string(contentOf(t, state)); now != saved {
				t.Errorf("the state went from %s to %s", saved, now)
			}
			if unused.Posts() > 0 {
				t.Error("something was sent that no state could record")
			}
		})
	}
}

func TestSlowOTLPFollowSurvivesKillOutageAndRestart(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, testcluster.Options{}).Nodes[0]
	var refusals atomic.Int32 // how many of the next requests fail
	stored := make(chan struct{})
	killed := make(chan struct{})
	receiver := receivers.StartOTLP(t, receivers.OTLPOptions{
		Before: func(w http.ResponseWriter, _ *http.Request, _ int) bool {
			switch refusals.Add(-1) {
			case 1:
				panic(http.ErrAbortHandler)
			case 0:
				w.WriteHeader(http.StatusServiceUnavailable)
				return true
			}
			return false
		},
		// The worst moment for a kill: the receiver has the batch, and the follower has not heard so.
		After: func(post int) {
			if post == 2 {
				close(stored)
				awaitClosed(t, killed)
			}
		},
	})
	args := []string{"export", "otlp", "--follow", "--state", filepath.Join(t.TempDir(), "state"),
		"--dsn", node.DSN(), "--endpoint", receiver.URL, "--match", "followed",
		"--since", time.Now().Add(-time.Second).Format(time.RFC3339),
		"--interval", "200ms", "--lag", "1s", "--late", "3s", "--batch-size", "2", "--budget", "100%"}
	runFollowed(t, node, "kill", 8)
	follower := newProcess(t, args...).start(t)
	follower.await(t, "the second batch", func() bool { return isClosed(stored) })
	follower.signal(t, os.Kill)
	close(killed)

	follower = newProcess(t, args...).start(t)
	awaitQueries := func(n int) {
		t.Helper()
		follower.await(t, fmt.Sprint(n, " queries"), func() bool { return len(receiver.Queries()) == n })
	}
	awaitQueries(8)
	repeats := receiver.Repeats()
	if repeats < 1 || repeats > 2 {
		t.Errorf("%d spans repeated after kill -9, and a batch has 2", repeats)
	}
	newProcess(t, args...).run(t).mustFail(t, "another process")

	refusals.Store(2)
	runFollowed(t, node, "outage", 3)
	awaitQueries(11)

	runFollowed(t, node, "before", 2)
	node.Stop()
	follower.await(t, "a failed read", func() bool { return strings.Count(follower.stderr.String(), "Trying again") > 2 })
	node.Restart(t)
	runFollowed(t, node, "after", 2)
	awaitQueries(15)
	follower.interrupt(t)
	follower.mustSucceed(t)
	if receiver.Repeats() != repeats {
		t.Errorf("outages repeated spans: %v", receiver.Queries())
	}
}

func TestSlowPyroscopeFollowSurvivesAnOutageAndAKill(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2}).Nodes
	for i := range 5 {
		insertSamples(t, nodes[0], "a", "early", i+1, 100*(i+1))
		insertSamples(t, nodes[1], "", "idle", 2, 100*(i+1))
	}
	written, err := newProcess(t, "pprof", "--dsn", nodes[0].DSN(), "-o", "-").Output()
	if err != nil {
		t.Fatal(err)
	}
	whole, err := pprof.ParseData(written)
	if err != nil {
		t.Fatal(err)
	}
	want := receivers.WeightsOf(whole, "samples")

	var pushes atomic.Int32
	stored := make(chan struct{})
	receiver := receivers.StartPyroscope(t, receivers.PyroscopeOptions{
		Before: func(w http.ResponseWriter, _ *http.Request) bool {
			if pushes.Add(1) != 2 {
				return false
			}
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		},
		After: func(r *http.Request) {
			if pushes.Load() == 4 { // stored, but never acknowledged
				close(stored)
				<-r.Context().Done()
			}
		},
	})
	args := []string{"export", "pyroscope", "--endpoint", receiver.URL, "--dsn", nodes[0].DSN(),
		"--follow", "--state", filepath.Join(t.TempDir(), "state"),
		"--since", "10m", "--interval", "500ms", "--profile-interval", "1s"}
	follower := newProcess(t, args...).start(t)
	follower.await(t, "the fourth push", func() bool { return isClosed(stored) })
	follower.signal(t, os.Kill)

	follower = newProcess(t, args...).start(t)
	follower.await(t, fmt.Sprint("the weights ", want), func() bool {
		return maps.Equal(receiver.Weights("process_cpu", "samples"), want)
	})
	if _, repeats := receiver.Profiles(); repeats != 1 {
		t.Errorf("%d pushes were repeated, want only the unacknowledged one", repeats)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// awaitClosed returns once a channel is closed or the test has ended.
func awaitClosed(t *testing.T, c <-chan struct{}) {
	select {
	case <-c:
	case <-t.Context().Done():
	}
}
