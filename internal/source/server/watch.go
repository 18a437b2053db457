package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

const (
	// selfFlush is the time in which a log flushes itself: 7.5 s, and some for writing.
	selfFlush           = 8500 * time.Millisecond
	firstPoll, lastPoll = 200 * time.Millisecond, time.Second
)

// LogEverything returns the settings under which a query is sure to be in query_log, with its own settings.
func LogEverything() map[string]any {
	return map[string]any{"log_queries": 1, "log_query_settings": 1, "log_queries_probability": 1, "log_queries_min_query_duration_ms": 0}
}

// A Watch follows one query into the replicas' logs. After Await it is a
// [chtrace.Source] that does not flush again.
type Watch struct {
	client *Client
	// began holds each node's time before the query, in microseconds.
	began map[uint64]int64
	// ErrorCode is the query's exception_code, once Await has seen it.
	ErrorCode int
	// Notices go into every read.
	Notices []chtrace.Notice

	clusterFlushFails, localFlushFails bool
}

// An arrival is how much of the query one node's logs hold.
type arrival struct{ starts, ends, rows uint64 }

// A poll is one look at the logs.
type poll struct {
	arrivals map[uint64]arrival
	newest   map[uint64]int64 // query_log's last row, in microseconds
	ids      []string
	earlier  uint64 // rows from before the watch began
}

// Watch is called before the query runs. It fails if there is no trace log to read afterwards.
func (c *Client) Watch(ctx context.Context) (*Watch, error) {
	w := &Watch{client: c}
	err := c.readSchemas(ctx)
	if _, absent := errors.AsType[tableError](err); absent {
		w.flush(ctx)
		err = c.readSchemas(ctx)
	}
	if err == nil {
		w.began, err = w.clocks(ctx)
	}
	return w, err
}

// clocks asks each node the time, and so leaves a row of that time in its query_log.
func (w *Watch) clocks(ctx context.Context) (map[uint64]int64, error) {
	s := conn.Render("record_clock", nil, nil)
	if !w.client.session.fixedSettings {
		s.Settings = LogEverything()
	}
	clocks := map[uint64]int64{}
	var node uint64
	var now int64
	return clocks, w.client.replicas.query(ctx, s, []any{&node, &now}, func() error {
		clocks[node] = now
		return nil
	})
}

// Await waits, after the query has ended, until the logs hold all of it or the
// limit passes. It returns the selection of this run of the query. If the id
// may have been used before, set reusable.
//
// Nothing says how many children to expect. But a log is written in order, so
// a node that shows a row from after the query's end has shown its children too.
func (w *Watch) Await(ctx context.Context, id string, reusable bool, limit time.Duration) (chtrace.Selection, error) {
	c, sel := w.client, chtrace.Selection{QueryIDs: []string{id}}
	ended, err := w.clocks(ctx)
	if err != nil {
		return sel, err
	}
	began := time.UnixMicro(slices.Min(slices.Collect(maps.Values(w.began))))
	deadline, lastRunning := time.Now().Add(limit), time.Now()
	var before, now poll
	var late []string
	for pause, changing := firstPoll, true; ; pause = min(2*pause, lastPoll) {
		flushed := func(*node) bool { return false }
		if changing {
			flushed = w.flush(ctx)
		}
		if now, err = w.poll(ctx, id, began.Add(-settledAfter).Unix()); err != nil {
			return sel, err
		}
		logs, running := c.log.nodesWith("query_id"), false
		for _, a := range now.arrivals {
			running = running || a.starts > a.ends
		}
		if running {
			lastRunning = time.Now()
		}
		late = c.replicas.names(func(n *node) bool {
			a := now.arrivals[n.hash]
			if before.arrivals == nil || a != before.arrivals[n.hash] || a.starts > a.ends || logs[n.hash] && now.newest[n.hash] < ended[n.hash] {
				return true
			}
			uninvolved := logs[n.hash] && a == arrival{}
			return !uninvolved && !flushed(n) && time.Since(lastRunning) < selfFlush
		})
		if len(late) == 0 || time.Now().After(deadline) {
			break
		}
		changing, before = running || before.arrivals == nil || !maps.Equal(before.arrivals, now.arrivals), now
		select {
		case <-ctx.Done():
			return sel, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	if len(late) > 0 {
		w.Notices = append(w.Notices, notice.New(notice.LogsLate, "After %s, the logs of %s may still lack rows of the query. "+
			"Raise "+option.Wait+", or read them again later with: chtrace dump %s", limit, human.List(late), id))
	}
	if reusable {
		if now, err = w.poll(ctx, id, 0); now.earlier > 0 {
			sel.Since = began
		}
	}
	return sel, err
}

// flush returns which nodes have written out their logs. What fails once is not tried again.
func (w *Watch) flush(ctx context.Context) func(*node) bool {
	c, more := w.client, sideLogs(chtrace.Requests|chtrace.QueryMetrics)
	if c.replicas.cluster != "" && !w.clusterFlushFails {
		if w.clusterFlushFails = c.tryFlush(ctx, conn.Quote(c.replicas.cluster), more) != nil; !w.clusterFlushFails {
			return func(*node) bool { return true }
		}
	}
	w.localFlushFails = w.localFlushFails || c.tryFlush(ctx, "", more) != nil
	return func(n *node) bool { return !w.localFlushFails && c.alone.nodes[n.hash] != nil }
}

// poll looks at the rows since a Unix second.
func (w *Watch) poll(ctx context.Context, id string, from int64) (poll, error) {
	c := w.client
	p := poll{arrivals: map[uint64]arrival{}, newest: map[uint64]int64{}, ids: tracelog.IDForms(id)}
	r := c.newReading(plan.Plan{})
	var nodes []uint64
	var began []int64
	for node, at := range w.began {
		nodes, began = append(nodes, node), append(began, at)
	}
	r.params["id"], r.params["from"], r.params["nodes"], r.params["began"] = id, from, nodes, began
	var node, earlier, rows uint64
	var a arrival
	var code int32
	var ids []string
	var newest int64
	var err error
	if len(c.log.tables) > 0 {
		err = c.replicas.query(ctx, r.statement("record_logged", nil), []any{&node, &a.starts, &a.ends, &earlier, &code, &ids, &newest}, func() error {
			p.arrivals[node], p.newest[node], p.earlier = a, newest, p.earlier+earlier
			w.ErrorCode = max(w.ErrorCode, int(code))
			for _, id := range ids {
				p.ids = append(p.ids, tracelog.IDForms(id)...)
			}
			return nil
		})
	}
	if err == nil && from > 0 {
		for !conn.Fits(p.ids) {
			p.ids = p.ids[:len(p.ids)/2] // some of the children show as well as all whether rows still arrive
		}
		r.params["ids"] = p.ids
		err = c.holders.query(ctx, r.statement("record_traced", nil), []any{&node, &rows}, func() error {
			a := p.arrivals[node]
			a.rows += rows
			p.arrivals[node] = a
			return nil
		})
	}
	if c.dropDenied(err) {
		if err = c.readSchemas(ctx); err == nil {
			return w.poll(ctx, id, from)
		}
	}
	return p, err
}

// Traits implements [plan.Source].
func (w *Watch) Traits() plan.Traits { return plan.Traits{} }

// Snapshot implements [plan.Source].
func (w *Watch) Snapshot() plan.Source { return w }

// Run implements [plan.Source].
func (w *Watch) Run(ctx context.Context, p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
	p.NoFlush = true
	t, err := w.client.Run(ctx, p, sink)
	if err == nil {
		t.Notices = append(t.Notices, w.Notices...)
	}
	return t, err
}
