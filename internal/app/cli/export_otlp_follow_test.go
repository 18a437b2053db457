package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// An otlpFollower runs the real program on one state file.
type otlpFollower struct {
	*otlpInbox
	t       *testing.T
	log     string
	args    []string
	process *exec.Cmd
}

func newOTLPFollower(t *testing.T, n *testcluster.Node, args ...string) *otlpFollower {
	builtBinary(t)
	f := &otlpFollower{otlpInbox: newOTLPInbox(t), t: t, log: filepath.Join(t.TempDir(), "log")}
	f.args = append([]string{"export", "otlp", "--follow", "--state", f.log + ".state", "--dsn", n.DSN(), "--endpoint", f.url, "--match", "followed",
		"--since", time.Now().Add(-time.Second).Format(time.RFC3339), "--interval", "200ms", "--lag", "1s", "--batch-size", "2"}, args...)
	return f
}

func (f *otlpFollower) start() {
	log, err := os.Create(f.log)
	if err != nil {
		f.t.Fatal(err)
	}
	defer log.Close()
	process := exec.CommandContext(f.t.Context(), builtBinary(f.t), f.args...)
	process.Stderr = log
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := process.Start(); err != nil {
		f.t.Fatal(err)
	}
	f.process = process
}

func (f *otlpFollower) stop() {
	_ = f.process.Process.Signal(os.Interrupt)
	if err := f.process.Wait(); err != nil {
		f.t.Fatalf("after Ctrl-C: %v\n%s", err, f.said())
	}
}

func (f *otlpFollower) said() string {
	text, _ := os.ReadFile(f.log)
	return string(text)
}

func (f *otlpFollower) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		f.mu.Lock()
		ok, got := done(), fmt.Sprint(f.queries)
		f.mu.Unlock()
		if ok {
			return
		} else if time.Now().After(deadline) {
			f.t.Fatalf("waited in vain for %s, with %s\n%s", what, got, f.said())
		}
	}
}

func (f *otlpFollower) awaitQueries(n int) {
	f.t.Helper()
	f.await(fmt.Sprint(n, " queries"), func() bool { return len(f.queries) == n })
}

func (f *otlpFollower) repeats() (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, times := range f.spans {
		n += times - 1
	}
	return n
}

func runFollowed(t *testing.T, n *testcluster.Node, prefix string, count int) {
	for i := range count {
		n.QueryWith(t, "SELECT 1 AS followed", url.Values{"query_id": {fmt.Sprint(prefix, i)}})
	}
	flushFollowed(t, n, fmt.Sprint(prefix, count-1))
}

// flushFollowed flushes until a query's end is in the table. The server may log it after answering.
func flushFollowed(t *testing.T, n *testcluster.Node, id string) {
	for range 50 {
		n.Exec(t, "SYSTEM FLUSH LOGS query_log")
		if n.Query(t, "SELECT 1 FROM system.query_log WHERE type = 'QueryFinish' AND query_id = '"+id+"'") != "" {
			return
		}
		t.Logf("the end of %s missed a flush", id)
	}
	t.Fatalf("query_log has no end for %s", id)
}

func TestExportOTLPFollowSurvivesKillOutageAndRestart(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, testcluster.Options{}).Nodes[0]
	f := newOTLPFollower(t, node, "--late", "3s", "--budget", "100%")
	runFollowed(t, node, "kill", 8)
	// The worst moment: the receiver has the batch, and the follower has not heard so.
	f.after = func() {
		if f.posts == 2 {
			_ = f.process.Process.Kill()
		}
	}
	f.start()
	f.await("the second batch", func() bool { return f.posts >= 2 })
	_ = f.process.Wait()
	f.start()
	f.awaitQueries(8)
	killed := f.repeats()
	if killed < 1 || killed > 2 {
		t.Errorf("%d spans repeated after kill -9, and a batch has 2", killed)
	}
	if got := runChtrace(t, f.args...); !strings.Contains(got.stderr, "another process") {
		t.Errorf("a second follower: %+v", got)
	}

	refusals := 2
	f.mu.Lock()
	f.before = func(w http.ResponseWriter, _ *http.Request) bool {
		if refusals--; refusals == 1 {
			panic(http.ErrAbortHandler)
		} else if refusals == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refusals >= 0
	}
	f.mu.Unlock()
	runFollowed(t, node, "outage", 3)
	f.awaitQueries(11)

	runFollowed(t, node, "before", 2)
	node.Stop()
	f.await("a failed read", func() bool { return strings.Count(f.said(), "Trying again") > 2 })
	node.Restart(t)
	runFollowed(t, node, "after", 2)
	f.awaitQueries(15)
	f.stop()
	if f.repeats() != killed {
		t.Errorf("outages repeated spans: %v", f.queries)
	}
}

func TestExportOTLPFollowWaitsForLateAndAbsentReplicas(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2,
		Config: map[int]string{1: "<query_log><flush_interval_milliseconds>3600000</flush_interval_milliseconds></query_log>"}}).Nodes
	first, second := nodes[0], nodes[1]
	f := newOTLPFollower(t, first, "--late", "1h", "--no-calls")
	first.QueryWith(t, "SELECT sum(number) AS followed FROM cluster(default, numbers(10))", url.Values{"query_id": {"spread"}})
	flushFollowed(t, first, "spread")
	// Ctrl-C while the receiver has yet to answer must not repeat the batch.
	f.after = func() {
		if f.posts == 1 {
			_ = f.process.Process.Signal(os.Interrupt)
			time.Sleep(100 * time.Millisecond)
		}
	}
	f.start()
	f.awaitQueries(1)
	if err := f.process.Wait(); err != nil {
		t.Fatalf("after Ctrl-C: %v", err)
	}

	// The child is flushed after its request was sent, and its replica is down for the second reading.
	runFollowed(t, second, "away", 1)
	second.Stop()
	f.args = append(f.args, "--late", "0s")
	f.start()
	runFollowed(t, first, "meanwhile", 1)
	f.awaitQueries(2)
	f.await("a notice", func() bool { return strings.Contains(f.said(), "otlp-held") })
	second.Restart(t)
	f.awaitQueries(4)
	f.stop()
	traces := map[string]bool{}
	for id := range f.spans {
		traces[id[:32]] = true
	}
	if f.repeats() != 0 || len(traces) != 3 {
		t.Errorf("got %v, want three traces and each span once", f.spans)
	}
}
