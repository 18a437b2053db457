package cli

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/queryspans"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// A requestsRead is what a command gets from its source of requests.
type requestsRead struct {
	all   []*request.Request
	trace *chtrace.Trace
}

func readSourceRequests(t *testing.T, o request.Options, args ...string) (got requestsRead) {
	t.Helper()
	var in sourceFlags
	cmd := &cobra.Command{SilenceUsage: true, RunE: func(cmd *cobra.Command, ids []string) error {
		spec, err := in.spec(ids)
		if err != nil {
			return err
		}
		inspector, err := in.open(cmd)
		if err != nil {
			return err
		}
		defer inspector.Close()
		sel := spec.Selection
		o.EmptyOK = true
		sel.Detail |= chtrace.QueryMetrics
		got.trace, err = inspector.Requests(spec).Read(cmd.Context(), sel, o, func(r *request.Request) error {
			got.all = append(got.all, r)
			return nil
		})
		return err
	}}
	in.register(cmd, packageShell(t).Env)
	cmd.SetArgs(args)
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return got
}

func (r requestsRead) String() string {
	var b strings.Builder
	for _, req := range r.all {
		fmt.Fprintf(&b, "%s %x %v %s %s\n", req.ID, req.TraceID, req.Propagated, req.Group, req.Title)
		for s := range req.Spans() {
			fmt.Fprintln(&b, " ", s.ID, s.Parent, s.Name, s.Role, s.Kind, *s.Place, s.Start, s.End, s.Failed, s.Message, s.Attributes)
		}
	}
	for _, m := range r.trace.Metrics {
		fmt.Fprintln(&b, m.Query.ID, m.Time, m.Memory, m.Events)
	}
	return b.String()
}

func (r requestsRead) withRole(role request.Role) (spans []*request.Span) {
	for _, req := range r.all {
		for s := range req.Spans() {
			if s.Role == role {
				spans = append(spans, s)
			}
		}
	}
	return spans
}

func (r requestsRead) noticed(code string) bool {
	return slices.ContainsFunc(r.trace.Notices, func(n chtrace.Notice) bool { return n.Code == code })
}

const callersTrace, callersSpan = "000102030405060708090a0b0c0d0e0f", 0xff

func queryInCallersTrace(t *testing.T, n *testcluster.Node, sql string, params url.Values) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), "POST", fmt.Sprintf("http://127.0.0.1:%d/?%s", n.HTTPPort, params.Encode()), strings.NewReader(sql))
	req.Header.Set("traceparent", fmt.Sprintf("00-%s-%016x-01", callersTrace, callersSpan))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		t.Fatalf("%s", body)
	}
}

