// Package otlpjson reads traces in OTLP's JSON encoding, as the OpenTelemetry
// Collector's file exporter writes them.
package otlpjson

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
)

var beginning = regexp.MustCompile(`^\s*(\{\s*\}\s*)*\{\s*"resource(Spans|Metrics|Logs)"\s*:`)

// Begins reports whether text starts as OTLP JSON does.
func Begins(head []byte) bool { return beginning.Match(head) }

// A Reader collects the spans of any number of files, since a trace's may be in
// any of them. The zero value is ready to use.
type Reader struct {
	traces    map[[16]byte]*trace
	strings   map[string]any            // strings that may repeat, each converted to an interface once
	processes map[string]*request.Place // by the resource's attributes
	threads   map[threadKey]*request.Place
	notices   []chtrace.Notice
	untimed   int // the number of spans without a usable duration
}

// A trace holds the spans that have one trace id.
type trace struct {
	id      [16]byte
	spans   []*request.Span
	start   int64 // the earliest of the spans that have a time
	hasTime bool  // whether any has
}

type threadKey struct {
	process *request.Place
	id      uint64
	name    string
}

// Add reads a file: batches one after another, on one line each or not. Its errors name the file.
func (r *Reader) Add(in io.Reader, name string) error { return r.add(in, name, defaultLimits) }

func (r *Reader) add(in io.Reader, name string, limits batchLimits) error {
	if r.traces == nil {
		r.traces = map[[16]byte]*trace{}
		r.strings = map[string]any{}
		r.processes = map[string]*request.Place{}
		r.threads = map[threadKey]*request.Place{}
	}
	limited := &limitedReader{in: in, limits: limits}
	d := json.NewDecoder(limited)
	hasSpans := false
	for number := 1; ; number++ {
		var b batch
		limited.reset()
		err := d.Decode(&b)
		switch {
		case err == io.EOF && !hasSpans:
			return fmt.Errorf("%s holds no OTLP spans; give the file of the Collector's traces pipeline", name)
		case err == io.EOF:
			return nil
		case err == io.ErrUnexpectedEOF && !hasSpans:
			err = input.Cut(err)
		case err == io.ErrUnexpectedEOF:
			r.notices = append(r.notices, notice.New(notice.OTLPCut,
				"%s ends within batch %d, as when the Collector still runs; that batch's spans are left out.",
				name, number))
			return nil
		case err == nil:
			var spans int
			spans, err = r.addBatch(&b)
			hasSpans = hasSpans || spans > 0
		}
		if err != nil {
			return fmt.Errorf("%s, batch %d: cannot read it as OTLP JSON: %w", name, number, err)
		}
	}
}

// addBatch adds the spans of a batch, and returns their number.
func (r *Reader) addBatch(b *batch) (spans int, err error) {
	for _, resource := range b.ResourceSpans {
		process := r.process(r.attributes(resource.Resource.Attributes))
		for _, scope := range slices.Concat(resource.ScopeSpans, resource.InstrumentationLibrarySpans) {
			for _, s := range scope.Spans {
				if s == nil {
					return 0, errors.New("a span is null")
				}
				if err := r.addSpan(s, process); err != nil {
					return 0, fmt.Errorf("span %.60q: %w", s.Name, err)
				}
			}
			spans += len(scope.Spans)
		}
	}
	return spans, nil
}

// addSpan adds a span to its trace.
func (r *Reader) addSpan(in *span, process *request.Place) error {
	var traceID [16]byte
	if err := parseID(traceID[:], "traceId", in.TraceID); err != nil {
		return err
	}
	s, err := r.convert(in)
	if err != nil {
		return err
	}
	s.Place = r.thread(process, s)
	t := r.traces[traceID]
	if t == nil {
		t = &trace{id: traceID}
		r.traces[traceID] = t
	}
	if s.End > 0 && (!t.hasTime || s.Start < t.start) {
		t.start = s.Start
		t.hasTime = true
	}
	t.spans = append(t.spans, s)
	return nil
}

