package chtrace

import "time"

// A Query is a query id on one replica, with what query_log says of it.
type Query struct {
	Replica *Replica
	// ID is empty for work outside any query. Without [ByQuery], one query
	// may stand for others that have the same periods.
	ID string
	// NoID marks input that has no query ids, so that its empty ID says nothing.
	NoID bool
	// InitialID is the id of the query that a client sent. It differs from
	// ID for a child query, and is empty when query_log lacks the query.
	InitialID string

	// First and Last are the times of its earliest and latest selected row.
	// They are zero when unknown, and may be without [ByQuery].
	First, Last time.Time

	// RealPeriod and CPUPeriod are the profiler's periods; 0 when unknown.
	RealPeriod, CPUPeriod time.Duration
	// SampleProbability is the share of allocations that MemorySample rows record; 0 when unknown.
	SampleProbability float64
	// JemallocInterval is the mean number of bytes between JemallocSample rows; 0 when unknown.
	JemallocInterval int64
	// LostSamples counts the profiler's signals that the server says it dropped.
	LostSamples int64

	// The remaining fields are set only under [QueryDetails].

	// Tables names the tables that a query, merge or mutation worked on, as database.table.
	Tables []string
	// Log is nil when query_log lacks the query.
	Log *QueryLog
	// Spans is set under [Requests], in order of start.
	Spans []Span
}

// A QueryLog is one replica's account of a query. Of several that had one id, it is the latest.
type QueryLog struct {
	// Start and End are equal while the query is Running.
	Start, End time.Time
	Running    bool
	Kind       string // such as Select or Insert
	Hash       uint64 // normalized_query_hash
	Memory     int64  // the peak, in bytes
	ErrorCode  int    // 0 unless the query failed

	// These are set only under [Requests].
	ErrorName           string
	ReadRows, ReadBytes int64
	Thread              uint64 // 0 unless the query had just one
	Uses                int64  // how many queries had the id
	// Phases holds the nanoseconds of analysis, plan_build, plan_optimize and pipeline_build, where known.
	Phases map[string]int64

	// User, Text and Shape may be withheld. Shape is the text without its literals.
	User, Text, Shape string
}

// A Span is a row of opentelemetry_span_log.
type Span struct {
	TraceID    [16]byte // in the order of a traceparent header
	ID, Parent uint64
	Name       string
	Kind       string // such as SERVER; empty where the table does not say
	Start, End int64  // nanoseconds since the Unix epoch
	// Attributes lacks those that could hold a query's literals or a user's name.
	Attributes map[string]string
}

// A Metric is a sample of query_metric_log.
type Metric struct {
	Query  *Query
	Time   int64 // nanoseconds since the Unix epoch
	Memory int64 // bytes in use
	// Events holds the increments of a few profile events since the query's previous sample. Zeros are left out.
	Events map[string]int64
}
