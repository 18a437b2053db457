package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

// metricEvents are the few of query_metric_log's thousand columns that show how a query progresses.
var metricEvents = []string{"SelectedRows", "SelectedBytes", "UserTimeMicroseconds", "SystemTimeMicroseconds", "OSReadBytes", "NetworkSendBytes", "NetworkReceiveBytes"}

// lastSampleLag is how long after a query's end a sample is still its own, and not that of another with its id.
const lastSampleLag = 100 * time.Millisecond

func (r *reading) readMetrics(ctx context.Context) error {
	known := map[string]string{"query_id": "''", "event_date": "toDate(0)", "event_time": "toDateTime(0)",
		"event_time_microseconds": "toDateTime64(0, 6)", "memory_usage": "toUInt64(0)"}
	var columns []string
	for _, event := range metricEvents {
		known["ProfileEvent_"+event], columns = "toUInt64(0)", append(columns, "ProfileEvent_"+event)
	}
	log, err := r.sideLog(ctx, "query_metric_log", known)
	if err != nil || len(log.tables) == 0 {
		return err
	}
	queries := r.requestedByID()
	var metrics []chtrace.Metric
	var key nodeQuery
	var at, memory int64
	var increments []int64
	err = r.readSide(ctx, "metrics", log, columns, []any{&key.node, &key.id, &at, &memory, &increments}, func() error {
		q := queries[key]
		if q == nil || at < q.Log.Start.UnixMicro() || !q.Log.Running && at > q.Log.End.Add(lastSampleLag).UnixMicro() {
			return nil
		}
		m := chtrace.Metric{Query: q, Time: at * 1000, Memory: memory, Events: map[string]int64{}}
		for i, n := range increments {
			if n != 0 {
				m.Events[metricEvents[i]] = n
			}
		}
		metrics = append(metrics, m)
		return nil
	})
	compare := func(a, b chtrace.Metric) int {
		return cmp.Or(cmp.Compare(a.Query.Replica.Name, b.Query.Replica.Name), cmp.Compare(a.Query.ID, b.Query.ID), cmp.Compare(a.Time, b.Time))
	}
	slices.SortFunc(metrics, compare)
	// An id that two replicas have may be asked for twice.
	for _, m := range slices.CompactFunc(metrics, func(a, b chtrace.Metric) bool { return compare(a, b) == 0 }) {
		r.table.AddMetric(m)
	}
	return err
}
