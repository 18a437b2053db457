//go:build collector

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A collector is a running OpenTelemetry Collector that writes what it keeps to a file.
type collector struct {
	endpoint, file string
	cmd            *exec.Cmd
	log            bytes.Buffer
}

// The long wait leaves every decision to the shutdown, when each trace is whole.
const collectorConfig = `receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
processors: {tail_sampling: {decision_wait: 10m}}
exporters: {file: {path: %q}}
service:
  pipelines: {traces: {receivers: [otlp], processors: [%s], exporters: [file]}}
`

func collectorInput(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// startCollector samples by the policies in a file, or keeps everything if that is empty.
func startCollector(t *testing.T, policies string) *collector {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	free.Close()
	c := &collector{endpoint: "http://" + address + "/v1/traces", file: filepath.Join(t.TempDir(), "kept.json")}
	var processor string
	var args []string
	if policies != "" {
		processor, args = "tail_sampling", []string{"--config", policies}
	}
	args = append([]string{"--config", collectorInput(t, "base.yaml", fmt.Sprintf(collectorConfig, address, c.file, processor))}, args...)
	binary := filepath.Join(packageDir, "../../../bin/collector")
	if output, err := exec.Command(binary, append([]string{"validate"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("collector validate, which make test-collector builds: %v\n%s", err, output)
	}
	c.cmd = exec.CommandContext(t.Context(), binary, args...)
	c.cmd.Stderr = &c.log
	if err := c.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if c.cmd.Wait(); t.Failed() {
			t.Logf("the Collector said:\n%s", &c.log)
		}
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return c
		}
	}
	t.Fatal("the Collector did not start")
	return nil
}

type collectedSpan struct {
	TraceID, SpanID, ParentSpanID, Name string
	Attributes                          []struct {
		Key   string
		Value struct{ StringValue string }
	}
}

// stop shuts the Collector down, and returns the spans that it wrote.
func (c *collector) stop(t *testing.T) (spans []collectedSpan) {
	t.Helper()
	c.cmd.Process.Signal(syscall.SIGTERM)
	if err := c.cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(c.file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var batch struct {
			ResourceSpans []struct {
				ScopeSpans []struct{ Spans []collectedSpan }
			}
		}
		if err := json.Unmarshal(line, &batch); err != nil {
			t.Fatal(err)
		}
		for _, resource := range batch.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				spans = append(spans, scope.Spans...)
			}
		}
	}
	return spans
}

