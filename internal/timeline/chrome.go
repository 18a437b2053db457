package timeline

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/calls"
)

// WriteChrome writes the timeline in Chrome's trace event format, in the
// dialect that both Perfetto and speedscope read exactly: docs/timeline.md
// lists its rules. The same rows give the same bytes, in whatever order they came.
func (t *Timeline) WriteChrome(w io.Writer) error {
	c := chromeWriter{
		Timeline: t,
		out:      bufio.NewWriterSize(w, 64<<10),
		sites:    make([]siteText, len(t.forest.Sites)),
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
			walk(tr.calls, c.enter, c.leave)
		}
	}
	fmt.Fprintf(c.out, "\n"+`],"displayTimeUnit":"ns","otherData":{"notices":%s}}`+"\n", encode(append([]chtrace.Notice{}, t.Notices...)))
	return c.out.Flush()
}

type chromeWriter struct {
	*Timeline
	out     *bufio.Writer
	sites   []siteText
	queries map[*chtrace.Query][]byte
	names   map[string][]byte

	ids  []byte // the current track's fields
	last int64  // the time of its last event
	line []byte
}

// siteText is the JSON that all calls of a site share.
type siteText struct{ name, args []byte }

func (c *chromeWriter) enter(call *calls.Call) {
	if call.Kind != calls.Instant {
		// Args here would become part of the name in speedscope.
		c.begin(`"B"`, call.Start, call)
		c.line = append(c.line, '}')
		_, _ = c.out.Write(c.line)
	}
}

func (c *chromeWriter) leave(call *calls.Call) {
	phase := `"E"`
	if call.Kind == calls.Instant {
		phase = `"i","s":"t"`
	}
	c.begin(phase, call.End, call)
	context := c.forest.Contexts[call.Context]
	id := c.queries[context.Query]
	if id == nil {
		id = encode(context.Query.ID)
		c.queries[context.Query] = id
	}
	b := append(append(c.line, `,"args":{"query_id":`...), id...)
	b = strconv.AppendUint(append(b, `,"cpu_id":`...), uint64(context.CPU), 10)
	if call.Duration >= 0 {
		b = strconv.AppendInt(append(b, `,"duration_ns":`...), call.Duration, 10)
	}
	if call.Incomplete() {
		b = append(b, `,"incomplete":true`...)
	}
	c.line = b
	_, _ = c.out.Write(b)
	_, _ = c.out.Write(c.site(call.Site).args)
}

// begin starts an event's line, up to its name. Times on a track rise by at
// least a nanosecond, because speedscope reorders events that tie.
func (c *chromeWriter) begin(phase string, at int64, call *calls.Call) {
	c.last = max(at-c.origin, c.last+1)
	b := append(append(c.line[:0], ",\n"+`{"ph":`...), phase...)
	b = strconv.AppendInt(append(b, `,"ts":`...), c.last/1000, 10)
	if ns := c.last % 1000; ns != 0 {
		b = append(b, '.', byte('0'+ns/100), byte('0'+ns/10%10), byte('0'+ns%10))
	}
	c.line = append(append(b, c.ids...), c.site(call.Site).name...)
}

func (c *chromeWriter) site(i uint32) *siteText {
	text := &c.sites[i]
	if text.name != nil {
		return text
	}
	site := c.forest.Sites[i]
	symbol := site.Probe.Function
	if symbol == "" {
		symbol = "[unknown]"
	}
	function := c.opts.View.Function(symbol)
	text.name = c.name(function.Name)
	b := append([]byte(`,"function":`), c.name(function.Full())...)
	if site.Probe.Handler != "profile" {
		b = append(append(b, `,"handler":`...), c.name(site.Probe.Handler)...)
	}
	if !c.opts.NoStacks && len(site.Stack.Frames) > 0 {
		b = append(b, `,"stack":[`...)
		for _, location := range c.opts.View.Stack(chtrace.Instrumentation, site.Stack) {
			for _, line := range location.Lines {
				b = append(append(b, c.name(line.Function.Name)...), ',')
			}
		}
		b[len(b)-1] = ']'
	}
	text.args = append(b, "}}"...)
	return text
}

func (c *chromeWriter) name(s string) []byte {
	if c.names[s] == nil {
		c.names[s] = encode(s)
	}
	return c.names[s]
}

// encode returns text or notices as JSON, with invalid UTF-8 replaced. It never
// escapes a surrogate pair, for which Perfetto would refuse the file.
func encode[T string | []chtrace.Notice](v T) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // cannot fail for these types
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
