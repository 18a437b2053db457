package timeline

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// The kinds of event, as the value of the field "ph" and any further field that the kind needs.
const (
	phaseBegin     = `"B"`
	phaseEnd       = `"E"`
	phaseInstant   = `"i","s":"t"` // scoped to its thread
	phaseCounter   = `"C"`
	phaseFlowStart = `"s"`
	phaseFlowEnd   = `"f","bp":"e"` // bound to the enclosing slice
)

// writeChrome writes Chrome's trace event format, with one event on each line. It keeps to
// the part of the format that both Perfetto and speedscope read exactly: docs/timeline.md lists the rules.
func (t *Timeline) writeChrome(out io.Writer) error {
	w := &chromeWriter{
		Timeline: t,
		out:      bufio.NewWriterSize(out, 64<<10),
		sites:    make([]siteJSON, len(t.callSites)),
		queryIDs: map[*chtrace.Query][]byte{},
		strings:  map[string][]byte{},
	}
	w.out.WriteString(`{"traceEvents":[` + "\n")
	fmt.Fprintf(w.out, `{"ph":"M","pid":1,"name":"chtrace_origin","args":{"unix_ns":"%d","utc":"%s"}}`,
		t.start, time.Unix(0, t.start).UTC().Format(time.RFC3339Nano))
	for _, p := range t.processes {
		w.writeProcess(p)
	}
	notices := append([]chtrace.Notice{}, t.Notices...) // a list, and never null
	fmt.Fprintf(w.out, "\n"+`],"displayTimeUnit":"ns","otherData":{"notices":%s}}`+"\n", encodeJSON(notices))
	return w.out.Flush()
}

// A chromeWriter writes events. It builds their JSON by hand, since there may be millions.
type chromeWriter struct {
	*Timeline
	out *bufio.Writer // it keeps its first error for Flush

	// These cache the JSON of texts that repeat.
	sites    []siteJSON
	queryIDs map[*chtrace.Query][]byte
	strings  map[string][]byte

	trackFields []byte // the current track's ids, up to the value of "name"
	now         int64  // the time of the current event, in nanoseconds since the timeline's start
	line        []byte // the buffer for the current event
}

// siteJSON is the JSON that all calls of a site share.
type siteJSON struct {
	name []byte
	// lastArgs has the site's args, and the braces that end the event.
	lastArgs []byte
}

func (w *chromeWriter) writeProcess(p *process) {
	fmt.Fprintf(w.out, ",\n"+`{"ph":"M","pid":%d,"name":"process_name","args":{"name":%s}}`, p.id, encodeJSON(p.name))
	for _, tr := range p.tracks {
		fmt.Fprintf(w.out, ",\n"+`{"ph":"M","pid":%d,"tid":%d,"name":"thread_name","args":{"name":%s}}`,
			p.id, tr.id, encodeJSON(tr.name))
		w.trackFields = fmt.Appendf(w.trackFields[:0], `,"pid":%d,"tid":%d,"name":`, p.id, tr.id)
		w.now = -1
		tr.walk(w)
	}
	for _, c := range p.counters {
		w.writeCounter(p, c)
	}
}

// advanceTo sets the time of the next event. On one track that is at least
// a nanosecond after the last, because speedscope reorders events with equal times.
func (w *chromeWriter) advanceTo(time int64) { w.now = max(time-w.start, w.now+1) }

// startEvent returns the start of an event at the current time, up to and including its name.
func (w *chromeWriter) startEvent(phase string, name []byte) []byte {
	line := append(w.line[:0], ",\n"+`{"ph":`...)
	line = append(line, phase...)
	line = append(line, `,"ts":`...)
	line = appendMicroseconds(line, w.now)
	line = append(line, w.trackFields...)
	return append(line, name...)
}

// appendMicroseconds appends a time with three decimals, or with none if they are zero.
func appendMicroseconds(b []byte, nanoseconds int64) []byte {
	b = strconv.AppendInt(b, nanoseconds/1000, 10)
	if rest := nanoseconds % 1000; rest != 0 {
		b = append(b, '.', byte('0'+rest/100), byte('0'+rest/10%10), byte('0'+rest%10))
	}
	return b
}

func (w *chromeWriter) writeLine(line []byte) {
	w.line = line // the buffer may have grown
	w.out.Write(line)
}

// beginSlice opens a slice. Its args go on its end, since speedscope would add these to its name.
func (w *chromeWriter) beginSlice(time int64, name []byte) {
	w.advanceTo(time)
	w.writeLine(append(w.startEvent(phaseBegin, name), '}'))
}

