//go:build viewers

package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
	"github.com/chtrace/chtrace/internal/testkit/viewers"
)

func TestViewerShowsATracedDistributedQuery(t *testing.T) {
	first, second := borrowNodes(t)
	const id = "timeline-traced"
	params := url.Values{"query_id": {id}, "opentelemetry_trace_processors": {"1"}, "query_metric_log_interval": {"20"}, "max_threads": {"2"}}
	post, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/?%s", first.HTTPPort, params.Encode()),
		strings.NewReader("SELECT sum(sipHash64(number)) FROM cluster(default, numbers_mt(3000000)) WHERE NOT ignore(sleep(0.005))"))
	if err != nil {
		t.Fatal(err)
	}
	post.Header.Set("traceparent", fmt.Sprintf("00-%032x-00000000000000ff-01", time.Now().UnixNano()))
	answer, err := http.DefaultClient.Do(post)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if body, err := io.ReadAll(answer.Body); err != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v", body, err)
	}
	child := loggedID(t, second, "NOT is_initial_query AND query_kind = 'Select' AND initial_query_id = '"+id+"'")
	insertSamples(t, second, samples{id: child, leaf: "remote", count: 3})
	var traceID string
	var spans, nanoseconds, rows int64
	for _, n := range []*testcluster.Node{first, second} {
		n.Exec(t, "SYSTEM FLUSH LOGS")
		if n == first {
			traceID = n.Query(t, "SELECT toString(trace_id) FROM system.opentelemetry_span_log WHERE attribute['clickhouse.query_id'] = '"+id+"' LIMIT 1 FORMAT RawBLOB")
		}
		var count, length, selected int64
		if _, err := fmt.Sscan(n.Query(t, `SELECT count(), sum(finish_time_us - start_time_us) * 1000,
			(SELECT sum(ProfileEvent_SelectedRows) FROM system.query_metric_log WHERE query_id IN ('`+id+`', '`+child+`'))
			FROM system.opentelemetry_span_log WHERE trace_id = '`+traceID+`' AND mapContains(attribute, 'thread_number')`), &count, &length, &selected); err != nil || count == 0 {
			t.Fatalf("%d processor spans: %v", count, err)
		}
		spans, nanoseconds, rows = spans+count, nanoseconds+length, rows+selected
	}

	for name, sampled := range map[string]int{"trace.json": 0, "trace.pftrace": 3} {
		file := filepath.Join(t.TempDir(), name)
		said := mustRun(t, "timeline", "--dsn", first.DSN(), id, "-o", file).stderr
		got := viewers.Perfetto(t, file,
			`SELECT count(*) AS n, sum(dur) AS ns, count(DISTINCT upid) AS processes FROM slice s JOIN thread_track k ON k.id = track_id JOIN thread USING (utid)
				WHERE s.parent_id IS NOT NULL AND s.arg_set_id IN (SELECT arg_set_id FROM args WHERE key LIKE '%processor')`,
			`SELECT o.name || ' > ' || i.name AS arrow FROM flow JOIN slice o ON o.id = slice_out JOIN slice i ON i.id = slice_in`,
			`SELECT count(*) AS n FROM perf_sample WHERE callsite_id IS NOT NULL`,
			`SELECT sum(total) AS n FROM (SELECT max(value) AS total FROM counter JOIN counter_track k ON k.id = track_id WHERE name LIKE 'SelectedRows%' GROUP BY k.id)`)
		// Moving ties apart changes a slice by a few nanoseconds.
		if p := got[0][0]; p["n"] != float64(spans) || p["processes"] != 2.0 || max(p["ns"].(float64)-float64(nanoseconds), float64(nanoseconds)-p["ns"].(float64)) > float64(5*spans) {
			t.Errorf("%s: got processors %v, want %d lasting %d ns\n%s", name, p, spans, nanoseconds, said)
		}
		if !strings.Contains(fmt.Sprint(got[1]), "query "+id+" > query "+child) || got[2][0]["n"] != float64(sampled) || got[3][0]["n"] != float64(rows) {
			t.Errorf("%s: got %v, want an arrow to %s, %d samples and %d rows\n%s", name, got[1:], child, sampled, rows, said)
		}
	}
}

func TestViewerHeapTotalsEqualTheProfiles(t *testing.T) {
	args := []string{"-i", workloadDump, "--type", "MemorySample", "--sample-probability", "0.3"}
	file := filepath.Join(t.TempDir(), "trace.pftrace")
	mustRun(t, append([]string{"timeline", "-o", file}, args...)...)
	got := viewers.Perfetto(t, file, `SELECT sum(max(size, 0)) AS alloc_space, sum(size) AS inuse_space FROM heap_profile_allocation`)[0][0]
	for _, weight := range []string{"alloc_space", "inuse_space"} {
		var want int64
		for _, n := range folded(t, append(args, "--weight", weight)...) {
			want += n
		}
		if want == 0 || got[weight] != float64(want) {
			t.Errorf("%s: got %v, want %d", weight, got[weight], want)
		}
	}
}
