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

// A Reader holds the spans of any number of files, since a trace's may be in
// any of them. The zero value is ready.
type Reader struct {
	traces  map[[16]byte]*trace
	shared  map[string]any // strings that may repeat, each boxed once
	places  map[string]*request.Place
	threads map[thread]*request.Place
	notices []chtrace.Notice
	untimed int
}

type trace struct {
	id    [16]byte
	start int64 // of the spans that have a time
	timed bool
	spans []*request.Span
}

type thread struct {
	process *request.Place
	id      uint64
	name    string
}

// Add reads a file: batches one after another, on one line each or not. Its errors name the file.
func (r *Reader) Add(in io.Reader, name string) error {
	if r.traces == nil {
		r.traces, r.shared = map[[16]byte]*trace{}, map[string]any{}
		r.places, r.threads = map[string]*request.Place{}, map[thread]*request.Place{}
	}
	limit := &batchLimit{in: in}
	d := json.NewDecoder(limit)
	for n, spans := 1, 0; ; n++ {
		var b batch
		limit.reset()
		err := d.Decode(&b)
		switch {
		case err == io.EOF && spans == 0:
			return fmt.Errorf("%s holds no OTLP spans; give the file of the Collector's traces pipeline", name)
		case err == io.EOF:
			return nil
		case err == io.ErrUnexpectedEOF && spans == 0:
			err = input.Cut(err)
		case err == io.ErrUnexpectedEOF:
			r.notices = append(r.notices, notice.New(notice.OTLPCut,
				"%s ends within batch %d, as when the Collector still runs; that batch's spans are left out.", name, n))
			return nil
		case err == nil:
			err = r.addBatch(&b, &spans)
		}
		if err != nil {
			return fmt.Errorf("%s, batch %d: cannot read it as OTLP JSON: %w", name, n, err)
		}
	}
}

func (r *Reader) addBatch(b *batch, count *int) error {
	for _, resource := range b.ResourceSpans {
		place := r.place(r.attributes(resource.Resource.Attributes))
		for _, scope := range slices.Concat(resource.ScopeSpans, resource.InstrumentationLibrarySpans) {
			for _, s := range scope.Spans {
				if s == nil {
					return errors.New("a span is null")
				}
				if err := r.addSpan(s, place); err != nil {
					return fmt.Errorf("span %.60q: %w", s.Name, err)
				}
			}
			*count += len(scope.Spans)
		}
	}
	return nil
}

func (r *Reader) addSpan(in *span, process *request.Place) error {
	var traceID [16]byte
	var id, parent [8]byte
	err := cmp.Or(parseID(traceID[:], "traceId", in.TraceID), parseID(id[:], "spanId", in.SpanID))
	if err == nil && strings.Trim(in.ParentSpanID, "0") != "" {
		err = parseID(parent[:], "parentSpanId", in.ParentSpanID)
	}
	if err != nil {
		return err
	}
	s := &request.Span{
		ID: binary.BigEndian.Uint64(id[:]), Parent: binary.BigEndian.Uint64(parent[:]),
		Name: r.text(in.Name), Kind: request.Internal,
		Start: int64(in.StartTimeUnixNano), End: int64(in.EndTimeUnixNano),
		Failed: in.Status.Code == statusError, Message: r.text(in.Status.Message),
		Attributes: r.attributes(in.Attributes),
	}
	if s.Start < 0 || s.End < 0 {
		return fmt.Errorf("its time %d is negative", min(s.Start, s.End))
	}
	if s.End == 0 || s.Start == 0 && s.End > maxFromZero || s.End < s.Start {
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
		s.Marks = append(s.Marks, request.Mark{Name: r.text(e.Name), Time: int64(e.TimeUnixNano), Attributes: r.attributes(e.Attributes)})
	}
	s.Place = r.thread(process, s)
	t := r.traces[traceID]
	if t == nil {
		t = &trace{id: traceID}
		r.traces[traceID] = t
	}
	if s.End > 0 && (!t.timed || s.Start < t.start) {
		t.start, t.timed = s.Start, true
	}
	t.spans = append(t.spans, s)
	return nil
}

// maxFromZero tells a span on a clock that starts at zero from one whose start is missing.
const maxFromZero = 1e17

func (r *Reader) attributes(in []keyValue) []request.Attribute {
	if len(in) == 0 {
		return nil
	}
	out := make([]request.Attribute, len(in))
	for i := range in {
		out[i].Key = r.text(in[i].Key)
		if text := in[i].Value.StringValue; text != nil {
			out[i].Value = r.share(*text)
		} else {
			out[i].Value = in[i].Value.value()
		}
	}
	return out
}

func (r *Reader) share(text string) any {
	boxed, ok := r.shared[text]
	if !ok {
		if len(r.shared) == 1<<16 { // values that never repeat would fill it
			clear(r.shared)
		}
		boxed = text
		r.shared[text] = boxed
	}
	return boxed
}

func (r *Reader) text(text string) string { return r.share(text).(string) }

func (r *Reader) place(resource []request.Attribute) *request.Place {
	key := fmt.Sprintf("%#v", resource)
	p := r.places[key]
	if p != nil {
		return p
	}
	p = &request.Place{Service: "unknown_service"}
	r.places[key] = p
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

func (r *Reader) thread(process *request.Place, s *request.Span) *request.Place {
	t := thread{process: process}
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
		p.Thread, p.ThreadName = t.id, t.name
		r.threads[t] = p
	}
	return p
}
