// Package request is the one model of a traced request: a tree of spans.
// Timelines, summaries, export and sampling are all written against it,
// whether it came from ClickHouse's logs, a Triton trace file or OTLP JSON.
package request

import (
	"context"

	"github.com/chtrace/chtrace/chtrace"
)

// A Source is a place that requests come from.
type Source interface {
	// Read calls visit for each selected request, which it may keep, and stops
	// at its first error. The same input gives the same order. The trace holds
	// the notices, and whatever the events refer to.
	Read(ctx context.Context, sel chtrace.Selection, o Options, visit func(*Request) error) (*chtrace.Trace, error)
}

// Options say what a read needs besides the spans of the logs.
type Options struct {
	// Calls adds paired XRay calls to the trees.
	Calls bool
	// OnEvent, if set, gets the trace_log rows of the selection's Types, at its
	// Detail. Without it or Calls, trace_log is neither read nor needed.
	OnEvent func(*chtrace.Event) error
	// EmptyOK makes a search that finds no query an empty result and not an error.
	EmptyOK bool
}

// An Origin is the kind of system that traced a request.
type Origin uint8

// The origins.
const (
	ClickHouse Origin = iota
	Triton
	OTLP
)

// A Request is what one client asked for, with all the work that it caused.
type Request struct {
	Origin Origin
	// ID is what a user selects it by: the initial query's id, Triton's id, or the trace id in hex.
	ID string
	// File is the input that it came from, where ids are unique only within one.
	File string
	// TraceID is the system's own, or else derived from what identifies the request. It is never zero.
	TraceID [16]byte
	// Propagated is set when the request brought its caller's trace context.
	Propagated bool

	// Group is equal for requests of one kind: the normalized query hash; the
	// model, version and protocol; or the root's service and name.
	Group string
	// Title describes the group to a person, such as a query without its literals.
	Title string

	// Roots are in order of start. There are several only when a parent span is missing.
	Roots []*Span
}

// A Role says what a span stands for, whatever its name.
type Role uint8

// The roles.
const (
	Step      Role = iota // anything else
	Query                 // a ClickHouse query, initial or child
	Processor             // a processor of a query's pipeline
	Call                  // an XRay call
)

// A Kind is OpenTelemetry's span kind, with OTLP's numbers.
type Kind uint8

// The kinds.
const (
	Internal Kind = iota + 1
	Server
	Client
	Producer
	Consumer
)

// A Span is a stretch of work.
type Span struct {
	// ID is unique in its request and never zero. Parent is kept on a root too, where it is the caller's.
	ID, Parent uint64
	Name       string
	Role       Role
	Kind       Kind
	*Place

	// Start and End are nanoseconds since the Unix epoch or, for Triton, on the server's monotonic clock.
	Start, End int64
	Failed     bool
	// Skewed marks a span that seems to start before its parent.
	Skewed bool
	// Message says why the span failed.
	Message    string
	Attributes []Attribute
	Marks      []Mark

	Children []*Span // in order of start
}

// A Place is where spans ran. Spans may share one.
type Place struct {
	Service    string
	Host       string // for ClickHouse, the replica's name
	Thread     uint64 // 0 when unknown
	ThreadName string
	// Resource holds further attributes of the process.
	Resource []Attribute
}

// An Attribute has a string, int64, float64 or bool value.
type Attribute struct {
	Key   string
	Value any
}

// The attributes that scripts may rely on, on a span whose Role is Query.
const (
	QueryID = "clickhouse.query_id"
	// QueryText has the literals, and QueryShape does not.
	QueryText  = "db.statement"
	QueryShape = "clickhouse.normalized_query"
)

// A Mark is a named moment within a span.
type Mark struct {
	Name       string
	Time       int64
	Attributes []Attribute
}

// Attribute returns the value of a key, or nil.
func (s *Span) Attribute(key string) any {
	for _, a := range s.Attributes {
		if a.Key == key {
			return a.Value
		}
	}
	return nil
}
