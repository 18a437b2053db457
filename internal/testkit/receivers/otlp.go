package receivers

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"testing"

	tracev1 "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// OTLPOptions let a test step in while a request is served. Post counts the requests from 1.
type OTLPOptions struct {
	// Before may answer in the receiver's place, and the batch is then not stored.
	Before func(w http.ResponseWriter, r *http.Request, post int) (answered bool)
	// After runs when a batch is stored and not yet acknowledged.
	After func(post int)
}

// An OTLP receives traces as protobuf over HTTP, and counts how often each span arrives.
type OTLP struct {
	URL string

	mu      sync.Mutex
	posts   int
	spans   map[SpanKey]int
	queries map[string]int
}

// A SpanKey identifies a span by its ids, in hex.
type SpanKey struct{ TraceID, SpanID string }

// StartOTLP starts a receiver. A request that is not valid OTLP fails the test.
func StartOTLP(t testing.TB, options OTLPOptions) *OTLP {
	o := &OTLP{spans: map[SpanKey]int{}, queries: map[string]int{}}
	o.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		post := o.countPost()
		if options.Before != nil && options.Before(w, r, post) {
			return
		}
		batch, err := decodeOTLP(r)
		if err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("a bad request to %s: %v", r.URL, err)
			return
		}
		o.store(batch)
		if options.After != nil {
			options.After(post)
		}
	})
	return o
}

func decodeOTLP(r *http.Request) (*tracev1.ExportTraceServiceRequest, error) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = unzipped
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	batch := &tracev1.ExportTraceServiceRequest{}
	return batch, proto.Unmarshal(data, batch)
}

func (o *OTLP) countPost() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.posts++
	return o.posts
}

func (o *OTLP) store(batch *tracev1.ExportTraceServiceRequest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, resource := range batch.ResourceSpans {
		for _, span := range resource.ScopeSpans[0].Spans {
			o.spans[SpanKey{fmt.Sprintf("%x", span.TraceId), fmt.Sprintf("%x", span.SpanId)}]++
			for _, attribute := range span.Attributes {
				if attribute.Key == "clickhouse.query_id" && span.Name == "query" {
					o.queries[attribute.Value.GetStringValue()]++
				}
			}
		}
	}
}

// Posts returns the number of requests that have arrived.
func (o *OTLP) Posts() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.posts
}

// Spans returns how often each span was stored.
func (o *OTLP) Spans() map[SpanKey]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.spans)
}

// Queries returns how often the span of each query was stored, by query id.
func (o *OTLP) Queries() map[string]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.queries)
}

// Repeats counts the spans that arrived when they were already stored.
func (o *OTLP) Repeats() int {
	repeats := 0
	for _, times := range o.Spans() {
		repeats += times - 1
	}
	return repeats
}
