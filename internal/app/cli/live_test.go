//go:build live

package cli

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chtrace/chtrace/internal/source/conn"
)

func liveServer(t *testing.T) (string, clickhouse.Conn) {
	dsn := os.Getenv("CHTRACE_TEST_DSN")
	if dsn == "" {
		t.Fatal("set CHTRACE_TEST_DSN to a server whose profiler works, such as clickhouse://127.0.0.1:9000 after docker compose up")
	}
	options, err := conn.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	server, err := clickhouse.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return dsn, server
}

func TestLiveProfilerSamplesAreRead(t *testing.T) {
	dsn, server := liveServer(t)
	const period = 10 * time.Millisecond
	id := "busy-" + rand.Text()
	ctx := clickhouse.Context(t.Context(), clickhouse.WithQueryID(id), clickhouse.WithSettings(clickhouse.Settings{
		"query_profiler_cpu_time_period_ns": period.Nanoseconds(), "query_profiler_real_time_period_ns": period.Nanoseconds()}))
	var sum uint64
	if err := server.QueryRow(ctx, "SELECT sum(sipHash64(toString(number))) FROM numbers(50000000)").Scan(&sum); err != nil {
		t.Fatal(err)
	}
	// Samples reach the log through a pipe, a moment after they are taken.
	time.Sleep(time.Second)

	for _, typ := range []string{"CPU", "Real"} {
		t.Run(typ, func(t *testing.T) {
			p, stderr := pprofOutput(t, "--dsn", dsn, "--type", typ, id)
			var count, total int64
			for _, s := range p.Sample {
				count, total = count+s.Value[0], total+s.Value[1]
			}
			var rows int64
			err := server.QueryRow(t.Context(), "SELECT toInt64(count()) FROM system.trace_log WHERE query_id = ? AND trace_type = ?", id, typ).Scan(&rows)
			if err != nil || count != rows || count < 10 || total != count*period.Nanoseconds() {
				t.Errorf("%d samples of %d ns in all, from %d rows (%v)\n%s", count, total, rows, err, stderr)
			}
			named := false
			for _, f := range p.Function {
				named = named || strings.HasPrefix(f.Name, "DB::")
			}
			if !named {
				t.Errorf("no frame has one of ClickHouse's names\n%s", stderr)
			}
		})
	}
}

func TestLiveRecordSavesEveryKindOfSample(t *testing.T) {
	dsn, _ := liveServer(t)
	base := filepath.Join(t.TempDir(), "live")
	got := mustRun(t, "record", "--dsn", dsn, "-o", base, "--strict", "--period", "5ms", "--sample-probability", "0.5", "--event", "SelectedRows",
		"SELECT uniqExact(toString(number)) FROM numbers(5000000)")
	if !strings.Contains(got.stdout, "DB::") {
		t.Errorf("no function of ClickHouse's is at the top:\n%s%s", got.stdout, got.stderr)
	}
	if p, _ := pprofOutput(t, "-i", base+".chtrace"); p.Period != (5 * time.Millisecond).Nanoseconds() {
		t.Errorf("the period is %d ns", p.Period)
	}
	for _, typ := range [][]string{{"CPU"}, {"Real"}, {"MemorySample"}, {"ProfileEvent", "--event", "SelectedRows"}} {
		if p, stderr := pprofOutput(t, append([]string{"-i", base + ".chtrace", "--type"}, typ...)...); len(p.Sample) == 0 {
			t.Errorf("no %s samples\n%s", typ[0], stderr)
		}
	}
}

// It needs a build with XRay, and patches the whole server while it runs.
func TestLiveRecordInstrumentsAndCleansUp(t *testing.T) {
	dsn, server := liveServer(t)
	points := func() (ids string) {
		if err := server.QueryRow(t.Context(), "SELECT toString(arraySort(groupArray(id))) FROM system.instrumentation").Scan(&ids); err != nil {
			t.Fatal(err)
		}
		return ids
	}
	before, base := points(), filepath.Join(t.TempDir(), "live")
	got := mustRun(t, "record", "--dsn", dsn, "-o", base, "--instrument", "QueryMetricLog::startQuery", "SELECT sum(sipHash64(number)) FROM numbers(50000000)")
	if calls, err := os.ReadFile(base + ".json"); !strings.Contains(string(calls), "startQuery") {
		t.Errorf("the timeline lacks the call (%v)\n%s", err, got.stderr)
	}
	if after := points(); after != before {
		t.Errorf("the server had the points %s, and now has %s", before, after)
	}
}
