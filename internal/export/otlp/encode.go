// Package otlp sends requests as OpenTelemetry spans: over HTTP or to a file, once or continuously.
package otlp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A Span is ready to be sent.
type Span struct {
	wire  *trace.Span
	size  int
	place string // equal for spans of one resource
	where *resource.Resource
	// due is when a follower took it to be finished.
	due int64
}

// An Encoder turns the span model into OTLP's. It escapes invalid UTF-8, since protobuf refuses a whole batch over one bad byte.
type Encoder struct {
	// Resource overrides attributes of every resource.
	Resource map[string]string
	// QueryText keeps the literals of queries.
	QueryText bool
	// Anchor is when the first request of a Triton file is taken to have ended. Zero is the file's modification time.
	Anchor time.Time

	shifts  map[string]int64
	notices []chtrace.Notice
}

func (e *Encoder) anchor(file string) time.Time {
	if !e.Anchor.IsZero() {
		return e.Anchor
	}
	if info, err := os.Stat(file); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

// shift is what moves a request's times onto the wall clock.
func (e *Encoder) shift(r *request.Request) int64 {
	if r.Origin != request.Triton {
		return 0
	}
	if _, known := e.shifts[r.File]; !known {
		if e.shifts == nil {
			e.shifts = map[string]int64{}
		}
		_, end := r.Times()
		at := e.anchor(r.File)
		e.shifts[r.File] = at.UnixNano() - end
		e.notices = append(e.notices, notice.New(notice.OTLPAnchored, "Triton logs no dates, so the first request of %s is taken to have ended at %s. "+
			"Durations and gaps are exact. Pass "+option.Anchor+" to choose the time.", r.File, at.UTC().Format(time.RFC3339)))
	}
	return e.shifts[r.File]
}

func (e *Encoder) encode(r *request.Request, s *request.Span) Span {
	shift := e.shift(r)
	at := func(t int64) uint64 { return uint64(max(t+shift, 0)) }
	wire := &trace.Span{TraceId: slices.Clone(r.TraceID[:]), SpanId: binary.BigEndian.AppendUint64(nil, s.ID), Name: safetext.Valid(s.Name),
		Kind: trace.Span_SpanKind(s.Kind), StartTimeUnixNano: at(s.Start), EndTimeUnixNano: at(s.End), Attributes: keyValues(e.attributes(s))}
	if s.Parent != 0 {
		wire.ParentSpanId = binary.BigEndian.AppendUint64(nil, s.Parent)
	}
	if s.Failed {
		wire.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: safetext.Valid(s.Message)}
	}
	for _, m := range s.Marks {
		wire.Events = append(wire.Events, &trace.Span_Event{Name: safetext.Valid(m.Name), TimeUnixNano: at(m.Time), Attributes: keyValues(m.Attributes)})
	}
	where := e.resource(s.Place)
	return Span{wire: wire, size: proto.Size(wire), place: fmt.Sprintf("%#v", where), where: &resource.Resource{Attributes: keyValues(where)}}
}

// newQueryText is what later conventions call [request.QueryText]. Only OTLP inputs have it.
const newQueryText = "db.query.text"

func (e *Encoder) attributes(s *request.Span) (all []request.Attribute) {
	for _, a := range s.Attributes {
		if !e.QueryText && (a.Key == request.QueryText || a.Key == newQueryText) {
			if a.Value = s.Attribute(request.QueryShape); a.Value == nil {
				continue
			}
		}
		all = append(all, a)
	}
	if s.Thread != 0 && s.Attribute("thread.id") == nil {
		all = append(all, request.Attribute{Key: "thread.id", Value: int64(s.Thread)})
	}
	if s.ThreadName != "" && s.Attribute("thread.name") == nil {
		all = append(all, request.Attribute{Key: "thread.name", Value: s.ThreadName})
	}
	return all
}

func (e *Encoder) resource(p *request.Place) (all []request.Attribute) {
	values := map[string]any{}
	for _, a := range p.Resource {
		values[a.Key] = a.Value
	}
	values[serviceName] = cmp.Or(p.Service, "unknown_service")
	if p.Host != "" {
		values["host.name"] = p.Host
	}
	for key, value := range e.Resource {
		values[key] = value
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		all = append(all, request.Attribute{Key: key, Value: values[key]})
	}
	return all
}

func keyValues(attributes []request.Attribute) (all []*common.KeyValue) {
	for _, a := range attributes {
		v := &common.AnyValue{}
		switch value := a.Value.(type) {
		case int64:
			v.Value = &common.AnyValue_IntValue{IntValue: value}
		case float64:
			v.Value = &common.AnyValue_DoubleValue{DoubleValue: value}
		case bool:
			v.Value = &common.AnyValue_BoolValue{BoolValue: value}
		default:
			v.Value = &common.AnyValue_StringValue{StringValue: safetext.Valid(fmt.Sprint(value))}
		}
		all = append(all, &common.KeyValue{Key: safetext.Valid(a.Key), Value: v})
	}
	return all
}

// group sorts a batch under its resources. The result has the wire form of an export request.
func group(batch []Span) *trace.TracesData {
	data, scopes := &trace.TracesData{}, map[string]*trace.ScopeSpans{}
	for _, s := range batch {
		if scopes[s.place] == nil {
			scopes[s.place] = &trace.ScopeSpans{Scope: &common.InstrumentationScope{Name: "chtrace"}}
			data.ResourceSpans = append(data.ResourceSpans, &trace.ResourceSpans{Resource: s.where, ScopeSpans: []*trace.ScopeSpans{scopes[s.place]}})
		}
		scopes[s.place].Spans = append(scopes[s.place].Spans, s.wire)
	}
	return data
}
