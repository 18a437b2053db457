package server

import (
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
)

func isOnCluster(s conn.Statement) bool { return strings.Contains(s.SQL, "ON CLUSTER") }

func expectTasks(t *testing.T, f *fakeServer, want int) {
	t.Helper()
	got := 0
	for _, s := range f.take("flush") {
		if isOnCluster(s) {
			got++
		}
	}
	if got != want {
		t.Errorf("%d tasks went into the DDL queue, want %d", got, want)
	}
}

func TestASnapshotQueuesOneTaskAtMost(t *testing.T) {
	for name, fail := range map[string]func(conn.Statement) error{"named logs": nil, "all logs": refuseNamedFlush} {
		t.Run(name, func(t *testing.T) {
			withFake(t, &fakeServer{size: 2, fail: fail}, func(t *testing.T, f *fakeServer, client *Client) {
				snapshot := client.Snapshot()
				expectRead(t, snapshot, 4)
				run(t, snapshot, chtrace.Selection{Detail: chtrace.Requests})
				run(t, snapshot, chtrace.Selection{Last: true, Detail: chtrace.Requests | chtrace.QueryMetrics})
				expectTasks(t, f, 1)
			})
		})
	}
}

func TestAnOldSelectionQueuesNoTask(t *testing.T) {
	withFake(t, &fakeServer{size: 2}, func(t *testing.T, f *fakeServer, client *Client) {
		time.Sleep(5 * time.Second)
		expectRead(t, client, 4, notice.NotFlushed) // the interval may be longer than its default
		run(t, client, chtrace.Selection{Until: time.Now().Add(-20 * time.Second)})
		time.Sleep(time.Hour)
		expectRead(t, client, 4)
		expectTasks(t, f, 0)

		// Either may mean a query that is not in the tables yet.
		run(t, client, chtrace.Selection{QueryIDs: []string{"q", "unlogged"}})
		run(t, client, chtrace.Selection{Last: true})
		expectTasks(t, f, 2)
	})
}

func TestAWatchQueuesOneTask(t *testing.T) {
	withFake(t, &fakeServer{size: 2}, func(t *testing.T, f *fakeServer, client *Client) {
		watch, err := client.Watch(t.Context())
		must(t, err)
		began := time.Now()
		_, err = watch.Await(t.Context(), "q", false, time.Minute)
		must(t, err)
		run(t, watch, byID)
		expectTasks(t, f, 1)
		if time.Since(began) >= selfFlush {
			t.Error("it waited for the logs to flush themselves")
		}
	})
}

func TestWithoutAFlushEvenAnOldLastQueryIsInDoubt(t *testing.T) {
	withFake(t, &fakeServer{size: 2}, func(t *testing.T, f *fakeServer, _ *Client) {
		client := f.open(t, Options{NoFlush: true})
		time.Sleep(time.Hour)
		expectRead(t, client, 4)
		if trace, _ := run(t, client, chtrace.Selection{Last: true}); !notice.Has(trace.Notices, notice.NotFlushed) {
			t.Errorf("got %v", trace.Notices)
		}
		expectSent(t, f, "flush", 0)
	})
}
