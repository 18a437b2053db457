package bundle

import (
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chtrace/chtrace/chtrace"
)

// An eventRow is a row of trace_log. Its stack and query are positions in their tables.
type eventRow struct {
	stack, query, cpu                                 uint32
	time, thread, ptr                                 uint64
	count, size, increment                            int64
	typ, context, event, function, handler, entryType string
	duration                                          proto.Nullable[uint64]

	// joined holds what other tables know about the row, for the derived columns.
	joined struct {
		stack          *chtrace.Stack
		query          *chtrace.Query
		thread         string
		addresses      []uint64
		symbols, lines []string
	}
}

// traceLogCore is the part of trace_log that is known while the source is being read. It is all that a reader needs.
var traceLogCore = table[eventRow]{name: "trace_log", blockRows: 4096, columns: []column[eventRow]{
	field("timestamp_ns", u64, func(r *eventRow) *uint64 { return &r.time }),
	field("trace_type", text, func(r *eventRow) *string { return &r.typ }),
	field("cpu_id", u32, func(r *eventRow) *uint32 { return &r.cpu }),
	field("thread_id", u64, func(r *eventRow) *uint64 { return &r.thread }),
	field("size", i64, func(r *eventRow) *int64 { return &r.size }),
	field("ptr", u64, func(r *eventRow) *uint64 { return &r.ptr }),
	field("memory_context", text, func(r *eventRow) *string { return &r.context }),
	field("event", text, func(r *eventRow) *string { return &r.event }),
	field("increment", i64, func(r *eventRow) *int64 { return &r.increment }),
	field("function_name", text, func(r *eventRow) *string { return &r.function }),
	field("handler", text, func(r *eventRow) *string { return &r.handler }),
	field("entry_type", text, func(r *eventRow) *string { return &r.entryType }),
	field("duration_nanoseconds", nullableU64, func(r *eventRow) *proto.Nullable[uint64] { return &r.duration }),
	field("row_count", i64, func(r *eventRow) *int64 { return &r.count }),
	field("stack_index", u32, func(r *eventRow) *uint32 { return &r.stack }),
	field("query_index", u32, func(r *eventRow) *uint32 { return &r.query }),
}}

// traceLog is the table as it is written: with the columns that let it be queried like the server's, and then the core.
var traceLog = table[eventRow]{
	name:      traceLogCore.name,
	blockRows: traceLogCore.blockRows,
	columns:   slices.Concat(derivedColumns, traceLogCore.columns),
}

var derivedColumns = []column[eventRow]{
	derived("hostname", text, func(r *eventRow) string { return r.joined.query.Replica.Name }),
	derived("event_date", date, func(r *eventRow) time.Time { return r.at() }),
	derived("event_time", second, func(r *eventRow) time.Time { return r.at() }),
	derived("event_time_microseconds", microsecond, func(r *eventRow) time.Time { return r.at() }),
	derived("revision", u32, func(r *eventRow) uint32 { return r.joined.stack.Run.Revision }),
	derived("build_id", text, func(r *eventRow) string { return r.joined.stack.Run.BuildID }),
	derived("query_id", text, func(r *eventRow) string { return r.joined.query.ID }),
	derived("thread_name", text, func(r *eventRow) string { return r.joined.thread }),
	derived("trace", array(u64), func(r *eventRow) []uint64 { return r.joined.addresses }),
	derived("symbols", array(text), func(r *eventRow) []string { return r.joined.symbols }),
	derived("lines", array(text), func(r *eventRow) []string { return r.joined.lines }),
}

func (r *eventRow) at() time.Time { return time.Unix(0, int64(r.time)).UTC() }

// The values of entry_type.
const (
	entry = "Entry"
	exit  = "Exit"
)

// fromEvent sets the row to an event, whose query has a position in its table.
func (r *eventRow) fromEvent(e *chtrace.Event, query uint32) {
	*r = eventRow{
		stack:  uint32(e.Stack.ID),
		query:  query,
		cpu:    e.CPU,
		time:   uint64(e.Time),
		thread: e.Thread.ID,
		ptr:    e.Ptr,
		count:  e.Count,
		typ:    string(e.Type),
	}
	if e.Type == chtrace.ProfileEvent {
		r.increment = e.Size
		r.event = e.Kind
	} else {
		r.size = e.Size
		r.context = e.Kind
	}
	if e.Duration >= 0 {
		r.duration = proto.NewNullable(uint64(e.Duration))
	}
	if e.Probe != nil {
		r.function = e.Probe.Function
		r.handler = e.Probe.Handler
		r.entryType = entry
		if e.Exit {
			r.entryType = exit
		}
	}
}

// toEvent returns the row's event, without its Stack, Query, Thread and Probe.
func (r *eventRow) toEvent() chtrace.Event {
	e := chtrace.Event{
		Type:     chtrace.Type(r.typ),
		Count:    r.count,
		Size:     r.size,
		Kind:     r.context,
		Time:     int64(r.time),
		Ptr:      r.ptr,
		CPU:      r.cpu,
		Exit:     r.entryType == exit,
		Duration: -1,
	}
	if e.Type == chtrace.ProfileEvent {
		e.Size = r.increment
		e.Kind = r.event
	}
	if r.duration.Set {
		e.Duration = int64(r.duration.Value)
	}
	return e
}

// joinStack fills the row's arrays as the server does, which knows no inlined frames.
// places caches the text of each frame's file and line.
func (r *eventRow) joinStack(s *chtrace.Stack, places map[*chtrace.Frame]string) {
	j := &r.joined
	j.stack = s
	j.addresses = j.addresses[:0]
	j.symbols = j.symbols[:0]
	j.lines = j.lines[:0]
	for _, f := range s.Frames {
		var outer chtrace.Line
		if len(f.Lines) > 0 {
			outer = f.Lines[len(f.Lines)-1]
		}
		place := f.Object
		if outer.File != "" {
			place = places[f]
			if place == "" {
				place = outer.File + ":" + strconv.Itoa(outer.Line)
				places[f] = place
			}
		}
		j.addresses = append(j.addresses, f.Address)
		j.symbols = append(j.symbols, outer.Function)
		j.lines = append(j.lines, place)
	}
}
