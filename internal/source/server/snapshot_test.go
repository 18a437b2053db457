package server

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/app/inspect"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestEachLogIsFlushedOnce(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		for i, step := range []struct {
			sel  chtrace.Selection
			want string
		}{
			{chtrace.Selection{NoFlush: true}, ""},
			{chtrace.Selection{Until: time.Now().Add(-time.Hour)}, ""},
			{chtrace.Selection{}, "trace_log, query_log"},
			{chtrace.Selection{Until: time.Now()}, ""},
			{chtrace.Selection{Detail: chtrace.Requests}, spanLog},
			{chtrace.Selection{Detail: chtrace.Requests | chtrace.QueryMetrics}, metricLog},
			{chtrace.Selection{Detail: chtrace.Requests | chtrace.QueryMetrics}, ""},
		} {
			run(t, snapshot, step.sel)
			got := ""
			for _, s := range f.take("flush") {
				got += strings.TrimPrefix(s.SQL, "SYSTEM FLUSH LOGS ")
			}
			if got != step.want {
				t.Errorf("read %d flushed %q, want %q", i+1, got, step.want)
			}
		}
	})
}

func TestAFlushOfAllLogsServesEveryLaterRead(t *testing.T) {
	withFake(t, &fakeServer{fail: refuseNamedFlush}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		expectRead(t, snapshot, 2)
		expectSent(t, f, "flush", 2)
		run(t, snapshot, chtrace.Selection{Detail: chtrace.Requests | chtrace.QueryMetrics})
		expectSent(t, f, "flush", 0)
	})
}

func TestAFailedFlushIsReportedByEveryReadAndNotRepeated(t *testing.T) {
	refuse := func(s conn.Statement) error {
		if s.Name == "flush" {
			return &conn.ServerError{Code: conn.AccessDenied}
		}
		return nil
	}
	withFake(t, &fakeServer{fail: refuse}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		expectRead(t, snapshot, 2, notice.NotFlushed)
		expectRead(t, snapshot, 2, notice.NotFlushed)
		expectSent(t, f, "flush", 1)
	})
}

func TestACancelledFlushDoesNotCount(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := snapshot.Run(ctx, plan.Plan{}, plan.Sink{}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		expectRead(t, snapshot, 2)
		expectSent(t, f, "flush", 2)
	})
}

func TestAReadThatReachesPastAnOldFlushSaysSo(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		expect := func(what string, sel chtrace.Selection, want bool) {
			t.Helper()
			if trace, _ := run(t, snapshot, sel); notice.Has(trace.Notices, notice.NotFlushed) != want {
				t.Errorf("%s: got %v", what, trace.Notices)
			}
		}
		flushed := time.Now()
		expect("the first read", chtrace.Selection{}, false)
		time.Sleep(30 * time.Second)
		expect("up to now, soon after", chtrace.Selection{Until: time.Now()}, false)
		time.Sleep(time.Hour)
		expect("up to now, long after", chtrace.Selection{Until: time.Now()}, true)
		expect("up to now, with NoFlush", chtrace.Selection{Until: time.Now(), NoFlush: true}, false)
		expect("up to the flush", chtrace.Selection{Until: flushed}, false)
		expect("the default window", chtrace.Selection{}, false)
		expect("a new selection", chtrace.Selection{Since: flushed}, true)
		expect("that selection again", chtrace.Selection{Since: flushed}, true)
		expectSent(t, f, "flush", 1)
	})
}

func TestLaterReadsKeepBothEndsOfTheDefaultWindow(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		// A read with its own Until does not decide what "now" is.
		run(t, snapshot, chtrace.Selection{Until: time.Now()})
		time.Sleep(time.Second)
		now := time.Now()
		first, _ := run(t, snapshot, chtrace.Selection{Types: cpu})
		f.take()
		time.Sleep(time.Hour)
		second, _ := run(t, snapshot, chtrace.Selection{Types: cpu})
		params := f.take("census")[0].Params
		if params["since"] != now.Add(-defaultWindow).UnixNano() || params["until"] != now.UnixNano() {
			t.Errorf("got the window from %v to %v", params["since"], params["until"])
		}
		if !slices.Equal(first.Notices, second.Notices) {
			t.Errorf("got %v, then %v", first.Notices, second.Notices)
		}
	})
}

