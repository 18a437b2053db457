package otlp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// Keys of attributes, from OpenTelemetry's semantic conventions.
const (
	serviceName = "service.name"
	hostName    = "host.name"
	threadID    = "thread.id"
	threadName  = "thread.name"
	// newQueryText is what later conventions call [request.QueryText]. Only OTLP inputs have it.
	newQueryText = "db.query.text"
)

// A Span is a span in OTLP's form, ready to be sent.
type Span struct {
	message  *tracepb.Span
	size     int // of the message, in bytes
	resource *resourcepb.Resource
	// resourceKey is equal for spans whose resources are.
	resourceKey string
	// due is set by a follower, and is that of the [dueSpan].
	due int64
}

// An Encoder turns the spans of requests into OTLP's. It escapes invalid UTF-8,
// since protobuf refuses a whole batch over one bad byte.
type Encoder struct {
	// Resource adds attributes to every resource, or overrides them.
	Resource map[string]string
	// QueryText keeps the literals of queries.
	QueryText bool
}

// encode converts a span, and adds clockOffset nanoseconds to its times.
func (e *Encoder) encode(traceID [16]byte, s *request.Span, clockOffset int64) Span {
	unixNano := func(t int64) uint64 { return uint64(max(t+clockOffset, 0)) }
	message := &tracepb.Span{
		TraceId:           traceID[:],
		SpanId:            spanIDBytes(s.ID),
		Name:              safetext.Valid(s.Name),
		Kind:              tracepb.Span_SpanKind(s.Kind),
		StartTimeUnixNano: unixNano(s.Start),
		EndTimeUnixNano:   unixNano(s.End),
		Attributes:        keyValues(e.spanAttributes(s)),
	}
	if s.Parent != 0 {
		message.ParentSpanId = spanIDBytes(s.Parent)
	}
	if s.Failed {
		message.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: safetext.Valid(s.Message)}
	}
	for _, mark := range s.Marks {
		message.Events = append(message.Events, &tracepb.Span_Event{
			Name:         safetext.Valid(mark.Name),
			TimeUnixNano: unixNano(mark.Time),
			Attributes:   keyValues(mark.Attributes),
		})
	}
	resource := e.resourceAttributes(s.Place)
	return Span{
		message:     message,
		size:        proto.Size(message),
		resource:    &resourcepb.Resource{Attributes: keyValues(resource)},
		resourceKey: fmt.Sprintf("%#v", resource),
	}
}

func spanIDBytes(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

// spanAttributes returns a span's attributes and its thread. Unless QueryText is set,
// a query's text is replaced by its normalized text, or left out if the span has none.
func (e *Encoder) spanAttributes(s *request.Span) []request.Attribute {
	var all []request.Attribute
	for _, a := range s.Attributes {
		isQueryText := a.Key == request.QueryText || a.Key == newQueryText
		if isQueryText && !e.QueryText {
			a.Value = s.Attribute(request.QueryShape)
			if a.Value == nil {
				continue
			}
		}
		all = append(all, a)
	}
	if s.Thread != 0 && s.Attribute(threadID) == nil {
		all = append(all, request.Attribute{Key: threadID, Value: int64(s.Thread)})
	}
	if s.ThreadName != "" && s.Attribute(threadName) == nil {
		all = append(all, request.Attribute{Key: threadName, Value: s.ThreadName})
	}
	return all
}

// resourceAttributes describes the process that a span ran in, in order of key.
func (e *Encoder) resourceAttributes(p *request.Place) []request.Attribute {
	values := map[string]any{}
	for _, a := range p.Resource {
		values[a.Key] = a.Value
	}
	values[serviceName] = cmp.Or(p.Service, "unknown_service")
	if p.Host != "" {
		values[hostName] = p.Host
	}
	for key, value := range e.Resource {
		values[key] = value
	}
	var all []request.Attribute
	for _, key := range slices.Sorted(maps.Keys(values)) {
		all = append(all, request.Attribute{Key: key, Value: values[key]})
	}
	return all
}

func keyValues(attributes []request.Attribute) []*commonpb.KeyValue {
	var all []*commonpb.KeyValue
	for _, a := range attributes {
		v := &commonpb.AnyValue{}
		switch value := a.Value.(type) {
		case int64:
			v.Value = &commonpb.AnyValue_IntValue{IntValue: value}
		case float64:
			v.Value = &commonpb.AnyValue_DoubleValue{DoubleValue: value}
		case bool:
			v.Value = &commonpb.AnyValue_BoolValue{BoolValue: value}
		default:
			v.Value = &commonpb.AnyValue_StringValue{StringValue: safetext.Valid(fmt.Sprint(value))}
		}
		all = append(all, &commonpb.KeyValue{Key: safetext.Valid(a.Key), Value: v})
	}
	return all
}

// groupByResource puts the spans of a batch under their resources, in order of
// first appearance. Each resource has exactly one scope.
func groupByResource(batch []Span) []*tracepb.ResourceSpans {
	var groups []*tracepb.ResourceSpans
	scopes := map[string]*tracepb.ScopeSpans{}
	for _, s := range batch {
		scope := scopes[s.resourceKey]
		if scope == nil {
			scope = &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: "chtrace"}}
			scopes[s.resourceKey] = scope
			groups = append(groups, &tracepb.ResourceSpans{
				Resource:   s.resource,
				ScopeSpans: []*tracepb.ScopeSpans{scope},
			})
		}
		scope.Spans = append(scope.Spans, s.message)
	}
	return groups
}
