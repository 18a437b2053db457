package server

import (
	"math"
	"regexp"
	"time"

	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// This file holds the arguments that the fragments in queries/fragments.sql take.
// A statement's arguments embed one of these structs and add their own.

// logArgs says where trace_log and query_log are, and how their columns are read.
type logArgs struct {
	logNames
	TraceSource, LogSource logSource
	Trace, Log             columnExprs
	// OneNode says that trace_log is read on the connected server alone. Its rows then all count for Node.
	OneNode bool
	Node    uint64 `param:"holder"`
	// OwnPrefix and OwnClient identify chtrace's own queries.
	OwnPrefix string `param:"own_prefix"`
	OwnClient string `param:"own_client"`
}

func (l logSchemas) args(t *topology) logArgs {
	database, _ := t.traceTable()
	return logArgs{
		logNames: logNames{
			Database:    database,
			TraceTables: l.traceLog.pattern(),
			QueryTables: l.queryLog.pattern(),
		},
		Trace:       l.traceLog.columns,
		Log:         l.queryLog.columns,
		TraceSource: l.traceLog.source,
		LogSource:   l.queryLog.source,
		OneNode:     t.traceNodes == t.connected,
		Node:        t.connected.first().Hash,
		OwnPrefix:   tracelog.OwnIDPrefix,
		OwnClient:   conn.OwnClient,
	}
}

// keyRange bounds event_date and event_time, so that the server can use the table's key.
type keyRange struct {
	FirstDay    uint16 `param:"first_day"`
	LastDay     uint16 `param:"last_day"`
	FirstSecond uint32 `param:"first_second"`
	LastSecond  uint32 `param:"last_second"`
}

// emptyKeyRange includes no row. Its union with any range is that range.
var emptyKeyRange = keyRange{FirstDay: math.MaxUint16, FirstSecond: math.MaxUint32}

func (a keyRange) union(b keyRange) keyRange {
	return keyRange{
		FirstDay:    min(a.FirstDay, b.FirstDay),
		LastDay:     max(a.LastDay, b.LastDay),
		FirstSecond: min(a.FirstSecond, b.FirstSecond),
		LastSecond:  max(a.LastSecond, b.LastSecond),
	}
}

// A rowFilter is the part of a selection that the server applies, apart from the trace types.
type rowFilter struct {
	logArgs
	keyRange

	// Window says that Since and Until, in nanoseconds, bound the rows of trace_log.
	Window bool
	Since  int64 `param:"since"`
	Until  int64 `param:"until"`
	// ByIDs says that only rows with one of the IDs are selected, even if there are none.
	ByIDs   bool
	IDs     []string `param:"ids"`
	IDMatch string   `param:"id_match"`
	Threads []uint64 `param:"threads"`

	// copiedRows lists the rows that are left out because another table has them too.
	copiedRows

	// These bound the rows of query_log.
	FirstLogDay uint16 `param:"first_log_day"`
	LastLogDay  uint16 `param:"last_log_day"`
	LatestStart uint32 `param:"window_end"`

	// Kinds keeps rows apart by memory_context and event, and Probes by XRay function and handler.
	Kinds, Probes bool
}

// A countedFilter selects the rows that a read has counted, and none that have arrived since.
type countedFilter struct {
	rowFilter
	// Nodes lists the selected nodes that have rows, and LastRows the time of each one's last row.
	Nodes    []uint64 `param:"nodes"`
	LastRows []uint64 `param:"last_rows"`
	// Types lists the selected types, as the server prints them.
	Types []string `param:"types"`
}

// serverPattern gives an expression the meaning that it has in Go. For the server, a dot also matches a newline.
// It returns "" for nil.
func serverPattern(re *regexp.Regexp) string {
	if re == nil {
		return ""
	}
	// Old servers take "-s" for text that every match must contain, unless an i among the flags turns that search off.
	return "(?-is)" + re.String()
}

const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

// nanoseconds returns a Unix time, limited to what is neither negative nor too large for an int64.
func nanoseconds(t time.Time) int64 { return int64(max(t.Sub(time.Unix(0, 0)), 0)) }

// dateTime returns the DateTime that is nearest to a Unix second.
func dateTime(second int64) uint32 { return uint32(min(max(second, 0), math.MaxUint32)) }

// date returns the Date that lies some days from a Unix second.
func date(second, offset int64) uint16 {
	return uint16(min(max(second/secondsPerDay+offset, 0), math.MaxUint16-1))
}
