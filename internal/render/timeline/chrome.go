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

// writeChrome writes Chrome's trace event format, in the dialect that both
// Perfetto and speedscope read exactly: docs/timeline.md lists its rules.
func (t *Timeline) writeChrome(w io.Writer) error {
	c := &chromeWriter{
		Timeline: t,
		out:      bufio.NewWriterSize(w, 64<<10),
		texts:    make([]siteText, len(t.sites)),
		queries:  map[*chtrace.Query][]byte{},
		names:    map[string][]byte{},
	}
	// The buffer keeps its first error for Flush.
	fmt.Fprintf(c.out, `{"traceEvents":[`+"\n"+`{"ph":"M","pid":1,"name":"chtrace_origin","args":{"unix_ns":"%d","utc":"%s"}}`,
		t.origin, time.Unix(0, t.origin).UTC().Format(time.RFC3339Nano))
	for _, p := range t.processes {
		fmt.Fprintf(c.out, ",\n"+`{"ph":"M","pid":%d,"name":"process_name","args":{"name":%s}}`, p.id, encode(p.name))
		for _, tr := range p.tracks {
			fmt.Fprintf(c.out, ",\n"+`{"ph":"M","pid":%d,"tid":%d,"name":"thread_name","args":{"name":%s}}`, p.id, tr.id, encode(tr.name))
			c.ids, c.last = fmt.Appendf(c.ids[:0], `,"pid":%d,"tid":%d,"name":`, p.id, tr.id), -1
			tr.walk(c)
		}
		for _, counter := range p.counters {
			c.writeCounter(p, counter)
		}
	}
	fmt.Fprintf(c.out, "\n"+`],"displayTimeUnit":"ns","otherData":{"notices":%s}}`+"\n", encode(append([]chtrace.Notice{}, t.Notices...)))
	return c.out.Flush()
}

type chromeWriter struct {
	*Timeline
	out     *bufio.Writer
	texts   []siteText
	queries map[*chtrace.Query][]byte
	names   map[string][]byte

	ids  []byte // the current track's fields
	last int64  // the time of its last event
	line []byte
}

// siteText is the JSON that all calls of a site share.
type siteText struct{ name, args []byte }

// advance moves to an event's time. Times on a track rise by at least a
// nanosecond, because speedscope reorders events that tie.
func (c *chromeWriter) advance(at int64) { c.last = max(at-c.origin, c.last+1) }

// begin starts a line at the current time, up to its name.
func (c *chromeWriter) begin(phase string, name []byte) []byte {
	b := append(append(c.line[:0], ",\n"+`{"ph":`...), phase...)
	b = strconv.AppendInt(append(b, `,"ts":`...), c.last/1000, 10)
	if ns := c.last % 1000; ns != 0 {
		b = append(b, '.', byte('0'+ns/100), byte('0'+ns/10%10), byte('0'+ns%10))
	}
	return append(append(b, c.ids...), name...)
}

func (c *chromeWriter) write(line []byte) {
	c.line = line
	_, _ = c.out.Write(line)
}

// enter opens a slice. Args here would become part of the name in speedscope.
func (c *chromeWriter) enter(at int64, name []byte) {
	c.advance(at)
	c.write(append(c.begin(`"B"`, name), '}'))
}

func (c *chromeWriter) enterCall(call *calls.Call) {
	if call.Kind != calls.Instant {
		c.enter(call.Start, c.text(call.Site).name)
	}
}

func (c *chromeWriter) leaveCall(call *calls.Call) {
	phase := `"E"`
	if call.Kind == calls.Instant {
		phase = `"i","s":"t"`
	}
	context, text := c.forest.Contexts[call.Context], c.text(call.Site)
	id := c.queries[context.Query]
	if id == nil {
		id = encode(context.Query.ID)
		c.queries[context.Query] = id
	}
	c.advance(call.End)
	b := append(append(c.begin(phase, text.name), `,"args":{"query_id":`...), id...)
	b = strconv.AppendUint(append(b, `,"cpu_id":`...), uint64(context.CPU), 10)
	if call.Duration >= 0 {
		b = strconv.AppendInt(append(b, `,"duration_ns":`...), call.Duration, 10)
	}
	if call.Incomplete() {
		b = append(b, `,"incomplete":true`...)
	}
	c.write(b)
	_, _ = c.out.Write(text.args)
}

func (c *chromeWriter) enterSpan(b *bar) {
	c.enter(b.start, c.name(b.label()))
	c.writeArrows(b, false)
}

func (c *chromeWriter) leaveSpan(b *bar) {
	c.advance(b.end)
	c.writeArrows(b, true)
	line := append(c.begin(`"E"`, c.name(b.label())), `,"args":{`...)
	for _, a := range b.args() {
		line = append(append(append(append(line, c.name(a.Key)...), ':'), encode(a.Value)...), ',')
	}
	c.write(append(line[:len(line)-1], "}}"...))
}

// writeArrows must be called while the bar is the track's innermost open slice, to which they bind.
func (c *chromeWriter) writeArrows(b *bar, atEnd bool) {
	for _, a := range b.arrows {
		phase := `"s"`
		if a.head {
			phase = `"f","bp":"e"`
		}
		if a.atEnd == atEnd {
			c.write(fmt.Appendf(c.begin(phase, c.name("child")), `,"cat":"request","id":%d}`, a.id))
		}
	}
}

func (c *chromeWriter) writeCounter(p *process, counter counter) {
	// Perfetto adds the arg's key to the track's name.
	name, key := encode(counter.name), `,"args":{"total":`
	if counter.bytes {
		key = `,"args":{"bytes":`
	}
	c.ids = fmt.Appendf(c.ids[:0], `,"pid":%d,"name":`, p.id)
	for _, point := range counter.points {
		c.last = point.time - c.origin
		c.write(append(strconv.AppendInt(append(c.begin(`"C"`, name), key...), point.value, 10), "}}"...))
	}
}

func (c *chromeWriter) text(i uint32) *siteText {
	text := &c.texts[i]
	if text.name != nil {
		return text
	}
	s := c.site(i)
	b := append([]byte(`,"function":`), c.name(s.function)...)
	if s.handler != "" {
		b = append(append(b, `,"handler":`...), c.name(s.handler)...)
	}
	if s.stack != nil {
		b = append(b, `,"stack":[`...)
		for _, name := range s.stack {
			b = append(append(b, c.name(name)...), ',')
		}
		b[len(b)-1] = ']'
	}
	text.name, text.args = c.name(s.name), append(b, "}}"...)
	return text
}

func (c *chromeWriter) name(s string) []byte {
	if c.names[s] == nil {
		c.names[s] = encode(s)
	}
	return c.names[s]
}

// encode returns text, an arg's value or notices as JSON.
// It never escapes a surrogate pair, for which Perfetto would refuse the file.
func encode(v any) []byte {
	if s, ok := v.(string); ok {
		v = safetext.Valid(s)
	}
	text, _ := safetext.JSON(v) // cannot fail for these values
	return text
}
