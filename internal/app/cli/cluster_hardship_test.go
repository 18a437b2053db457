package cli

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// expectNotice runs a flame graph, and checks its leaves and that stderr has each text.
// Then it checks that --strict fails just when data is missing.
func expectNotice(t *testing.T, want leaves, missing bool, texts []string, args ...string) {
	t.Helper()
	args = append([]string{"flamegraph", "--format", "folded", "-o", "-"}, args...)
	got := mustRun(t, args...)
	var wantLines []string
	for _, leaf := range slices.Sorted(maps.Keys(want)) {
		wantLines = append(wantLines, fmt.Sprintf("main;%s %d\n", leaf, want[leaf]))
	}
	if got.stdout != strings.Join(wantLines, "") {
		t.Errorf("chtrace %q: got\n%swant %v", args, got.stdout, want)
	}
	for _, text := range texts {
		if !strings.Contains(got.stderr, text) {
			t.Errorf("no %q in:\n%s", text, got.stderr)
		}
	}
	if got := runChtrace(t, append(args, "--strict")...); (got.status == 1) != missing || missing && got.stdout != "" {
		t.Errorf("with --strict: %+v", got)
	}
}

func TestDeadAndTablelessReplicasAreNamed(t *testing.T) {
	t.Parallel()
	checkDeadAndTablelessReplicas(t, quickSuite)
}

func checkDeadAndTablelessReplicas(t *testing.T, running suite) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 3, DeadReplicas: 1, OmitLogs: map[int][]string{2: {"trace_log", "query_log"}}})
	insertSamples(t, c.Nodes[0], samples{id: "q", leaf: "first", count: 1})
	insertSamples(t, c.Nodes[1], samples{id: "q", leaf: "second", count: 2})
	dead, tableless := fmt.Sprintf("127.0.0.1:%d", c.DeadPorts[0]), fmt.Sprintf(":%d has no table", c.Nodes[2].TCPPort)

	whole := []string{"Replica " + dead + " did not answer", tableless, "children-not-followed"}
	leftOut := []string{"replicas-left-out", dead, fmt.Sprintf("127.0.0.1:%d", c.Nodes[1].TCPPort)}
	both, onlyFirst := leaves{"first": 1, "second": 2}, leaves{"first": 1}
	for _, tt := range []struct {
		suite     suite
		name, dsn string
		want      leaves
		texts     []string
	}{
		{quickSuite, "through a node without tables", c.Nodes[2].DSN(), both, whole},
		{slowSuite, "through a node without tables, over HTTP", c.Nodes[2].HTTPDSN(), both, whole},
		{slowSuite, "through a node with tables", c.Nodes[0].DSN(), both, whole},
		{slowSuite, "through a node with tables, over HTTP", c.Nodes[0].HTTPDSN(), both, whole},
		{quickSuite, "a read-only user cannot skip the dead one", overNative.as("reader", c.Nodes[0]), onlyFirst, leftOut},
		{slowSuite, "a read-only user cannot skip it over HTTP", overHTTP.as("reader", c.Nodes[0]), onlyFirst, leftOut},
	} {
		if tt.suite == running {
			t.Run(tt.name, func(t *testing.T) { expectNotice(t, tt.want, true, tt.texts, "q", "--dsn", tt.dsn) })
		}
	}
	if running == quickSuite {
		t.Run("doctor", func(t *testing.T) {
			expectFindings(t, 0, []string{"cluster warning " + dead + " <remote_servers>", "tables warning <trace_log>"}, "--dsn", c.Nodes[0].DSN())
			expectFindings(t, 1, nil, "--dsn", c.Nodes[0].DSN(), "--strict")
			expectFindings(t, 1, []string{"tables problem <trace_log>"}, "--dsn", c.Nodes[2].DSN(), "--cluster", "")
		})
	}
}

func TestMissingGrantsNarrowTheResult(t *testing.T) {
	t.Parallel()
	checkMissingGrants(t, overNative)
}

