package chtrace

import (
	"regexp"
	"time"
)

// A Selection says which rows to read. A row must satisfy every field that is
// set. The zero value reads a file whole, and a server's last 15 minutes.
type Selection struct {
	// QueryIDs selects these queries and their children, at any age.
	QueryIDs []string
	// Last selects the user's latest finished initial query.
	Last bool
	// Match selects the initial queries whose text it matches.
	Match *regexp.Regexp
	// QueryHashes selects initial queries by normalized_query_hash.
	QueryHashes []uint64
	// Children says what becomes of the selected queries' child queries.
	Children Children
	// IDMatch selects rows by their query id. `^$` is work outside any query.
	IDMatch *regexp.Regexp

	// Since and Until bound the rows' times, both inclusive.
	Since, Until time.Time
	// Replicas selects replicas by name.
	Replicas []string
	// Threads selects threads by id.
	Threads []uint64
	// Types selects trace types, by their names in any letter case.
	Types []Type

	// Detail says which rows must stay apart.
	Detail Detail
	// NoFlush spares a server the flush of its logs, for a caller that reads often and allows for late rows.
	NoFlush bool
}

// Children chooses between initial queries and those they start on other shards.
type Children uint8

// The choices of [Selection.Children].
const (
	AllQueries Children = iota
	OnlyChildren
	NoChildren
)

// Detail is a set of differences between rows that a reader cares about.
// A source always keeps types, stacks, kinds, replicas and periods apart, and
// may merge rows that differ in nothing else that was asked for.
// Bits without a name here are reserved: pass them on, and otherwise ignore them.
type Detail uint32

// The members of [Detail].
const (
	ByQuery Detail = 1 << iota
	ByThread
	// EachRow asks for an event per row, with all its fields.
	EachRow
	// QueryDetails asks for each query's Tables and Log, and implies ByQuery.
	QueryDetails
	// Weighed accepts finished profiles, such as pprof files, whose samples stand for rows that are gone.
	Weighed
	// Requests asks for every selected query that query_log has, with or
	// without rows, and for its Spans. A query that ran within Since and Until
	// brings its relatives, whenever they ran. It implies QueryDetails.
	Requests
	// QueryMetrics asks for [Trace.Metrics] too, under Requests.
	QueryMetrics
)