func TestTheLastQueryIsFoundOnceForEachSelection(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		snapshot := client.Snapshot()
		for _, types := range [][]chtrace.Type{cpu, nil} {
			run(t, snapshot, chtrace.Selection{Last: true, Types: types})
			run(t, snapshot, chtrace.Selection{Last: true, Types: types, Match: regexp.MustCompile("SELECT")})
			run(t, snapshot, chtrace.Selection{Last: true, Types: types, Until: time.Now()})
		}
		expectSent(t, f, "initial_queries", 3)
	})
}

func TestAReadCanStopWaitingForTheFirst(t *testing.T) {
	withFake(t, &fakeServer{}, func(t *testing.T, f *fakeServer, client *Client) {
		proceed := make(chan struct{})
		f.fail = func(conn.Statement) error {
			<-proceed
			return nil
		}
		snapshot := client.Snapshot()
		var first sync.WaitGroup
		first.Go(func() { expectRead(t, snapshot, 2) })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := snapshot.Run(ctx, plan.Plan{}, plan.Sink{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		close(proceed)
		first.Wait()
	})
}

// An engine is a real server with a client.
type engine struct {
	*testcluster.Node
	client *Client
}

// insert adds a row of a type for a query, at a time that an SQL expression gives.
func (e engine) insert(t *testing.T, id string, typ chtrace.Type, at string) {
	t.Helper()
	e.Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log
		(event_date, event_time, timestamp_ns, trace_type, query_id, size, ptr, trace, symbols, lines)
		SELECT toDate(%s AS at), at, toUnixTimestamp64Nano(at), '%s', '%s', 64, 1, [1000], ['main'], ['']`, at, typ, id))
}

// finishQuery runs SELECT 42 under an id, and waits for its end to be in query_log. The server answers before it logs.
func (e engine) finishQuery(t *testing.T, id string) {
	t.Helper()
	e.QueryWith(t, "SELECT 42", url.Values{"query_id": {id}})
	for range 100 {
		e.Exec(t, "SYSTEM FLUSH LOGS query_log")
		if e.Query(t, "SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query_id = '"+id+"'") == "1\n" {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatalf("query_log lacks the end of %s", id)
}

// countFlushes returns the number of flushes that the server got from chtrace during a call.
func (e engine) countFlushes(t *testing.T, during func()) (n int) {
	t.Helper()
	start := strings.TrimSpace(e.Query(t, "SELECT toUnixTimestamp64Micro(now64(6))"))
	during()
	e.Exec(t, "SYSTEM FLUSH LOGS query_log")
	_, err := fmt.Sscan(e.Query(t, `SELECT count() FROM system.query_log
		WHERE type = 'QueryStart' AND query LIKE 'SYSTEM FLUSH%' AND query_id LIKE 'chtrace-read-%'
			AND toUnixTimestamp64Micro(event_time_microseconds) > `+start), &n)
	must(t, err)
	return n
}

func expectRows(t *testing.T, what string, src plan.Source, sel chtrace.Selection, want int64) {
	t.Helper()
	if _, got := run(t, src, sel); got != want {
		t.Errorf("%s: got %d rows, want %d", what, got, want)
	}
}

// The subtests run in turn, because each depends on the server's latest rows or queries.
func TestSnapshotsOfARealServer(t *testing.T) {
	t.Parallel()
	e := engine{Node: testcluster.Start(t, testcluster.Options{}).Nodes[0]}
	address, err := conn.ParseDSN(e.DSN())
	must(t, err)
	connection, err := conn.Open(address)
	must(t, err)
	defer connection.Close()
	e.client, err = Open(t.Context(), connection, Options{})
	must(t, err)
	const now = "now64(9)"

	t.Run("rows that arrive later stay out of an open window", func(t *testing.T) {
		e.insert(t, "steady", chtrace.CPU, now)
		window := chtrace.Selection{IDMatch: regexp.MustCompile("^steady")}
		since, until := window, window
		since.Since = time.Now().Add(-time.Hour)
		byID := chtrace.Selection{QueryIDs: []string{"steady"}}
		until.Until = time.Now().Add(10 * time.Minute)
		snapshot := e.client.Snapshot()
		flushes := e.countFlushes(t, func() {
			for _, sel := range []chtrace.Selection{window, since, byID} {
				expectRows(t, "the first read", snapshot, sel, 1)
			}
			e.insert(t, "steady", chtrace.CPU, now)
			expectRows(t, "the default window", snapshot, window, 1)
			expectRows(t, "with Since", snapshot, since, 1)
			expectRows(t, "a query that still runs", snapshot, byID, 1)
			expectRows(t, "with Until", snapshot, until, 2)
		})
		if flushes != 1 {
			t.Errorf("got %d flushes", flushes)
		}
		expectRows(t, "a new snapshot", e.client.Snapshot(), window, 2)
	})

	t.Run("rows from a clock that is ahead stay in", func(t *testing.T) {
		e.insert(t, "skewed", chtrace.Real, now+" + INTERVAL 10 MINUTE")
		e.insert(t, "skewed", chtrace.CPU, now)
		sel := chtrace.Selection{IDMatch: regexp.MustCompile("^skewed"), Types: cpu}
		snapshot := e.client.Snapshot()
		expectRows(t, "the first read", snapshot, sel, 1)
		e.insert(t, "skewed", chtrace.Real, now+" + INTERVAL 11 MINUTE")
		sel.Types = []chtrace.Type{chtrace.Real}
		expectRows(t, "the other type", snapshot, sel, 1)
		expectRows(t, "another selection", snapshot, chtrace.Selection{QueryIDs: []string{"skewed"}}, 3)
	})

	t.Run("queries that start later stay out of the default window", func(t *testing.T) {
		sel := chtrace.Selection{IDMatch: regexp.MustCompile("^request-"), Detail: chtrace.Requests}
		snapshot := e.client.Snapshot()
		for _, id := range []string{"request-1", "request-2"} {
			e.finishQuery(t, id)
			if trace, _ := run(t, snapshot, sel); len(trace.Queries) != 1 {
				t.Errorf("after %s: got %d queries, want the first alone", id, len(trace.Queries))
			}
		}
	})

	t.Run("the last query stays the same", func(t *testing.T) {
		e.insert(t, "earlier", chtrace.CPU, now)
		e.insert(t, "later", chtrace.CPU, now)
		expectLast := func(src plan.Source, want string) {
			t.Helper()
			trace, _ := run(t, src, chtrace.Selection{Last: true, Match: regexp.MustCompile("^SELECT 42")})
			if len(trace.Queries) != 1 || trace.Queries[0].ID != want {
				t.Errorf("got %d queries, want just %s", len(trace.Queries), want)
			}
		}
		e.finishQuery(t, "earlier")
		snapshot := e.client.Snapshot()
		expectLast(snapshot, "earlier")
		e.finishQuery(t, "later")
		expectLast(e.client, "later")
		expectLast(snapshot, "earlier")
	})

	t.Run("the profiles of a flame graph's page take one flush", func(t *testing.T) {
		types := []chtrace.Type{chtrace.CPU, chtrace.Real, chtrace.MemorySample}
		for _, typ := range types {
			e.insert(t, "page", typ, now)
		}
		input := inspect.Input{Source: e.client, Server: e.client}
		inspector := inspect.New(input, inspect.Options{Wording: option.GoAPI})
		defer inspector.Close()
		flushes := e.countFlushes(t, func() {
			spec := inspect.Spec{Selection: chtrace.Selection{IDMatch: regexp.MustCompile("^page")}}
			profiles, err := inspector.Profiles(t.Context(), spec)
			if err != nil || len(profiles) != len(types) {
				t.Errorf("got %d profiles, %v", len(profiles), err)
			}
		})
		if flushes != 1 {
			t.Errorf("got %d flushes", flushes)
		}
	})

	t.Run("concurrent reads share one flush", func(t *testing.T) {
		e.insert(t, "shared", chtrace.CPU, now)
		snapshot := e.client.Snapshot()
		flushes := e.countFlushes(t, func() {
			var group sync.WaitGroup
			for range 3 {
				group.Go(func() { expectRows(t, "each", snapshot, chtrace.Selection{QueryIDs: []string{"shared"}}, 1) })
			}
			group.Wait()
		})
		if flushes != 1 {
			t.Errorf("got %d flushes", flushes)
		}
	})
}
