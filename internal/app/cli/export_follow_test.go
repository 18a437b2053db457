//go:build unix

package cli

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// flushFollowed flushes until a query's end is in the table. The server may log it after answering.
func flushFollowed(t *testing.T, n *testcluster.Node, id string) {
	for range 50 {
		n.Exec(t, "SYSTEM FLUSH LOGS query_log")
		if n.Query(t, "SELECT 1 FROM system.query_log WHERE type = 'QueryFinish' AND query_id = '"+id+"'") != "" {
			return
		}
	}
	t.Fatalf("query_log has no end for %s", id)
}

// runFollowed runs a query whose text has the word "followed", and returns once query_log has its end.
func runFollowed(t *testing.T, n *testcluster.Node, id string) {
	n.QueryWith(t, "SELECT 1 AS followed", url.Values{"query_id": {id}})
	flushFollowed(t, n, id)
}

// sqlTime is the expression for a time, in whole seconds.
func sqlTime(at time.Time) string { return fmt.Sprintf("toDateTime(%d)", at.Unix()) }

// awaitPushed waits until a receiver has exactly so many CPU samples of each leaf.
func awaitPushed(follower *job, receiver *receivers.Pyroscope, want leaves) {
	follower.t.Helper()
	got := leaves{}
	defer func() { follower.t.Logf("the receiver has the samples %v", got) }()
	follower.await(fmt.Sprint("the samples ", want), func() bool {
		clear(got)
		for key, count := range receiver.Weights("process_cpu", "samples") {
			got[strings.Split(key, ";")[1]] += count
		}
		return maps.Equal(got, want)
	})
}

// openTerminal returns a pseudo-terminal, and its other end: the keyboard and the screen.
func openTerminal(t *testing.T) (user, terminal *os.File) {
	user, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		terminal.Close()
		user.Close()
	})
	return user, terminal
}

func TestFollowAsksForThePasswordOnce(t *testing.T) {
	t.Parallel()
	node, _ := sharedNodes(t)
	id := rand.Text()
	start := time.Now().Add(-5 * time.Minute).Truncate(time.Minute)
	insertSamples(t, node,
		samples{id: id, leaf: "before", count: 2, at: sqlTime(start)},
		samples{id: id, leaf: "after", count: 3, at: sqlTime(start.Add(time.Minute))})
	link := testcluster.NewLink(t, node.TCPPort, tracelog.OwnIDPrefix)
	receiver := receivers.StartPyroscope(t, receivers.PyroscopeOptions{})

	keyboard, terminal := openTerminal(t)
	sh := newShell(t)
	sh.Stdin = terminal
	clock := sh.stopClock(start.Add(time.Minute))
	follower := sh.start(pushTo(receiver, "--follow", "--state", "state", "--since", "1m", "--lag", "0s", "--interval", "20ms",
		"--host", "127.0.0.1", "--port", fmt.Sprint(link.Port), "--user", "secret", "--ask-password",
		"--cluster", "", "--id-match", id)...)
	const prompt = "Password for "
	follower.awaitSaid(prompt)
	fmt.Fprintln(keyboard, testcluster.SecretPassword)
	awaitPushed(follower, receiver, leaves{"before": 2})

	// A read that fails makes the follower connect again.
	link.Arm(testcluster.Fault{})
	clock.set(start.Add(2 * time.Minute))
	follower.awaitSaid("Trying again")
	link.Mend()
	awaitPushed(follower, receiver, leaves{"before": 2, "after": 3})
	if said := follower.stop().stderr; strings.Count(said, prompt) != 1 {
		t.Errorf("want one prompt in:\n%s", said)
	}
}

func TestPyroscopeFollowWaitsForRowsWithinTheLag(t *testing.T) {
	t.Parallel()
	first, second := sharedNodes(t)
	id := rand.Text()
	now := time.Now().Add(-time.Minute).Truncate(time.Second)
	insertSamples(t, first,
		samples{id: id, leaf: "early", count: 1, at: sqlTime(now.Add(-10 * time.Second))},
		samples{id: id, leaf: "prompt", count: 7, at: sqlTime(now.Add(-time.Second))})
	receiver := receivers.StartPyroscope(t, receivers.PyroscopeOptions{})
	sh := newShell(t)
	clock := sh.stopClock(now)
	follower := sh.start(pushTo(receiver, "--dsn", first.DSN(), "--id-match", id, "--follow", "--state", "state",
		"--since", "20s", "--interval", "20ms", "--profile-interval", "1s", "--lag", "6s")...)
	awaitPushed(follower, receiver, leaves{"early": 1})

	// The second replica's row comes after a newer one of the first.
	insertSamples(t, second, samples{id: id, leaf: "late", count: 9, at: sqlTime(now.Add(-2 * time.Second))})
	clock.set(now.Add(6 * time.Second))
	awaitPushed(follower, receiver, leaves{"early": 1, "prompt": 7, "late": 9})
	follower.stop()
	if _, repeats := receiver.Profiles(); repeats != 0 {
		t.Errorf("%d pushes were repeated", repeats)
	}
}