func TestCollectorReceivesEverySpan(t *testing.T) {
	first, second := borrowNodes(t)
	const spread = "SELECT sum(number) AS collected FROM cluster(default, numbers(10))"
	// The caller's trace id and span id start with zero bytes.
	queryInCallersTrace(t, first, spread, url.Values{"query_id": {"collected-traced"}, "opentelemetry_trace_processors": {"1"}})
	first.QueryWith(t, spread, url.Values{"query_id": {"collected-untraced"}})
	first.Exec(t, "SYSTEM FLUSH LOGS")
	second.Exec(t, "SYSTEM FLUSH LOGS")
	// The server logs a shard's handler beside the initiator's, under the caller. chtrace puts it under the initial query.
	initial := first.Query(t, "SELECT toString(span_id) FROM system.opentelemetry_span_log WHERE attribute['clickhouse.query_id'] = 'collected-traced' FORMAT RawBLOB")
	logged := first.Query(t, `SELECT lower(leftPad(hex(span_id), 16, '0')),
		lower(leftPad(hex(if(operation_name = 'TCPHandler', toUInt64(`+initial+`), parent_span_id)), 16, '0'))
		FROM cluster(default, system.opentelemetry_span_log) WHERE replaceAll(toString(trace_id), '-', '') = '`+callersTrace+`' FORMAT CSV`)
	queries := first.Query(t, `SELECT DISTINCT query_id FROM cluster(default, system.query_log) WHERE initial_query_id = 'collected-untraced' FORMAT CSV`)

	c := startCollector(t, "")
	mustRun(t, "export", "otlp", "collected-traced", "collected-untraced", "--dsn", first.DSN(), "--endpoint", c.endpoint)
	var traced, untraced []string
	traces, ids := map[string]bool{}, map[string]bool{}
	spans := c.stop(t)
	for _, s := range spans {
		ids[s.SpanID] = true
	}
	roots := map[string]int{}
	for _, s := range spans {
		if traces[s.TraceID] = true; !ids[s.ParentSpanID] {
			roots[s.ParentSpanID]++
		}
		if s.TraceID == callersTrace {
			traced = append(traced, fmt.Sprintf("%q,%q", s.SpanID, s.ParentSpanID))
			continue
		}
		for _, a := range s.Attributes {
			if a.Key == "clickhouse.query_id" && s.Name == "query" {
				untraced = append(untraced, fmt.Sprintf("%q", a.Value.StringValue))
			}
		}
	}
	for name, c := range map[string]struct{ got, want []string }{"traced spans": {traced, strings.Fields(logged)}, "untraced queries": {untraced, strings.Fields(queries)}} {
		slices.Sort(c.got)
		slices.Sort(c.want)
		if len(c.want) < 2 || !slices.Equal(c.got, c.want) {
			t.Errorf("%s: the Collector has %d, the server %d:\n%s\n%s", name, len(c.got), len(c.want), c.got, c.want)
		}
		t.Logf("%d %s", len(c.got), name)
	}
	if want := map[string]int{"": 1, fmt.Sprintf("%016x", callersSpan): 1}; len(traces) != 2 || !maps.Equal(roots, want) {
		t.Errorf("%d traces with roots under %v, want 2 with %v", len(traces), roots, want)
	}

	var summary struct{ Requests, Failed int }
	if err := json.Unmarshal([]byte(mustRun(t, "summary", "-i", c.file, "--format", "json").stdout), &summary); err != nil || summary.Requests != 2 || summary.Failed != 0 {
		t.Errorf("the Collector's file reads back as %+v, %v", summary, err)
	}
}

func TestCollectorReadsJSONAsItReadsProtobuf(t *testing.T) {
	node := borrowNode(t)
	queryInCallersTrace(t, node, "SELECT 1", url.Values{"query_id": {"as-json"}, "opentelemetry_trace_processors": {"1"}})
	// A bundle gives both exports the same spans.
	saved := filepath.Join(t.TempDir(), "saved.chtrace")
	mustRun(t, "dump", "as-json", "--dsn", node.DSN(), "-o", saved)

	var written []string
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		c := startCollector(t, "")
		got := exportWithVariables(t, saved, c.endpoint, "COMPRESSION=gzip PROTOCOL="+protocol)
		if spans := c.stop(t); got.status != 0 || len(spans) < 2 {
			t.Fatalf("%s: the Collector has %d spans after %+v", protocol, len(spans), got)
		}
		data, err := os.ReadFile(c.file)
		if err != nil {
			t.Fatal(err)
		}
		written = append(written, string(data))
	}
	if written[0] != written[1] {
		t.Errorf("from protobuf the Collector wrote:\n%s\nand from JSON:\n%s", written[0], written[1])
	}
}

// expectPrediction lets sample learn rules from some traces, and then sends them all through those rules.
func expectPrediction(t *testing.T, total int, source []string, sampleArgs ...string) {
	t.Helper()
	policies := filepath.Join(t.TempDir(), "policies.yaml")
	var report struct {
		Radar struct {
			Predicted []string `json:"predicted_trace_ids"`
		}
	}
	printed := mustRun(t, slices.Concat([]string{"sample", "--collector-config", policies, "--format", "json"}, source, sampleArgs)...).stdout
	if err := json.Unmarshal([]byte(printed), &report); err != nil {
		t.Fatal(err)
	}
	c := startCollector(t, policies)
	mustRun(t, slices.Concat([]string{"export", "otlp", "--endpoint", c.endpoint}, source)...)
	kept := map[string]bool{}
	for _, s := range c.stop(t) {
		kept[s.TraceID] = true
	}
	got, want := slices.Sorted(maps.Keys(kept)), slices.Sorted(slices.Values(report.Radar.Predicted))
	if !slices.Equal(got, want) || len(got) == 0 || len(got) >= total {
		written, _ := os.ReadFile(policies)
		t.Errorf("of %d traces, %d were kept and %d predicted:\n%s\n%s\n%s", total, len(got), len(want), got, want, written)
	}
	t.Logf("kept %d of %d", len(got), total)
}

