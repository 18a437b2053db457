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
	stack, query, cpu                            uint32
	time, thread, ptr                            uint64
	count, size, increment                       int64
	typ, context, event, function, handler, edge string
	duration                                     proto.Nullable[uint64]

	// These fill the derived columns.
	of struct {
		stack          *chtrace.Stack
		query          *chtrace.Query
		thread         string
		addresses      []uint64
		symbols, lines []string
	}
}

// spooled is the part of trace_log that is known while the source is being read, and all that a reader needs.
var spooled = table[eventRow]{"trace_log", 4096, []column[eventRow]{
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
	field("entry_type", text, func(r *eventRow) *string { return &r.edge }),
	field("duration_nanoseconds", optional, func(r *eventRow) *proto.Nullable[uint64] { return &r.duration }),
	field("row_count", i64, func(r *eventRow) *int64 { return &r.count }),
	field("stack_index", u32, func(r *eventRow) *uint32 { return &r.stack }),
	field("query_index", u32, func(r *eventRow) *uint32 { return &r.query }),
}}

var traceLog = table[eventRow]{spooled.name, spooled.blockRows, slices.Concat([]column[eventRow]{
	derived("hostname", text, func(r *eventRow) string { return r.of.query.Replica.Name }),
	derived("event_date", date, func(r *eventRow) time.Time { return r.at() }),
	derived("event_time", second, func(r *eventRow) time.Time { return r.at() }),
	derived("event_time_microseconds", instant(proto.PrecisionMicro), func(r *eventRow) time.Time { return r.at() }),
	derived("revision", u32, func(r *eventRow) uint32 { return r.of.stack.Run.Revision }),
	derived("build_id", text, func(r *eventRow) string { return r.of.stack.Run.BuildID }),
	derived("query_id", text, func(r *eventRow) string { return r.of.query.ID }),
	derived("thread_name", text, func(r *eventRow) string { return r.of.thread }),
	derived("trace", array(u64), func(r *eventRow) []uint64 { return r.of.addresses }),
	derived("symbols", array(text), func(r *eventRow) []string { return r.of.symbols }),
	derived("lines", array(text), func(r *eventRow) []string { return r.of.lines }),
}, spooled.columns)}

func (r *eventRow) at() time.Time { return time.Unix(0, int64(r.time)).UTC() }

const (
	entry = "Entry"
	exit  = "Exit"
)

func (r *eventRow) fromEvent(e *chtrace.Event, query uint32) {
	*r = eventRow{stack: uint32(e.Stack.ID), query: query, cpu: e.CPU, time: uint64(e.Time), thread: e.Thread.ID, ptr: e.Ptr, count: e.Count, typ: string(e.Type)}
	if e.Type == chtrace.ProfileEvent {
		r.increment, r.event = e.Size, e.Kind
	} else {
		r.size, r.context = e.Size, e.Kind
	}
	if e.Duration >= 0 {
		r.duration = proto.NewNullable(uint64(e.Duration))
	}
	if e.Probe != nil {
		r.function, r.handler, r.edge = e.Probe.Function, e.Probe.Handler, entry
		if e.Exit {
			r.edge = exit
		}
	}
}

// toEvent leaves what an event points to unset.
func (r *eventRow) toEvent() chtrace.Event {
	e := chtrace.Event{Type: chtrace.Type(r.typ), Count: r.count, Size: r.size, Kind: r.context,
		Time: int64(r.time), Ptr: r.ptr, CPU: r.cpu, Exit: r.edge == exit, Duration: -1}
	if e.Type == chtrace.ProfileEvent {
		e.Size, e.Kind = r.increment, r.event
	}
	if r.duration.Set {
		e.Duration = int64(r.duration.Value)
	}
	return e
}

// describeStack fills the arrays as the server does, which knows no inlined frames. places saves formatting a frame twice.
func (r *eventRow) describeStack(s *chtrace.Stack, places map[*chtrace.Frame]string) {
	of := &r.of
	of.stack, of.addresses, of.symbols, of.lines = s, of.addresses[:0], of.symbols[:0], of.lines[:0]
	for _, f := range s.Frames {
		var outer chtrace.Line
		if len(f.Lines) > 0 {
			outer = f.Lines[len(f.Lines)-1]
		}
		place := f.Object
		if outer.File != "" {
			if place = places[f]; place == "" {
				place = outer.File + ":" + strconv.Itoa(outer.Line)
				places[f] = place
			}
		}
		of.addresses, of.symbols, of.lines = append(of.addresses, f.Address), append(of.symbols, outer.Function), append(of.lines, place)
	}
}
