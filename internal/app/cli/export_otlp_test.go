package cli

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	tracev1 "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// An otlpInbox is a receiver that counts how often each span arrives.
type otlpInbox struct {
	url string

	mu      sync.Mutex
	spans   map[string]int // by trace and span id
	queries map[string]int // by query id
	posts   int
	// before may answer in the receiver's place, and after runs once a batch is stored.
	before func(http.ResponseWriter, *http.Request) bool
	after  func()
}

func newOTLPInbox(t *testing.T) *otlpInbox {
	in := &otlpInbox{spans: map[string]int{}, queries: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.posts++; in.before != nil && in.before(w, r) {
			return
		}
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body)
		}
		data, _ := io.ReadAll(body)
		var batch tracev1.ExportTraceServiceRequest
		if err := proto.Unmarshal(data, &batch); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("a bad request to %s: %v", r.URL, err)
		}
		for _, resource := range batch.ResourceSpans {
			for _, s := range resource.ScopeSpans[0].Spans {
				in.spans[fmt.Sprintf("%x-%x", s.TraceId, s.SpanId)]++
				for _, a := range s.Attributes {
					if a.Key == "clickhouse.query_id" && s.Name == "query" {
						in.queries[a.Value.GetStringValue()]++
					}
				}
			}
		}
		if in.after != nil {
			in.after()
		}
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

// otlpTracesFile has six one-span traces with leading zero bytes. The last has a caller.
func otlpTracesFile(t *testing.T) string {
	var spans []string
	for i := 1; i <= 6; i++ {
		spans = append(spans, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":"s","startTimeUnixNano":%d,"endTimeUnixNano":9}`, i, i, i))
	}
	spans[5] = `{"parentSpanId":"00000000000000ff",` + spans[5][1:]
	path := filepath.Join(t.TempDir(), "in.json")
	if err := os.WriteFile(path, []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[`+strings.Join(spans, ",")+`]}]}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExportOTLPRateAndCount(t *testing.T) {
	for flags, want := range map[string]string{"": "123456", "--rate 2": "246", "--rate 0": "6", "--count 2": "126", "--rate 2 --count 1": "26", "--budget 10%": "6"} {
		out := mustRun(t, append([]string{"export", "otlp", "-i", otlpTracesFile(t), "-o", "-"}, strings.Fields(flags)...)...).stdout
		got := ""
		for i := 1; i <= 6; i++ {
			if strings.Contains(out, fmt.Sprintf(`"spanId":"%016x"`, i)) && strings.Contains(out, fmt.Sprintf(`"traceId":"%032x"`, i)) {
				got += fmt.Sprint(i)
			}
		}
		if got != want {
			t.Errorf("%q sent %s, want %s", flags, got, want)
		}
	}
}

func TestExportOTLPTakesVariables(t *testing.T) {
	in := newOTLPInbox(t)
	in.before = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "Bearer a,b" || r.Header.Get("Content-Encoding") != "gzip" {
			t.Errorf("got headers %v", r.Header)
		}
		return false
	}
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	if got := runChtrace(t, "export", "otlp", "-i", otlpTracesFile(t)); got.status != wrongUsage {
		t.Errorf("without an endpoint: %+v", got)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", in.url)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20a%2Cb")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "2")
	mustRun(t, "export", "otlp", "-i", otlpTracesFile(t))
	if in.posts != 3 || len(in.spans) != 6 {
		t.Errorf("got %d spans in %d batches", len(in.spans), in.posts)
	}
}

func TestExportOTLPAnswers(t *testing.T) {
	partial, _ := proto.Marshal(&tracev1.ExportTraceServiceResponse{PartialSuccess: &tracev1.ExportTracePartialSuccess{RejectedSpans: 2, ErrorMessage: "too old"}})
	for _, c := range []struct {
		code, status, posts int
		body, says          string
	}{
		{429, 0, 2, "", "Sent 6 spans"}, {502, 0, 2, "", "Trying again"}, {504, 0, 2, "", "Sent 6 spans"},
		{401, 1, 1, "bad token hunter22", "bad token ***"}, {307, 1, 1, "", "Redirects are not followed"},
		{200, 0, 1, `{"partialSuccess":{"rejectedSpans":"2"}}`, "Sent 4 spans"},
		{200, 0, 1, string(partial), `rejected 2 of a batch of 6 spans (2 so far): "too old"`}, {200, 1, 1, "<html>Log in</html>", "not answer as an OTLP receiver"},
	} {
		in := newOTLPInbox(t)
		in.before = func(w http.ResponseWriter, _ *http.Request) bool {
			if in.posts == 1 {
				w.Header().Set("Location", in.url+"/elsewhere")
				w.WriteHeader(c.code)
				_, _ = io.WriteString(w, c.body)
			}
			return in.posts == 1
		}
		got := runChtrace(t, "export", "otlp", "-i", otlpTracesFile(t), "--endpoint", in.url+"?key=hunter33", "--header", "Authorization=Bearer hunter22")
		if got.status != c.status || in.posts != c.posts || !strings.Contains(got.stderr, c.says) || strings.Contains(got.stderr, "hunter") {
			t.Errorf("%d: after %d posts, %+v", c.code, in.posts, got)
		}
	}
}

func TestExportOTLPAnchorsTriton(t *testing.T) {
	got := mustRun(t, "export", "otlp", "-i", summaryTritonFile(t), "-o", "-", "--anchor", "2023-11-14T22:13:20Z", "--resource", "service.name=mine")
	for _, want := range []string{`"endTimeUnixNano":"1700000000000000000"`, `"startTimeUnixNano":"1699999999996874453"`, `"mine"`, "otlp-anchored"} {
		if !strings.Contains(got.stdout+got.stderr, want) {
			t.Errorf("no %s in %+v", want, got)
		}
	}
}

func TestExportOTLPHidesLiteralsAndReadsBack(t *testing.T) {
	first, _ := twoNodes(t)
	first.QueryWith(t, "SELECT 'private words' FROM cluster(default, numbers(1))", url.Values{"query_id": {"otlp-text"}})
	args := []string{"export", "otlp", "otlp-text", "--dsn", first.DSN(), "-o"}
	if out := mustRun(t, append(args, "-", "--include-query-text")...).stdout; !strings.Contains(out, "private words") {
		t.Errorf("no query text in %s", out)
	}
	path := filepath.Join(t.TempDir(), "spans.json")
	mustRun(t, append(args, path)...)
	if out, _ := os.ReadFile(path); strings.Contains(string(out), `"SELECT 'private words'`) {
		t.Errorf("a literal in %s", out)
	} else if strings.Contains(string(out), "private words") {
		t.Errorf("a literal in a child's text: %s", out)
	}
	if out := mustRun(t, "summary", "-i", path).stdout; !strings.Contains(out, "SELECT ? FROM") {
		t.Errorf("read back as %s", out)
	}
}