func checkMissingGrants(t *testing.T, over protocol) {
	readOnly := map[string]string{"readonly": "1"}
	const traceLog, queryLog, clusters = "GRANT SELECT ON system.trace_log", "GRANT SELECT ON system.query_log", "GRANT SELECT ON system.clusters"
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, Users: []testcluster.User{
		{Name: "select_only", Settings: readOnly, Grants: []string{"GRANT SELECT ON *.*"}},
		{Name: "enough", Settings: readOnly, Grants: []string{traceLog, queryLog, clusters, "GRANT REMOTE, CREATE TEMPORARY TABLE ON *.*"}},
		{Name: "traces_only", Settings: readOnly, Grants: []string{traceLog}},
		{Name: "sees_names", Settings: readOnly, Grants: []string{traceLog, "GRANT SHOW ON *.*"}},
		{Name: "nothing", Settings: readOnly, Grants: []string{queryLog}},
		{Name: "sees_only", Settings: readOnly, Grants: []string{"GRANT SHOW ON *.*"}},
	}})
	first, second := c.Nodes[0], c.Nodes[1]
	child := distributed(t, first, second, "q", nil)
	first.Exec(t, "SYSTEM FLUSH LOGS")
	insertSamples(t, first, samples{id: "q", leaf: "parent", count: 1})
	insertSamples(t, second, samples{id: child, leaf: "child", count: 2})

	for _, u := range []struct {
		name    string
		want    leaves
		missing bool
		texts   []string
	}{
		{"enough", leaves{"parent": 1, "child": 2}, false, []string{"GRANT SYSTEM FLUSH LOGS ON *.* TO enough"}},
		{"select_only", leaves{"parent": 1}, true, []string{"GRANT REMOTE, CREATE TEMPORARY TABLE ON *.* TO select_only", fmt.Sprintf("127.0.0.1:%d", second.TCPPort)}},
		{"traces_only", leaves{"parent": 1}, true, []string{"Child queries could not be followed", "GRANT SELECT ON system.query_log TO traces_only"}},
		{"sees_names", leaves{"parent": 1}, true, []string{"GRANT SELECT ON system.query_log TO sees_names"}},
	} {
		t.Run(u.name, func(t *testing.T) {
			dsn := over.as(u.name, first)
			expectLeaves(t, u.want, "--dsn", dsn)
			expectNotice(t, u.want, u.missing, u.texts, "q", "--dsn", dsn)
		})
	}
	first.Exec(t, "CREATE TABLE system.trace_log_0 AS system.trace_log")
	expectNotice(t, leaves{"parent": 1}, true, []string{"GRANT SELECT ON system.trace_log_0 TO sees_names"}, "--cluster", "", "--dsn", over.as("sees_names", first))
	for _, user := range []string{"nothing", "sees_only"} {
		expectFailure(t, 1, "GRANT SELECT ON system.trace_log TO "+user, "q", "--dsn", over.as(user, first))
	}
	expectFailure(t, 1, "GRANT SELECT ON system.query_log TO traces_only", "--last", "--dsn", over.as("traces_only", first))
	expectFindings(t, 0, []string{"grants warning INTROSPECTION traces_only", "tables warning system.query_log"}, "--dsn", over.as("traces_only", first))
}

// Each table is laid out as a release made it, and each has its own build id where that existed.
func TestRotatedTablesOfEverySchemaAreReadOnce(t *testing.T) {
	t.Parallel()
	checkRotatedTables(t, quickSuite)
}