func (w *chromeWriter) enterCall(call *calls.Call) {
	if call.Kind != calls.Instant {
		w.beginSlice(call.Start, w.siteJSON(call.Site).name)
	}
}

func (w *chromeWriter) leaveCall(call *calls.Call) {
	phase := phaseEnd
	if call.Kind == calls.Instant {
		phase = phaseInstant
	}
	site := w.siteJSON(call.Site)
	context := w.forest.Contexts[call.Context]

	w.advanceTo(call.End)
	line := w.startEvent(phase, site.name)
	line = append(line, `,"args":{"query_id":`...)
	line = append(line, w.queryID(context.Query)...)
	line = append(line, `,"cpu_id":`...)
	line = strconv.AppendUint(line, uint64(context.CPU), 10)
	if call.Duration >= 0 {
		line = append(line, `,"duration_ns":`...)
		line = strconv.AppendInt(line, call.Duration, 10)
	}
	if call.Incomplete() {
		line = append(line, `,"incomplete":true`...)
	}
	w.writeLine(line)
	w.out.Write(site.lastArgs)
}

func (w *chromeWriter) enterSpan(s *spanSlice) {
	w.beginSlice(s.start, w.quote(s.label()))
	w.writeFlowEnds(s, atStart)
}

func (w *chromeWriter) leaveSpan(s *spanSlice) {
	w.advanceTo(s.end)
	w.writeFlowEnds(s, atEnd)
	line := w.startEvent(phaseEnd, w.quote(s.label()))
	line = append(line, `,"args":{`...)
	for i, arg := range s.args() {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(line, w.quote(arg.Key)...)
		line = append(line, ':')
		line = append(line, encodeJSON(arg.Value)...)
	}
	w.writeLine(append(line, "}}"...))
}

// writeFlowEnds writes the flows at one edge of a slice. Viewers
// attach them to the track's innermost open slice, which must be s.
func (w *chromeWriter) writeFlowEnds(s *spanSlice, edge sliceEdge) {
	for _, flow := range s.flows {
		if flow.edge != edge {
			continue
		}
		phase := phaseFlowStart
		if flow.isHead {
			phase = phaseFlowEnd
		}
		line := w.startEvent(phase, w.quote("child"))
		w.writeLine(fmt.Appendf(line, `,"cat":"request","id":%d}`, flow.id))
	}
}

func (w *chromeWriter) writeCounter(p *process, c counter) {
	name := encodeJSON(c.name)
	// Perfetto adds the arg's key to the track's name.
	argStart := `,"args":{"total":`
	if c.isBytes {
		argStart = `,"args":{"bytes":`
	}
	w.trackFields = fmt.Appendf(w.trackFields[:0], `,"pid":%d,"name":`, p.id)
	for _, point := range c.points {
		w.now = point.time - w.start
		line := w.startEvent(phaseCounter, name)
		line = append(line, argStart...)
		line = strconv.AppendInt(line, point.value, 10)
		w.writeLine(append(line, "}}"...))
	}
}

// siteJSON returns the JSON of the call site with an index in the forest.
func (w *chromeWriter) siteJSON(index uint32) *siteJSON {
	cached := &w.sites[index]
	if cached.name != nil {
		return cached
	}
	site := w.callSite(index)
	args := append([]byte(`,"function":`), w.quote(site.function)...)
	if site.handler != "" {
		args = append(args, `,"handler":`...)
		args = append(args, w.quote(site.handler)...)
	}
	if len(site.stack) > 0 {
		args = append(args, `,"stack":[`...)
		for i, name := range site.stack {
			if i > 0 {
				args = append(args, ',')
			}
			args = append(args, w.quote(name)...)
		}
		args = append(args, ']')
	}
	cached.name = w.quote(site.name)
	cached.lastArgs = append(args, "}}"...)
	return cached
}

// queryID returns a query's id as a JSON string.
func (w *chromeWriter) queryID(q *chtrace.Query) []byte {
	id := w.queryIDs[q]
	if id == nil {
		id = encodeJSON(q.ID)
		w.queryIDs[q] = id
	}
	return id
}

// quote returns a text as a JSON string.
func (w *chromeWriter) quote(text string) []byte {
	quoted := w.strings[text]
	if quoted == nil {
		quoted = encodeJSON(text)
		w.strings[text] = quoted
	}
	return quoted
}

// encodeJSON encodes a text, an arg's value or a list of notices.
// It never escapes a character as a surrogate pair, for which Perfetto would refuse the file.
func encodeJSON(v any) []byte {
	if s, ok := v.(string); ok {
		v = safetext.Valid(s)
	}
	text, _ := safetext.JSON(v) // cannot fail for these values
	return text
}
