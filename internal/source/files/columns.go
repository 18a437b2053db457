package files

import (
	"fmt"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// A column is a position among a row's fields.
type column int

const absent column = -1

// columns holds the positions of the columns that are read.
type columns struct {
	hostname, buildID, revision             column
	timestamp, textTime                     column
	traceType, queryID, thread, threadName  column
	trace, symbols, lines                   column
	size, ptr, context, event, increment    column
	cpu, function, handler, entry, duration column
	count                                   column

	summedSize, summedIncrement bool
}

func findColumns(h *rows.Header) columns {
	at := func(names ...string) column { return column(h.Index(names...)) }
	return columns{
		hostname: at("hostname"), buildID: at("build_id"), revision: at("revision"),
		timestamp: at("timestamp_ns"), textTime: at("event_time_microseconds", "event_time"),
		traceType: at("trace_type", "timer_type"), queryID: at("query_id"),
		thread: at("thread_id", "thread_number"), threadName: at("thread_name"),
		trace: at("trace"), symbols: at("symbols"), lines: at("lines"),
		size: at("sum(size)", "size"), ptr: at("ptr"), context: at("memory_context"),
		event: at("event"), increment: at("sum(increment)", "increment"),
		cpu: at("cpu_id"), function: at("function_name"), handler: at("handler"),
		entry: at("entry_type"), duration: at("duration_nanoseconds"),
		count: at(countColumns...), summedSize: at("sum(size)") != absent, summedIncrement: at("sum(increment)") != absent,
	}
}

const timeColumns = "timestamp_ns, event_time_microseconds or event_time"

func (c *columns) hasTime() bool { return c.timestamp != absent || c.textTime != absent }

// checkSelection fails when the selection cannot be applied to rows with these columns.
func (c *columns) checkSelection(sel chtrace.Selection) error {
	switch {
	case c.queryID == absent && (len(sel.QueryIDs) > 0 || sel.IDMatch != nil):
		return lacks("query_id", "selecting by query id")
	case !c.hasTime() && (!sel.Since.IsZero() || !sel.Until.IsZero()):
		return lacks(timeColumns, "selecting by time")
	case c.thread == absent && len(sel.Threads) > 0:
		return lacks("thread_id", "selecting by thread")
	case c.traceType == absent && len(sel.Types) > 1:
		return lacks("trace_type", "selecting several types")
	}
	return nil
}

// checkType fails when events of a type would lack what gives them their meaning.
func (c *columns) checkType(t chtrace.Type, eachRow bool) error {
	var missing string
	switch t {
	case chtrace.Memory, chtrace.MemorySample, chtrace.MemoryPeak, chtrace.JemallocSample,
		chtrace.MemoryAllocatedWithoutCheck, chtrace.MemoryLargeAllocation:
		if c.size == absent {
			missing = "size"
		}
	case chtrace.ProfileEvent:
		if c.event == absent {
			missing = "event"
		} else if c.increment == absent {
			missing = "increment"
		}
	case chtrace.Instrumentation:
		switch {
		case !eachRow:
		case c.function == absent:
			missing = "function_name"
		case c.entry == absent:
			missing = "entry_type"
		case c.thread == absent:
			missing = "thread_id"
		case !c.hasTime():
			missing = timeColumns
		}
	}
	if missing != "" {
		return lacks(missing, fmt.Sprintf("reading %s rows", t))
	}
	return c.checkGroups(t, eachRow)
}

func lacks(name, purpose string) error {
	return fmt.Errorf("%s needs the column %s, which the file lacks", purpose, name)
}
