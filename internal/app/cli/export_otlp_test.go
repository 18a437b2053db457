package cli

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tracev1 "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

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
	t.Parallel()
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
	t.Parallel()
	in := receivers.StartOTLP(t, receivers.OTLPOptions{Before: func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		if r.Header.Get("Authorization") != "Bearer a,b" || r.Header.Get("Content-Encoding") != "gzip" {
			t.Errorf("got headers %v", r.Header)
		}
		return false
	}})
	sh := newShell(t)
	sh.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	sh.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	if got := sh.run("export", "otlp", "-i", otlpTracesFile(t)); got.status != wrongUsage {
		t.Errorf("without an endpoint: %+v", got)
	}
	sh.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", in.URL)
	sh.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20a%2Cb")
	sh.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	sh.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "2")
	sh.mustRun("export", "otlp", "-i", otlpTracesFile(t))
	if in.Posts() != 3 || len(in.Spans()) != 6 {
		t.Errorf("got %d spans in %d batches", len(in.Spans()), in.Posts())
	}
}

func TestExportOTLPOverMutualTLS(t *testing.T) {
	t.Parallel()
	in := receivers.StartOTLP(t, receivers.OTLPOptions{})
	port := netip.MustParseAddrPort(strings.TrimPrefix(in.URL, "http://")).Port()
	address, ca, cert, key := testcluster.MutualTLSProxy(t, int(port))
	args := []string{"export", "otlp", "-i", otlpTracesFile(t), "--endpoint", "https://" + address + "/v1/traces"}
	sh := newShell(t)
	if got := sh.run(args...); got.status != failed || !strings.Contains(got.stderr, "certificate") {
		t.Errorf("with an unknown authority: %+v", got)
	}
	sh.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", ca)
	sh.setenv("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", cert)
	sh.setenv("OTEL_EXPORTER_OTLP_CLIENT_KEY", key)
	sh.mustRun(args...)
	if len(in.Spans()) != 6 {
		t.Errorf("got %d spans", len(in.Spans()))
	}
}

func TestExportOTLPAnswers(t *testing.T) {
	t.Parallel()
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
		in := receivers.StartOTLP(t, receivers.OTLPOptions{Before: func(w http.ResponseWriter, r *http.Request, post int) bool {
			if post > 1 {
				return false
			}
			w.Header().Set("Location", "http://"+r.Host+"/elsewhere")
			w.WriteHeader(c.code)
			io.WriteString(w, c.body)
			return true
		}})
		got := runChtrace(t, "export", "otlp", "-i", otlpTracesFile(t), "--endpoint", in.URL+"?key=hunter33", "--header", "Authorization=Bearer hunter22")
		if got.status != c.status || in.Posts() != c.posts || !strings.Contains(got.stderr, c.says) || strings.Contains(got.stderr, "hunter") {
			t.Errorf("%d: after %d posts, %+v", c.code, in.Posts(), got)
		}
	}
}

func TestExportOTLPAnchorsTriton(t *testing.T) {
	t.Parallel()
	got := mustRun(t, "export", "otlp", "-i", summaryTritonFile(t), "-o", "-", "--anchor", "2023-11-14T22:13:20Z", "--resource", "service.name=mine")
	for _, want := range []string{`"endTimeUnixNano":"1700000000000000000"`, `"startTimeUnixNano":"1699999999996874453"`, `"mine"`, "otlp-anchored"} {
		if !strings.Contains(got.stdout+got.stderr, want) {
			t.Errorf("no %s in %+v", want, got)
		}
	}
}

func TestExportOTLPHidesLiteralsAndReadsBack(t *testing.T) {
	t.Parallel()
	first, _ := sharedNodes(t)
	id := rand.Text()
	first.QueryWith(t, "SELECT 'private words' FROM cluster(default, numbers(1))", url.Values{"query_id": {id}})
	args := []string{"export", "otlp", id, "--dsn", first.DSN(), "-o"}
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