func TestRequestsOfTracedQueries(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	const spread = "SELECT sum(number + sleepEachRow(0.01)), 'hidden literal' FROM cluster(default, numbers(10))"
	queryInCallersTrace(t, first, spread, url.Values{"query_id": {"req-a"}, "opentelemetry_trace_processors": {"1"}, "query_metric_log_interval": {"20"}, "log_comment": {"hidden literal"}})
	queryInCallersTrace(t, first, spread, url.Values{"query_id": {"req-b"}, "prefer_localhost_replica": {"0"}})
	first.QueryWith(t, spread, url.Values{"query_id": {"req-untraced"}})
	if _, err := first.Try("SELECT throwIf(number = 1, 'hidden literal') FROM numbers(2)", url.Values{"query_id": {"req-failed"}}); err == nil {
		t.Fatal("the query did not fail")
	}
	first.Exec(t, "SYSTEM FLUSH LOGS")
	second.Exec(t, "SYSTEM FLUSH LOGS")
	ids := []string{"req-a", "req-b", "req-untraced", "req-failed"}
	read := func(args ...string) requestsRead {
		return readSourceRequests(t, request.Options{}, append(args, "--dsn", first.DSN())...)
	}
	got := read(ids...)
	if len(got.all) != len(ids) {
		t.Fatalf("got %s", got)
	}

	t.Run("each query of a caller's trace is a request, and all spans are kept", func(t *testing.T) {
		var spanIDs []string
		for _, r := range got.all[:2] {
			if hex.EncodeToString(r.TraceID[:]) != callersTrace || !r.Propagated || len(r.Roots) != 1 || r.Roots[0].Parent != callersSpan {
				t.Errorf("%s does not link to its caller", r.ID)
			}
			for s := range r.Spans() {
				spanIDs = append(spanIDs, strconv.FormatUint(s.ID, 10))
			}
		}
		want := strings.Fields(first.Query(t, "SELECT span_id FROM clusterAllReplicas(default, system.opentelemetry_span_log) WHERE replaceAll(toString(trace_id), '-', '') = '"+callersTrace+"'"))
		slices.Sort(want)
		if slices.Sort(spanIDs); !slices.Equal(spanIDs, want) {
			t.Errorf("got %d spans of %d", len(spanIDs), len(want))
		}
		if len(got.withRole(request.Processor)) == 0 {
			t.Errorf("no processors in %.6000s", got)
		}
	})
	t.Run("children hang under their initiator", func(t *testing.T) {
		for i, want := range []int{2, 3, 2, 1} {
			queries := requestsRead{all: got.all[i : i+1]}.withRole(request.Query)
			below := requestsRead{all: []*request.Request{{Roots: queries[:1]}}}.withRole(request.Query)
			if len(queries) < want || len(below) != len(queries) || queries[0].Attribute(request.QueryID) != ids[i] {
				t.Errorf("%s has %d queries, %d of them in its tree", ids[i], len(queries), len(below))
			}
		}
		if got.all[2].Propagated || !got.noticed("no-spans") {
			t.Errorf("the untraced query passes for traced: %v", got.trace.Notices)
		}
	})
	t.Run("a failure has a name and no literal", func(t *testing.T) {
		if s := got.all[3].Roots[0]; !s.Failed || s.Message != "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO (code 395)" {
			t.Errorf("got %+v", s)
		}
	})
	t.Run("planning phases fit in their query", func(t *testing.T) {
		s := got.all[2].Roots[0]
		for _, phase := range []string{"analysis", "plan_build", "plan_optimize", "pipeline_build"} {
			if ns, _ := s.Attribute("clickhouse.phase." + phase + "_ns").(int64); ns <= 0 || ns > s.End-s.Start {
				t.Errorf("%s: got %v", phase, s.Attributes)
			}
		}
	})
	t.Run("metrics add up to the rows read", func(t *testing.T) {
		var rows int64
		for _, m := range got.trace.Metrics {
			if m.Query.ID == "req-a" {
				rows += m.Events["SelectedRows"]
			}
		}
		if want := got.withRole(request.Query)[0].Attribute("clickhouse.read_rows"); rows == 0 || rows != want {
			t.Errorf("got %d, want %v", rows, want)
		}
	})
	t.Run("a window brings whole requests, and none of chtrace's", func(t *testing.T) {
		end := time.Unix(0, got.withRole(request.Query)[0].End).Add(-20 * time.Millisecond).Format(time.RFC3339Nano)
		if window, want := read("--since", end, "--until", end), read("req-a"); window.String() != want.String() {
			t.Errorf("got %.2000s\nwant %.2000s", window, want)
		}
		if all := read("--since", "1h").String(); strings.Contains(all, "chtrace-read-") || !strings.Contains(all, "req-failed") {
			t.Errorf("got %.2000s", all)
		}
	})
	t.Run("a bundle gives the same", func(t *testing.T) {
		with := dumpedBundle(t, append(ids, "--dsn", first.DSN(), "--include-query-text")...)
		if saved := readSourceRequests(t, request.Options{}, "-i", with); saved.String() != got.String() {
			t.Errorf("got %.2000s\nwant %.2000s", saved, got)
		}
		without := readSourceRequests(t, request.Options{}, "-i", dumpedBundle(t, append(ids, "--dsn", first.DSN())...))
		if len(without.all) != len(ids) || strings.Contains(without.String(), "hidden") {
			t.Errorf("got %.4000s", without)
		}
	})
	t.Run("a read-only user gets the same over both protocols", func(t *testing.T) {
		for _, dsn := range []string{first.DSN(), first.HTTPDSN()} {
			if other := readSourceRequests(t, request.Options{}, append(ids, "--dsn", dsnAs(dsn, url.User("reader")))...); other.String() != got.String() {
				t.Errorf("%s: got %.2000s", dsn, other)
			}
		}
	})
	t.Run("a call goes under the innermost span of its thread", func(t *testing.T) {
		longest := slices.MaxFunc(got.withRole(request.Processor), func(a, b *request.Span) int { return int(a.End - a.Start - b.End + b.Start) })
		node, id := first, "req-a"
		for _, q := range (requestsRead{all: got.all[:1]}).withRole(request.Query) {
			if q.Host == longest.Host && q.Attribute(request.QueryID) != "req-a" && q.Start <= longest.Start && longest.End <= q.End {
				node, id = second, q.Attribute(request.QueryID).(string)
			}
		}
		node.Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log (hostname, event_date, event_time, timestamp_ns, trace_type, thread_id, query_id, function_name, handler, entry_type)
			SELECT hostName(), today(), toDateTime(intDiv(%d + 1000 * (number + 1) AS ns, 1000000000)), ns, 'Instrumentation', %d, '%s', 'DB::f(int)', 'profile', ['Entry', 'Exit'][number + 1] FROM numbers(2)`,
			longest.Start, longest.Thread, id))
		calls := readSourceRequests(t, request.Options{Calls: true}, "req-a", "--dsn", first.DSN()).withRole(request.Call)
		if len(calls) != 1 || calls[0].Parent != longest.ID || calls[0].Name != "DB::f" {
			t.Errorf("got %d calls under %+v", len(calls), longest)
		}
	})
}

func TestRequestsWithMissingAndOldLogs(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, Settings: map[string]string{"opentelemetry_start_trace_probability": "1"},
		OmitLogs: map[int][]string{0: {"trace_log", "opentelemetry_span_log", "query_metric_log"}, 1: {"trace_log"}}})
	first, second := c.Nodes[0], c.Nodes[1]
	const spread = "SELECT sum(number) FROM cluster(default, numbers(10))"
	first.QueryWith(t, spread, url.Values{"query_id": {"child-traced"}})
	second.QueryWith(t, spread, url.Values{"query_id": {"parent-traced"}})
	first.Exec(t, "SYSTEM FLUSH LOGS")
	second.Exec(t, "SYSTEM FLUSH LOGS")
	second.Exec(t, `CREATE TABLE system.opentelemetry_span_log_0 ENGINE = MergeTree ORDER BY finish_date AS
		SELECT trace_id, span_id, parent_span_id, operation_name, start_time_us, finish_time_us, finish_date, attribute FROM system.opentelemetry_span_log`)
	second.Exec(t, "TRUNCATE TABLE system.opentelemetry_span_log")
	for _, o := range []request.Options{{}, {Calls: true}} {
		got := readSourceRequests(t, o, "child-traced", "parent-traced", "--dsn", first.DSN())
		if len(got.all) != 2 || !got.noticed("no-spans") || got.noticed("replica-without-table") != o.Calls {
			t.Fatalf("got %s%v", got, got.trace.Notices)
		}
		for i, r := range got.all {
			queries := requestsRead{all: got.all[i : i+1]}.withRole(request.Query)
			if len(r.Roots) != 1 || len(queries) < 2 || r.Size() <= len(queries) || r.Propagated {
				t.Errorf("got %s", got)
			}
		}
	}
}

func TestRequestsOfAReusedID(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	run := func(sql string) {
		first.QueryWith(t, sql, url.Values{"query_id": {"req-reused"}})
		// The server frees an id only after it has answered.
		awaitAnswer(t, first, "SELECT count() FROM system.processes WHERE query_id = 'req-reused'", "0")
	}
	run("SELECT 1, sum(number) FROM cluster(default, numbers(10))")
	run("SELECT 2, sum(number) FROM cluster(default, numbers(10))")
	second.Exec(t, "SYSTEM FLUSH LOGS query_log")
	got := readSourceRequests(t, request.Options{}, "req-reused", "--dsn", first.DSN())
	if text := got.String(); len(got.all) != 1 || !got.noticed("earlier-uses") || strings.Contains(text, "SELECT 1") || strings.Count(text, "SELECT 2") != 2 {
		t.Errorf("got %s%v", text, got.trace.Notices)
	}
}

func TestRequestsOfDumpsWithoutQueryLog(t *testing.T) {
	t.Parallel()
	got := readSourceRequests(t, request.Options{Calls: true}, "-i", insertedRows)
	if len(got.withRole(request.Call)) == 0 || !got.noticed("times-from-rows") {
		t.Fatalf("got %.2000s%v", got, got.trace.Notices)
	}
	for _, r := range got.all {
		if len(r.Roots) != 1 || r.Roots[0].Attribute(queryspans.Synthetic) != true {
			t.Errorf("%s has the roots %+v", r.ID, r.Roots)
		}
		for s, parent := range r.Spans() {
			if parent != nil && (s.Start < parent.Start || s.End > parent.End) {
				t.Fatalf("%+v lies outside %+v", s, parent)
			}
		}
	}
	if saved := readSourceRequests(t, request.Options{Calls: true}, "-i", dumpedBundle(t, "-i", insertedRows)); saved.String() != got.String() {
		t.Error("a bundle gives other requests than its dump")
	}
	if old := readSourceRequests(t, request.Options{}, "-i", "../../../testdata/bundle-v1.chtrace"); len(old.all) == 0 {
		t.Error("a bundle without the table of spans gives no requests")
	}
}
