package server

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// withFake runs a parallel test against a fake server and a fake clock.
func withFake(t *testing.T, f *fakeServer, test func(*testing.T, *fakeServer, *Client)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		client := f.open(t, Options{})
		f.take()
		test(t, f, client)
	})
}

// expectRead reads the query q, which has two rows on each node.
func expectRead(t *testing.T, src plan.Source, wantRows int64, wantCodes ...notice.Code) {
	t.Helper()
	trace, rows := run(t, src, byID)
	hasCode := func(n chtrace.Notice, code notice.Code) bool { return notice.Is(n, code) }
	if rows != wantRows || !slices.EqualFunc(trace.Notices, wantCodes, hasCode) {
		t.Errorf("got %d rows and %v, want %d and %v", rows, trace.Notices, wantRows, wantCodes)
	}
}

func expectSent(t *testing.T, f *fakeServer, name string, want int) {
	t.Helper()
	if got := len(f.take(name)); got != want {
		t.Errorf("%s.sql was sent %d times, want %d", name, got, want)
	}
}

func TestAddedAndRemovedReplicasAreNoticedWithinAMinute(t *testing.T) {
	withFake(t, &fakeServer{size: 1}, func(t *testing.T, f *fakeServer, client *Client) {
		expectRead(t, client, 2)
		time.Sleep(refreshInterval / 2)
		expectRead(t, client, 2)
		expectSent(t, f, "clusters", 0)
		for _, f.size = range []uint64{3, 2} {
			time.Sleep(refreshInterval + time.Second)
			expectRead(t, client, 2*int64(f.size))
		}
	})
}

func TestAReplicaThatReturnsIsReadAtOnce(t *testing.T) {
	withFake(t, &fakeServer{size: 2, dead: 2}, func(t *testing.T, f *fakeServer, client *Client) {
		expectRead(t, client, 2, notice.ReplicaUnavailable)
		expectSent(t, f, "clusters", 0)
		f.dead = 0
		expectRead(t, client, 4)
		expectRead(t, client, 4)
		expectSent(t, f, "clusters", 1)
	})
}

func TestAReplicaMayReturnDuringARead(t *testing.T) {
	withFake(t, &fakeServer{size: 2, dead: 2}, func(t *testing.T, f *fakeServer, client *Client) {
		f.fail = func(s conn.Statement) error {
			if s.Name == "census" {
				f.dead = 0
			}
			return nil
		}
		expectRead(t, client, 4)
	})
}

func TestNodesThatKeepChangingFailTheRead(t *testing.T) {
	strangers := func(uint64) []any { return bothLogs(99) }
	withFake(t, &fakeServer{tables: strangers}, func(t *testing.T, f *fakeServer, client *Client) {
		_, err := client.Run(t.Context(), plan.Plan{}, plan.Sink{Event: plan.Discard})
		if err == nil || !strings.Contains(err.Error(), "changed during the read") {
			t.Errorf("got %v", err)
		}
		expectSent(t, f, "columns", 2)
	})
}

func TestAReadOnlyUserGetsTheClusterBackAfterAMinute(t *testing.T) {
	withFake(t, &fakeServer{size: 2, dead: 2, readOnly: true}, func(t *testing.T, f *fakeServer, client *Client) {
		f.dead = 0
		expectRead(t, client, 2, notice.ReplicasLeftOut)
		time.Sleep(refreshInterval + time.Second)
		expectRead(t, client, 4)
	})
}

func TestADeniedTableIsRememberedForAMinute(t *testing.T) {
	rotated := func(n uint64) []any {
		return append(bothLogs(n), columnsOf(n, "system.trace_log_0", traceLogDefaults)...)
	}
	withFake(t, &fakeServer{tables: rotated}, func(t *testing.T, f *fakeServer, client *Client) {
		f.fail = func(s conn.Statement) error {
			if s.Name == "census" && s.Params["tables"] != "^(trace_log)$" {
				return &conn.ServerError{Code: conn.AccessDenied, Message: "grant SELECT ON system.trace_log_0"}
			}
			return nil
		}
		expectRead(t, client, 2, notice.TableDenied)
		expectRead(t, client, 2, notice.TableDenied)
		expectSent(t, f, "census", 3)
		f.fail = nil
		time.Sleep(refreshInterval + time.Second)
		expectRead(t, client, 2)
	})
}

func TestASkippedReplicaIsReportedByThatReadAlone(t *testing.T) {
	withFake(t, &fakeServer{size: 3, dead: 3}, func(t *testing.T, f *fakeServer, client *Client) {
		trace, _ := run(t, client, byID)
		f.size = 1 // the second node is skipped too
		must(t, client.Resolve(t.Context(), trace))
		if !notice.Has(trace.Notices, notice.ReplicaLost) {
			t.Errorf("after Resolve: got %v", trace.Notices)
		}
		expectRead(t, client, 2, notice.ReplicaUnavailable, notice.ReplicaUnavailable)
		f.size = 3
		expectRead(t, client, 4, notice.ReplicaUnavailable)
	})
}

func TestTypesMatchInAnyLetterCase(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		types := []chtrace.Type{"cpu"}
		if _, rows := run(t, client, chtrace.Selection{QueryIDs: []string{"q"}, Types: types}); rows != 2 {
			t.Errorf("got %d rows", rows)
		}
		if types[0] != "cpu" {
			t.Error("the caller's selection was changed")
		}
	})
}

func TestResolveLeavesAnotherClientsTraceAlone(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		trace, _ := run(t, client, byID)
		must(t, f.open(t, Options{}).Resolve(t.Context(), trace))
		expectSent(t, f, "introspect", 0)
	})
}

// This test finds most under -race.
func TestReadsAndResolvesRunConcurrently(t *testing.T) {
	withFake(t, &fakeServer{size: 2, dead: 2}, func(t *testing.T, f *fakeServer, client *Client) {
		f.dead = 0 // so that the reads also race to refresh the topology
		snapshot := client.Snapshot()
		var group sync.WaitGroup
		for i := range 16 {
			src := []plan.Source{client, snapshot}[i%2]
			group.Go(func() {
				p := plan.Plan{Selection: chtrace.Selection{Last: true, Types: cpu}}
				trace, err := plan.Resolved(src, client).Run(t.Context(), p, plan.Sink{Event: plan.Discard})
				if err != nil {
					t.Error(err)
					return
				}
				named := len(trace.Stacks[0].Frames[0].Lines) > 0
				if trace.Rows[chtrace.CPU] != 4 || !named || len(trace.Notices) > 0 {
					t.Errorf("%s: got %v, named %v, %v", client, trace.Rows, named, trace.Notices)
				}
			})
		}
		group.Wait()
		// A snapshot that begins while the second replica is absent has no other to flush.
		if local := len(slices.DeleteFunc(f.take("flush"), isOnCluster)); local != 8+1 {
			t.Errorf("the connected server was flushed %d times", local)
		}
	})
}

func TestTheClientForgetsTracesThatAreGone(t *testing.T) {
	t.Parallel()
	client := (&fakeServer{}).open(t, Options{})
	kept, _ := run(t, client, byID)
	for range 10 {
		run(t, client, byID)
	}
	remembered := func() (n int) {
		for range client.nodeOf.nodes.Range {
			n++
		}
		return n
	}
	for attempt := 0; remembered() > 1; attempt++ {
		if attempt == 1000 {
			t.Fatalf("%d replicas are remembered", remembered())
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	if client.nodeOf.find(kept.Runs[0].Replica) == nil {
		t.Error("the trace that is still in use was forgotten")
	}
}