// expectPredictionOfRule offers one rule and an ample budget, so that the rule is chosen.
func expectPredictionOfRule(t *testing.T, total int, source []string, rule string) {
	t.Run(rule, func(t *testing.T) {
		expectPrediction(t, total, source, "--budget", "100%", "--bucket", "1ms", "--rules", collectorInput(t, "rules.yaml", "rules:\n  - {"+rule+"}\n"))
	})
}

func TestCollectorKeepsThePredictedQueries(t *testing.T) {
	first, second := borrowNodes(t)
	const total = 48
	for i := range total {
		sql := fmt.Sprintf("SELECT sleep(%g) AS tail_%c", float64(i%8)*0.01, 'a'+i%7)
		switch i % 6 {
		case 0:
			sql = fmt.Sprintf("SELECT sum(number) AS tail_%c FROM cluster(default, numbers(10))", 'a'+i%7)
		case 1:
			sql = fmt.Sprintf("SELECT throwIf(number = 1) AS tail_%c FROM numbers(2)", 'a'+i%7)
		}
		if i%6 == 3 {
			req, _ := http.NewRequestWithContext(t.Context(), "POST", first.HTTPDSN(), strings.NewReader(sql))
			req.Header.Set("traceparent", fmt.Sprintf("00-%032x-%016x-01", i, i))
			resp, err := http.DefaultClient.Do(req)
			if err != nil || resp.StatusCode != http.StatusOK {
				t.Fatal(resp, err)
			}
			io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		} else if _, err := first.Try(sql, url.Values{"opentelemetry_start_trace_probability": {fmt.Sprint(min(i%5, 1))}}); (err != nil) != (i%6 == 1) {
			t.Fatalf("%s: %v", sql, err)
		}
	}
	first.Exec(t, "SYSTEM FLUSH LOGS")
	second.Exec(t, "SYSTEM FLUSH LOGS")
	source := []string{"--dsn", first.DSN(), "--match", "AS tail_[a-g]"}
	t.Run("default rules", func(t *testing.T) { expectPrediction(t, total, source, "--budget", "40%", "--budget-unit", "traces") })
	for _, rule := range []string{"latency: 40ms", "min_spans: 3", "errors: true", "operation: HTTPHandler", "share: 50%", "service: clickhouse, min_spans: 3, latency: 20ms"} {
		expectPredictionOfRule(t, total, source, rule)
	}
}

func TestCollectorKeepsThePredictedTracesAtTheRulesEdges(t *testing.T) {
	const total, odd = 60, `it's "${x}" \ é`
	var lines strings.Builder
	for i := range total {
		for j := range 1 + i%4 {
			start, parent := int64(1_700_000_000+i)*1e9, ""
			if j > 0 {
				parent = fmt.Sprintf("%016x", 100*i+1)
			}
			lasts := []int64{99_999_999, 100_000_000, 100_999_999, 101_000_000, 300_000_000}[i%5]
			fmt.Fprintf(&lines, `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":%q}}]},"scopeSpans":[{"spans":[`+
				`{"traceId":"%032x","spanId":"%016x","parentSpanId":%q,"name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","status":{"code":%d}}]}]}]}`+"\n",
				[]string{"front", "back", odd}[(i/4+j)%3], uint64(i+1)*0x9e3779b97f4a7c15, 100*i+j+1, parent, []string{"get", "put", "list", odd}[j],
				start, start+lasts, map[bool]int{true: 2}[j == 1 && i%7 == 0])
		}
	}
	source := []string{"-i", collectorInput(t, "traces.json", lines.String())}
	quoted := fmt.Sprintf("%q", odd)
	for _, rule := range []string{"latency: 100ms", "min_spans: 3", "errors: true", "service: [back, none]", "service: " + quoted, "operation: " + quoted,
		"share: 33.3%, name: " + quoted, "service: front, operation: list, latency: 99ms, share: 80%"} {
		expectPredictionOfRule(t, total, source, rule)
	}
}