func checkRotatedTables(t *testing.T, running suite) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2})
	first, second := c.Nodes[0], c.Nodes[1]
	const (
		base   = "event_date Date, event_time DateTime, revision UInt32, thread_id UInt64, query_id String, trace Array(UInt64), "
		of20_3 = base + "trace_type Enum8('Real' = 0, 'CPU' = 1, 'Memory' = 2), size UInt64"
		of24_5 = base + "hostname LowCardinality(String), timestamp_ns UInt64, size Int64, ptr UInt64, event LowCardinality(String), increment Int64, " +
			"trace_type Enum8('Real' = 0, 'CPU' = 1, 'Memory' = 2, 'MemorySample' = 3, 'MemoryPeak' = 4, 'ProfileEvent' = 5), build_id String ALIAS 'AAAA'"
		future = base + "timestamp_ns UInt64, size Int64, symbols Array(LowCardinality(String)), lines Array(LowCardinality(String)), novelty Map(String, UInt8), " +
			"trace_type Enum8('Real' = 0, 'CPU' = 1, 'Memory' = 2, 'MemoryLargeAllocation' = 9, 'Quantum' = 10), build_id String ALIAS 'BBBB'"
	)
	create := func(n *testcluster.Node, name, columns string, address int) {
		n.Exec(t, fmt.Sprintf("CREATE TABLE system.%s (%s) ENGINE = MergeTree ORDER BY (event_date, event_time)", name, columns))
		n.Exec(t, fmt.Sprintf(`INSERT INTO system.%s (event_date, event_time, revision, thread_id, query_id, trace, trace_type, size)
			SELECT today(), now(), 1, 1, 'q', [%d, 16], arrayJoin(['CPU', 'Memory']), 100`, name, address))
	}
	insertSamples(t, first, samples{id: "q", leaf: "current", count: 1})
	create(first, "trace_log_0", of20_3, 0x100)
	create(first, "trace_log_1", future, 0x200)
	first.Exec(t, "INSERT INTO system.trace_log_1 (event_date, event_time, query_id, trace, trace_type) VALUES (today(), now(), 'q', [1], 'Quantum')")
	create(first, "trace_log_backup", of20_3, 0x500)
	second.Exec(t, "DROP TABLE system.trace_log SYNC")
	create(second, "trace_log_1", of24_5, 0x300)
	create(second, "trace_log_7", of20_3, 0x400)
	want := leaves{"current": 1, "0x10;0x100": 1, "0x10;0x200": 1, "0x10;0x300": 1, "0x10;0x400": 1}

	dsns := map[suite][]string{
		quickSuite: {overNative.as("reader", first)},
		slowSuite:  {overHTTP.as("reader", second), first.DSN()},
	}
	for _, dsn := range dsns[running] {
		expectLeaves(t, want, "q", "--dsn", dsn)
		p, _ := pprofOutput(t, "--type", "memory", "--dsn", dsn)
		builds := map[string]int64{}
		for _, s := range p.Sample {
			builds[s.Location[0].Mapping.BuildID] += s.Value[1]
		}
		if got := fmt.Sprint(builds); got != "map[:200 aaaa:100 bbbb:100]" {
			t.Errorf("bytes by build id: %s", got)
		}
		expectFailure(t, 1, "Quantum (1)", "q", "--type", "real", "--dsn", dsn)
	}

	t.Run("a table that already spans the cluster", func(t *testing.T) {
		second.Exec(t, "CREATE TABLE system.trace_log ("+future+", hostname String) ENGINE = Memory")
		for _, n := range c.Nodes {
			n.Exec(t, "CREATE TABLE default.all_trace_log AS system.trace_log ENGINE = Distributed(default, system, trace_log)")
		}
		insertSamples(t, second, samples{id: "q", leaf: "other", count: 2})
		expectLeaves(t, leaves{"current": 1, "other": 2}, "q", "--table", "default.all_trace_log", "--dsn", first.DSN())
	})
}

func TestCutIDsFindTheirRows(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	long := strings.Repeat("0123456789", 20)
	child := distributed(t, first, second, long, url.Values{"query_profiler_cpu_time_period_ns": {"5000000"}})
	insertSamples(t, first, samples{id: long[:95], leaf: "at95", count: 1}, samples{id: long[:128], leaf: "at128", count: 1}, samples{id: long[:50], leaf: "other", count: 1})
	insertSamples(t, second, samples{id: child, leaf: "child", count: 1})
	expectLeaves(t, leaves{"at95": 1, "at128": 1, "child": 1}, long, "--dsn", first.DSN())
	if p, stderr := pprofOutput(t, long, "--dsn", first.HTTPDSN()); p.Period != 5e6 || strings.Contains(stderr, "assumed-period") {
		t.Errorf("period %d, with %s", p.Period, stderr)
	}
}
