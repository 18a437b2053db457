package bundle

import (
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

// A queryRow is a row of the table queries. log is empty unless logged is set.
type queryRow struct {
	chtrace.Query
	index     uint32
	replica   string
	logged    bool
	log       chtrace.QueryLog
	errorCode int64
	phases    pairs[int64]
}

var queryTable = table[queryRow]{name: "queries", blockRows: 256, columns: []column[queryRow]{
	field("query_index", u32, func(r *queryRow) *uint32 { return &r.index }),
	field("hostname", text, func(r *queryRow) *string { return &r.replica }),
	field("query_id", text, func(r *queryRow) *string { return &r.ID }),
	field("initial_query_id", text, func(r *queryRow) *string { return &r.InitialID }),
	derived("first_row_time", nanosecond, func(r *queryRow) time.Time { return r.First }),
	derived("last_row_time", nanosecond, func(r *queryRow) time.Time { return r.Last }),
	field("real_period_ns", i64, func(r *queryRow) *int64 { return (*int64)(&r.RealPeriod) }),
	field("cpu_period_ns", i64, func(r *queryRow) *int64 { return (*int64)(&r.CPUPeriod) }),
	field("sample_probability", f64, func(r *queryRow) *float64 { return &r.SampleProbability }),
	field("jemalloc_interval", i64, func(r *queryRow) *int64 { return &r.JemallocInterval }),
	field("lost_samples", i64, func(r *queryRow) *int64 { return &r.LostSamples }),
	field("tables", array(text), func(r *queryRow) *[]string { return &r.Tables }),
	field("logged", boolean, func(r *queryRow) *bool { return &r.logged }),
	field("start_time", nanosecond, func(r *queryRow) *time.Time { return &r.log.Start }),
	field("end_time", nanosecond, func(r *queryRow) *time.Time { return &r.log.End }),
	field("running", boolean, func(r *queryRow) *bool { return &r.log.Running }),
	field("query_kind", text, func(r *queryRow) *string { return &r.log.Kind }),
	field("normalized_query_hash", u64, func(r *queryRow) *uint64 { return &r.log.Hash }),
	field("memory_usage", i64, func(r *queryRow) *int64 { return &r.log.Memory }),
	field("exception_code", i64, func(r *queryRow) *int64 { return &r.errorCode }),
	field("user", text, func(r *queryRow) *string { return &r.log.User }),
	field("query", text, func(r *queryRow) *string { return &r.log.Text }),
	field("query_shape", text, func(r *queryRow) *string { return &r.log.Shape }),
	optional(field("exception_name", text, func(r *queryRow) *string { return &r.log.ErrorName })),
	optional(field("read_rows", i64, func(r *queryRow) *int64 { return &r.log.ReadRows })),
	optional(field("read_bytes", i64, func(r *queryRow) *int64 { return &r.log.ReadBytes })),
	optional(field("thread_id", u64, func(r *queryRow) *uint64 { return &r.log.Thread })),
	optional(field("uses", i64, func(r *queryRow) *int64 { return &r.log.Uses })),
	optional(field("phase_names", array(text), func(r *queryRow) *[]string { return &r.phases.keys })),
	optional(field("phase_ns", array(i64), func(r *queryRow) *[]int64 { return &r.phases.values })),
	optional(field("no_id", boolean, func(r *queryRow) *bool { return &r.NoID })),
}}

func newQueryRow(index uint32, q *chtrace.Query, withText bool) queryRow {
	r := queryRow{Query: *q, index: index, replica: q.Replica.Name}
	if q.Log != nil {
		r.logged = true
		r.log = *q.Log
		r.errorCode = int64(q.Log.ErrorCode)
		r.phases = toPairs(q.Log.Phases)
	}
	if !withText {
		r.log.User = ""
		r.log.Text = ""
		r.log.Shape = ""
	}
	return r
}

func (b *Bundle) addQuery(r *queryRow) (err error) {
	if int(r.index) != len(b.Queries) {
		return errIndex
	}
	q := r.Query
	q.Replica = b.replica(r.replica)
	if r.logged {
		q.Log = new(r.log)
		q.Log.ErrorCode = int(r.errorCode)
		q.Log.Phases, err = r.phases.toMap()
	}
	b.Queries = append(b.Queries, &q)
	return err
}

type threadKey struct {
	replica string
	id      uint64
}

type threadRow struct {
	threadKey
	name string
}

var threadTable = table[threadRow]{name: "threads", blockRows: 4096, columns: []column[threadRow]{
	field("hostname", text, func(r *threadRow) *string { return &r.replica }),
	field("thread_id", u64, func(r *threadRow) *uint64 { return &r.id }),
	field("thread_name", text, func(r *threadRow) *string { return &r.name }),
}}

func (b *Bundle) addThread(r *threadRow) error {
	b.threadNames[r.threadKey] = r.name
	return nil
}