// convert returns a span without its Place. One whose duration is unusable becomes an instant.
func (r *Reader) convert(in *span) (*request.Span, error) {
	var id, parent [8]byte
	if err := parseID(id[:], "spanId", in.SpanID); err != nil {
		return nil, err
	}
	if hasParent := strings.Trim(in.ParentSpanID, "0") != ""; hasParent {
		if err := parseID(parent[:], "parentSpanId", in.ParentSpanID); err != nil {
			return nil, err
		}
	}
	s := &request.Span{
		ID:         binary.BigEndian.Uint64(id[:]),
		Parent:     binary.BigEndian.Uint64(parent[:]),
		Name:       r.text(in.Name),
		Kind:       request.Internal,
		Start:      int64(in.StartTimeUnixNano),
		End:        int64(in.EndTimeUnixNano),
		Failed:     in.Status.Code == statusError,
		Message:    r.text(in.Status.Message),
		Attributes: r.attributes(in.Attributes),
	}
	if s.Start < 0 || s.End < 0 {
		return nil, fmt.Errorf("its time %d is negative", min(s.Start, s.End))
	}
	if !hasDuration(s) {
		r.untimed++
		s.Start = cmp.Or(s.Start, s.End)
		s.End = s.Start
	}
	if in.Kind > enum(request.Internal) && in.Kind <= enum(request.Consumer) {
		s.Kind = request.Kind(in.Kind)
	}
	if s.Attribute(request.QueryID) != nil {
		s.Role = request.Query
	}
	for _, e := range in.Events {
		mark := request.Mark{Name: r.text(e.Name), Time: int64(e.TimeUnixNano), Attributes: r.attributes(e.Attributes)}
		s.Marks = append(s.Marks, mark)
	}
	return s, nil
}

// hasDuration reports whether a span has both its times, in the right order.
func hasDuration(s *request.Span) bool {
	// A start of 0 is real on a clock that starts at zero. It is missing if the end is a date, after 1973.
	const earliestDate = 1e17
	startMissing := s.Start == 0 && s.End > earliestDate
	return s.End != 0 && !startMissing && s.Start <= s.End
}

func (r *Reader) attributes(in []keyValue) []request.Attribute {
	if len(in) == 0 {
		return nil
	}
	out := make([]request.Attribute, len(in))
	for i := range in {
		out[i].Key = r.text(in[i].Key)
		if text := in[i].Value.StringValue; text != nil {
			out[i].Value = r.intern(*text)
		} else {
			out[i].Value = in[i].Value.value()
		}
	}
	return out
}

// intern returns a string as an attribute's value, without allocating for one that was seen lately.
func (r *Reader) intern(text string) any {
	value, ok := r.strings[text]
	if !ok {
		if len(r.strings) == 1<<16 { // values that never repeat would fill it
			clear(r.strings)
		}
		value = text
		r.strings[text] = value
	}
	return value
}

func (r *Reader) text(text string) string { return r.intern(text).(string) }

// process returns the place that a resource describes.
func (r *Reader) process(resource []request.Attribute) *request.Place {
	key := fmt.Sprintf("%#v", resource)
	p := r.processes[key]
	if p != nil {
		return p
	}
	p = &request.Place{Service: "unknown_service"}
	r.processes[key] = p
	for _, a := range resource {
		switch a.Key {
		case "service.name":
			p.Service = fmt.Sprint(a.Value)
		case "host.name":
			p.Host = fmt.Sprint(a.Value)
		default:
			p.Resource = append(p.Resource, a)
		}
	}
	return p
}

// thread returns the place of the thread that a span's attributes name, or its process if they name none.
func (r *Reader) thread(process *request.Place, s *request.Span) *request.Place {
	t := threadKey{process: process}
	t.name, _ = s.Attribute("thread.name").(string)
	switch id := cmp.Or(s.Attribute("thread.id"), s.Attribute("clickhouse.thread_id")).(type) {
	case int64:
		t.id = uint64(id)
	case string:
		t.id, _ = strconv.ParseUint(id, 10, 64) // 0 is unknown
	}
	if t.id == 0 && t.name == "" {
		return process
	}
	p := r.threads[t]
	if p == nil {
		p = new(*process)
		p.Thread = t.id
		p.ThreadName = t.name
		r.threads[t] = p
	}
	return p
}
