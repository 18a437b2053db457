package tritonsummary

import (
	"io"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/request"
)

// phase returns a span that lasts some microseconds.
func phase(name string, microseconds int64, children ...*request.Span) *request.Span {
	return &request.Span{Name: name, End: 1000 * microseconds, Children: children}
}

// model returns the span of a call that lasts 100 microseconds.
func model(id int64, name, protocol string, children ...*request.Span) *request.Span {
	s := phase("request", 100, children...)
	s.Attributes = []request.Attribute{
		{Key: request.TritonID, Value: id},
		{Key: request.TritonModel, Value: name},
		{Key: request.TritonVersion, Value: "1"},
		{Key: request.TritonProtocol, Value: protocol},
	}
	s.Marks = []request.Mark{{Name: "START", Time: 0}, {Name: "END", Time: 1500}}
	return s
}

func TestSummaries(t *testing.T) {
	t.Parallel()
	const http = request.ProtocolHTTP
	handler := func(children ...*request.Span) *request.Span { return phase("handler", 50, children...) }
	for _, c := range []struct {
		name        string
		eachRequest bool
		roots       []*request.Span
		want        []string // parts of the output, in order
		notice      string   // a part of the only notice
	}{
		{
			name: "overheads are what the phases leave",
			roots: []*request.Span{
				model(1, "m", http, phase("receive", 10), handler(phase("queue", 5), phase("compute", 30)), phase("send", 20)),
			},
			want: []string{"m (1): trace count = 1", "request (avg): 100.0us", "Overhead (avg): 20.0us", "Overhead (avg): 15.0us"},
		},
		{
			name:   "a mean is over the calls that have the phase",
			roots:  []*request.Span{model(1, "m", http, handler(phase("queue", 8))), model(2, "m", http, handler())},
			want:   []string{"trace count = 2", "Queue (avg): 8.0us"},
			notice: "each mean of m (1)",
		},
		{
			name:   "responses are added up",
			roots:  []*request.Span{model(1, "m", http, handler(), phase("send", 1), phase("send", 2))},
			want:   []string{"Send (avg): 3.0us"},
			notice: "1 request with several responses",
		},
		{
			name:   "a call without a handler is left out",
			roots:  []*request.Span{model(1, "m", http, handler()), model(2, "m", http)},
			want:   []string{"trace count = 1"},
			notice: "leaves out 1 request",
		},
		{
			name:   "calls without a protocol come last",
			roots:  []*request.Span{model(1, "direct", request.ProtocolNone, handler()), model(2, "m", http, handler())},
			want:   []string{"Summary for m", "Summary for direct"},
			notice: "without HTTP or gRPC",
		},
		{
			name: "an ensemble's children are in order of id", eachRequest: true,
			roots: []*request.Span{model(1, "all", http, handler(model(3, "b", http, handler()), model(2, "a", http, handler())))},
			want:  []string{"id: 1\n\tSTART\n\t\t1.5us\n\tEND", "id: 2", "id: 3", "Data Flow:", "\t\tName:   a", "\t\tName:   b"},
		},
	} {
		s := New(c.eachRequest)
		for _, root := range c.roots {
			s.Add(&request.Request{Origin: request.Triton, File: "trace.json", Roots: []*request.Span{root}})
		}
		var out strings.Builder
		if err := s.Write(&out); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		rest := out.String()
		for _, part := range c.want {
			_, after, found := strings.Cut(rest, part)
			if !found {
				t.Errorf("%s: %q is missing or too early in:\n%s", c.name, part, &out)
				break
			}
			rest = after
		}
		notices := s.Notices()
		if c.notice == "" && len(notices) == 0 {
			continue
		}
		if c.notice == "" || len(notices) != 1 || !strings.Contains(notices[0].Message, c.notice) {
			t.Errorf("%s: got the notices %v, want %q", c.name, notices, c.notice)
		}
	}
}

func TestOtherRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := New(false)
	s.Add(&request.Request{Origin: request.OTLP})
	if err := s.Write(io.Discard); err == nil {
		t.Error("an OTLP request was summarized")
	}
}
