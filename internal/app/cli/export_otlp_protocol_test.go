package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
)

// exportWithVariables sends a file with variables that are given as SUFFIX=value, for OTEL_EXPORTER_OTLP_SUFFIX.
func exportWithVariables(t *testing.T, input, endpoint, variables string) outcome {
	sh := newShell(t)
	for _, variable := range strings.Fields(variables) {
		suffix, value, _ := strings.Cut(variable, "=")
		sh.setenv("OTEL_EXPORTER_OTLP_"+suffix, value)
	}
	return sh.run("export", "otlp", "-i", input, "--endpoint", endpoint)
}

func TestExportOTLPSendsTheProtocolThatIsAskedFor(t *testing.T) {
	t.Parallel()
	for variables, wantJSON := range map[string]bool{
		"PROTOCOL=http/json":                               true,
		"PROTOCOL=grpc TRACES_PROTOCOL=HTTP/JSON":          true,
		"PROTOCOL=http/json TRACES_PROTOCOL=http/protobuf": false,
		"PROTOCOL=grpc":                                    false,
	} {
		var posts atomic.Int32
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			posts.Add(1)
			body, _ := io.ReadAll(r.Body)
			isJSON := json.Valid(body) && strings.Contains(string(body), `"parentSpanId":"00000000000000ff"`)
			if kind := r.Header.Get("Content-Type"); isJSON != wantJSON || (kind == "application/json") != wantJSON {
				t.Errorf("%s sent %s: %.200q", variables, kind, body)
			}
		}))
		if got := exportWithVariables(t, otlpTracesFile(t), receiver.URL, variables); got.status != 0 || posts.Load() != 1 {
			t.Errorf("%s: %d requests, and %+v", variables, posts.Load(), got)
		}
		receiver.Close()
	}
}

func TestExportOTLPVariablesAndJSONAnswers(t *testing.T) {
	t.Parallel()
	const asJSON = "PROTOCOL=http/json"
	for _, c := range []struct {
		variables     string
		code          int
		answer        string
		status, posts int
		says          string
	}{
		{asJSON, 200, `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}`, 0, 1, `rejected 2 of a batch of 6 spans (2 so far): "too old"`},
		{asJSON, 200, `{"partialSuccess":{}}`, 0, 1, "Sent 6"},
		{asJSON, 400, `{"code":3,"message":"bad span"}`, failed, 1, `Bad Request: "bad span"`},
		{"PROTOCOL=json", 200, "", wrongUsage, 0, `OTEL_EXPORTER_OTLP_PROTOCOL is "json"`},
		{"TIMEOUT=0", 200, "", 0, 1, "Sent 6"},
		{"TIMEOUT=1 TRACES_TIMEOUT=2147483647", 200, "", 0, 1, "Sent 6"},
		{"TIMEOUT=-1", 200, "", wrongUsage, 0, "0 for no limit"},
	} {
		receiver := receivers.StartStub(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.code)
			io.WriteString(w, c.answer)
		})
		got := exportWithVariables(t, otlpTracesFile(t), receiver.URL, c.variables)
		if got.status != c.status || receiver.Posts() != c.posts || !strings.Contains(got.stderr, c.says) {
			t.Errorf("%+v: %d requests, and %+v", c, receiver.Posts(), got)
		}
	}
}

func TestExportOTLPKeepsJSONUnderTheSizeLimit(t *testing.T) {
	t.Parallel()
	// Each name takes 1 MiB as protobuf, and twice that as JSON.
	name := strings.Repeat(`\"`, 1<<20)
	var spans []string
	for i := 1; i <= 2; i++ {
		spans = append(spans, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":"%s","startTimeUnixNano":1,"endTimeUnixNano":9}`, i, i, name))
	}
	input := savedAs(t, "in.json", `{"resourceSpans":[{"scopeSpans":[{"spans":[`+strings.Join(spans, ",")+`]}]}]}`)
	receiver := receivers.StartStub(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 3<<20 {
			t.Errorf("a request of %d bytes", r.ContentLength)
		}
	})
	if got := exportWithVariables(t, input, receiver.URL, "PROTOCOL=http/json"); got.status != 0 || receiver.Posts() != 2 {
		t.Errorf("%d requests, and %+v", receiver.Posts(), got)
	}
}
