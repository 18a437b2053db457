package notice

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/units"
)

// An EmptyError says that a selection has no rows of the type that was asked for.
type EmptyError struct {
	Type  chtrace.Type
	Trace *chtrace.Trace // its notices often hold the cause
}

// IsEmpty returns the [EmptyError] in err, or nil.
func IsEmpty(err error) *EmptyError {
	e, _ := errors.AsType[*EmptyError](err)
	return e
}

func (e *EmptyError) Error() string {
	var others []string
	for _, t := range slices.Sorted(maps.Keys(e.Trace.Rows)) {
		others = append(others, fmt.Sprintf("%s (%s)", t, units.Grouped(e.Trace.Rows[t])))
	}
	switch {
	case e.Trace.WhyEmpty != "" && len(others) > 0:
		return fmt.Sprintf("no %s rows in the selection, which has: %s. %s", e.Type, strings.Join(others, ", "), e.Trace.WhyEmpty)
	case e.Trace.WhyEmpty != "":
		return "no trace_log rows match the selection. " + e.Trace.WhyEmpty
	case len(others) > 0 && e.Type == chtrace.Instrumentation:
		return fmt.Sprintf("no Instrumentation rows in the selection, which has: %s. Draw those with the flamegraph command, "+
			"or record calls with SYSTEM INSTRUMENT ADD 'function' PROFILE", strings.Join(others, ", "))
	case len(others) > 0:
		return fmt.Sprintf("no %s rows in the selection, which has: %s. Pass one of those with --type", e.Type, strings.Join(others, ", "))
	}
	return "no trace_log rows match the selection. Check the query id and the time range; a query shorter than the profiler's period " +
		"(1 s by default) leaves none, so run it again with SETTINGS query_profiler_cpu_time_period_ns = 10000000"
}
