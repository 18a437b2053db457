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

	// User, Text and Shape may be withheld. Shape is the text without its literals.
	User, Text, Shape string
}
