// Package period holds what is known of the profiler's periods when the logs do not tell.
package period

import (
	"strings"
	"time"
)

const (
	// QueryDefault is the default of query_profiler_real_time_period_ns and its CPU twin.
	QueryDefault = time.Second
	// GlobalDefault is the default of global_profiler_real_time_period_ns and its CPU twin.
	GlobalDefault = 10 * time.Second
	// Shortest is the period to which the server silently raises shorter ones.
	Shortest = time.Millisecond
)

// Global reports whether rows with a query id come from the server-wide
// profiler: those outside any query, and those of scheduled background tasks.
// Merges and mutations run with a query's settings.
func Global(queryID string) bool {
	pool, _, named := strings.Cut(queryID, "::")
	return queryID == "" || named && strings.HasPrefix(pool, "Bg")
}
