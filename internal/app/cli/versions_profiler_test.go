//go:build versions

package cli

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// Nothing is made up here: the server runs a distributed query, samples it, and logs it.
func TestVersionsWithTheirOwnProfiler(t *testing.T) {
	t.Parallel()
	for _, version := range testcluster.Versions() {
		if testcluster.Listens(version) {
			t.Run(version, func(t *testing.T) {
				t.Parallel()
				checkOwnProfiler(t, version)
			})
		}
	}
}

func checkOwnProfiler(t *testing.T, version string) {
	nodes := testcluster.Start(t, testcluster.Options{Version: version, Nodes: 2, Profiler: true}).Nodes
	sh := newShell(t)
	dsn := nodes[0].DSN()
	sh.mustRun("record", "--dsn", dsn+"?opentelemetry_start_trace_probability=1", "--query-id", "busy", "-o", "busy", "--period", "5ms",
		"SELECT sum(sipHash64(toString(number))) FROM cluster(default, numbers(5000000))")
	nodes[1].Exec(t, "SYSTEM FLUSH LOGS")
	child := nodes[1].Query(t, "SELECT any(query_id) FROM system.query_log WHERE query_kind = 'Select' AND initial_query_id = 'busy' FORMAT RawBLOB")

	// The library of 25.8 has no symbol table for the server to read, but it exports most of its functions.
	named := []string{"--dsn", dsn, "busy"}
	offline := []string{"--dsn", dsnAs(dsn, url.User("reader")), "busy", "--binary", nodes[0].Library(), "--force"}
	if version == "25.8" {
		named = offline
	}
	stacks := sh.folded(named...)
	var total, hashing, inHandler int64
	for stack, count := range stacks {
		total += count
		if strings.Contains(stack, "DB::ExpressionActions::execute") {
			hashing += count
		}
		if strings.Contains(stack, "writeTraceInfo") {
			inHandler += count
		}
	}
	if want := countCPURows(t, nodes[0], "busy") + countCPURows(t, nodes[1], child); total != want || hashing == 0 {
		t.Errorf("got %d samples of %d, and %d in the query's expression:\n%.3000s", total, want, hashing, slices.Collect(maps.Keys(stacks)))
	}

	// Each row begins in the profiler's handler. It stays only where one signal interrupted the handler of another.
	if inHandler == total {
		t.Error("the profiler's own frames are left in every stack")
	}

	if spans := sh.mustRun("export", "otlp", "-o", "-", "-i", "busy.chtrace").stdout; !strings.Contains(spans, child) || !strings.Contains(spans, "TCPHandler") {
		t.Errorf("the server's spans or the child query are missing:\n%.3000s", spans)
	}

	// Before 25.8 the rows hold raw addresses, which differ between the nodes. One version is enough for that costly search.
	if version == "24.8" {
		got := sh.mustRun(slices.Concat([]string{"top"}, offline)...)
		if strings.Count(got.stderr, "[load-address]") != len(nodes) || !strings.Contains(got.stdout, "DB::") {
			t.Errorf("the library did not name the rows of both nodes:\n%s%s", got.stdout, got.stderr)
		}
	}
}

func countCPURows(t *testing.T, n *testcluster.Node, id string) int64 {
	t.Helper()
	out := n.QueryWith(t, "SELECT count() FROM system.trace_log WHERE trace_type = 'CPU' AND query_id = {id:String}", url.Values{"param_id": {id}})
	count, err := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
	if err != nil || count == 0 {
		t.Fatalf("the profiler wrote %q rows of %s", out, id)
	}
	return count
}
