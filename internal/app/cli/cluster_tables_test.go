package cli

// Logs whose tables differ between rotations and replicas, under both analyzers.
// The slow suite and the tests of versions run the same checks for more users and servers.

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// oldUsers have profiles that make a new server act like an old one.
var oldUsers = []testcluster.User{
	oldUser("old_analyzer", "allow_experimental_analyzer", "0"),
	oldUser("like_23_8", "compatibility", "23.8"),
	oldUser("like_24_8", "compatibility", "24.8"),
}

func oldUser(name, setting, value string) testcluster.User {
	return testcluster.User{
		Name:     name,
		Settings: map[string]string{setting: value, "readonly": "1"},
		Grants:   []string{"GRANT SELECT, REMOTE, CREATE TEMPORARY TABLE ON *.*"},
	}
}

// A login gives the DSN with which a node is read.
type login func(*testcluster.Node) string

func inProfile(user string) login {
	return func(n *testcluster.Node) string { return overNative.as(user, n) }
}

func inDSN(over protocol, settings string) login {
	return func(n *testcluster.Node) string { return over(n) + "?" + settings }
}

// rotateLog moves a log's rows into a new table with other columns, as an upgrade would leave them.
func rotateLog(t *testing.T, n *testcluster.Node, log, suffix, columns string) {
	t.Helper()
	n.Exec(t, fmt.Sprintf("CREATE TABLE system.%s_%s ENGINE = MergeTree ORDER BY tuple() AS SELECT %s FROM system.%[1]s", log, suffix, columns))
	n.Exec(t, "TRUNCATE TABLE system."+log)
}

// tracedQuery runs the query "q" on both nodes, with spans and, if the server has that log, metrics. It returns the child's id.
func tracedQuery(t *testing.T, first, second *testcluster.Node) (child string, hasMetrics bool) {
	t.Helper()
	params := url.Values{"query_id": {"q"}, "query_profiler_cpu_time_period_ns": {"3000000000"}}
	hasMetrics = first.Query(t, "EXISTS system.query_metric_log") == "1\n"
	if hasMetrics {
		params.Set("query_metric_log_interval", "20")
	}
	queryInCallersTrace(t, first, "SELECT sum(number + sleepEachRow(0.01)) FROM cluster(default, numbers(10))", params)
	for _, n := range []*testcluster.Node{first, second} {
		awaitAnswer(t, n, "SELECT count() FROM system.processes WHERE initial_query_id = 'q'", "0")
		n.Exec(t, "SYSTEM FLUSH LOGS")
	}
	const latestChild = "SELECT query_id FROM system.query_log WHERE initial_query_id = 'q' AND query_kind = 'Select' LIMIT 1"
	return strings.TrimSpace(second.Query(t, latestChild)), hasMetrics
}

// noCode is an address near which the engine has no symbols. Tests add to it, and expectStacks takes it off.
const noCode = 0xa000000000

// insertStacks adds CPU rows of now whose stack is one address, in columns that every version has.
func insertStacks(t *testing.T, n *testcluster.Node, table, id string, address, count int) {
	t.Helper()
	n.Exec(t, fmt.Sprintf(`INSERT INTO system.%s (event_date, event_time, trace_type, thread_id, query_id, trace)
		SELECT today(), now(), 'CPU', number, '%s', [%d] FROM numbers(%d)`, table, id, noCode+address, count))
}

// expectStacks checks the folded stacks of the query "q", and returns stderr.
func expectStacks(t *testing.T, want, dsn string, args ...string) string {
	t.Helper()
	got := mustRun(t, append([]string{"flamegraph", "--format", "folded", "-o", "-", "q", "--dsn", dsn}, args...)...)
	if strings.ReplaceAll(got.stdout, fmt.Sprintf("%#x", noCode>>8), "0x") != want {
		t.Errorf("%s: got\n%swant\n%s%s", dsn, got.stdout, want, got.stderr)
	}
	return got.stderr
}

func TestTablesMayDifferBetweenRotationsAndReplicas(t *testing.T) {
	t.Parallel()
	checkDifferingTables(t, "", inProfile("like_23_8"))
}

// checkDifferingTables checks that a timeline and a profile, which read all four logs, stay the same when those are rotated.
func checkDifferingTables(t *testing.T, version string, logins ...login) {
	nodes := testcluster.Start(t, testcluster.Options{Version: version, Nodes: 2, Users: oldUsers}).Nodes
	first, second := nodes[0], nodes[1]
	child, hasMetrics := tracedQuery(t, first, second)
	insertStacks(t, first, "trace_log", "q", 0x10, 1)
	insertStacks(t, second, "trace_log", child, 0x20, 2)
	insertStacks(t, second, "trace_log", "another", 0x30, 4)
	timeline := func(dsn string) string { return mustRun(t, "timeline", "-o", "-", "q", "--dsn", dsn).stdout }
	withoutNotices := regexp.MustCompile(`(?s)"notices":\s*\[.*`)
	want := withoutNotices.ReplaceAllString(timeline(logins[0](first)), "")
	if !strings.Contains(want, "Handler") || hasMetrics && !strings.Contains(want, `"ph":"C"`) {
		t.Fatalf("the timeline lacks spans or metrics:\n%.3000s", want)
	}

	// The enums give the same names other numbers, and only one node has each of trace_log's tables.
	const traceColumns = "event_date, event_time, thread_id, query_id, trace, "
	rotateLog(t, first, "trace_log", "0", traceColumns+"CAST(toString(trace_type), 'Enum8(\\'CPU\\' = 0, \\'Real\\' = 1)') AS trace_type, toUInt64(size) AS size")
	rotateLog(t, second, "trace_log", "18446744073709551615", traceColumns+"trace_type, size")
	rotateLog(t, first, "query_log", "0", "* EXCEPT (http_user_agent) REPLACE (CAST(toString(type), 'Enum8(\\'QueryFinish\\' = 1, "+
		"\\'QueryStart\\' = 2, \\'ExceptionBeforeStart\\' = 4, \\'ExceptionWhileProcessing\\' = 3)') AS type)")
	rotateLog(t, second, "query_log", "0", "* REPLACE (CAST(Settings, 'Map(String, String)') AS Settings, toInt64(memory_usage) AS memory_usage)")
	rotateLog(t, second, "opentelemetry_span_log", "3", "* REPLACE (toString(kind) AS kind, CAST(attribute, 'Map(String, String)') AS attribute)")
	if hasMetrics {
		rotateLog(t, first, "query_metric_log", "0", "query_id, event_date, event_time, event_time_microseconds, toInt64(memory_usage) AS memory_usage, "+
			"COLUMNS('^ProfileEvent_(Selected|UserTime|SystemTime|OSReadBytes|Network)')")
	}
	// A copy of query_log must not make it seem that the query ran twice.
	first.Exec(t, "CREATE TABLE system.query_log_20240101 ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM system.query_log_0")

	for i, login := range logins {
		dsn := login(nodes[i%2])
		if got := withoutNotices.ReplaceAllString(timeline(dsn), ""); got != want {
			t.Errorf("%s: the timeline changed from\n%.3000s\nto\n%.3000s", dsn, want, got)
		}
		expectStacks(t, "0x10 1\n0x20 2\n", dsn, "--strict")
	}
}

func TestAReplicaWithoutLogsIsNamedAndTheRestAreRead(t *testing.T) {
	t.Parallel()
	checkReplicaWithoutLogs(t, "", 0, inProfile("like_24_8"))
}

func checkReplicaWithoutLogs(t *testing.T, version string, deadReplicas int, logins ...login) {
	nodes := testcluster.Start(t, testcluster.Options{
		Version: version, Nodes: 2, DeadReplicas: deadReplicas, Users: oldUsers,
		OmitLogs: map[int][]string{1: {"trace_log", "query_log", "opentelemetry_span_log", "query_metric_log"}},
	}).Nodes
	first, bare := nodes[0], nodes[1]
	queryInCallersTrace(t, first, "SELECT 1", url.Values{"query_id": {"q"}})
	awaitAnswer(t, first, "SELECT count() FROM system.processes WHERE query_id = 'q'", "0")
	first.Exec(t, "SYSTEM FLUSH LOGS")
	insertStacks(t, first, "trace_log", "q", 0x10, 1)
	rotateLog(t, first, "trace_log", "0", "event_date, event_time, trace_type, thread_id, query_id, trace")
	insertStacks(t, first, "trace_log", "q", 0x20, 2)

	for i, login := range logins {
		stderr := expectStacks(t, "0x10 1\n0x20 2\n", login(nodes[i%2]))
		if !strings.Contains(stderr, fmt.Sprintf(":%d has no table system.trace_log", bare.TCPPort)) {
			t.Errorf("the replica is not named:\n%s", stderr)
		}
		got := mustRun(t, "timeline", "-o", "-", "q", "--dsn", login(nodes[1-i%2]))
		if !strings.Contains(got.stdout, "HTTPHandler") {
			t.Errorf("the timeline lacks spans:\n%.3000s\n%s", got.stdout, got.stderr)
		}
	}
}

func TestACopyOfTheLogIsToldFromARotatedTable(t *testing.T) {
	t.Parallel()
	checkCopies(t, testcluster.Options{}, login(overNative))
}

func checkCopies(t *testing.T, options testcluster.Options, login login) {
	nodes := testcluster.Start(t, options).Nodes
	n, dsn := nodes[len(nodes)-1], login(nodes[0])
	insert := func(table string, address, secondsAgo int) {
		n.Exec(t, fmt.Sprintf(`INSERT INTO system.%s (event_date, event_time, timestamp_ns, trace_type, thread_id, query_id, trace)
			SELECT toDate(toDateTime('2026-03-01 12:00:00') - %d AS at), at, toUInt64(at) * 1000000000, 'CPU', 1, 'q', [%d]`,
			table, secondsAgo, noCode+address))
	}
	create := func(suffix string) string {
		n.Exec(t, "CREATE TABLE system.trace_log_"+suffix+" AS system.trace_log")
		return "trace_log_" + suffix
	}
	// The copy has a row that the original has lost since, and lacks the latest.
	copied := create("20240101")
	insert(copied, 0x10, 40)
	for _, table := range []string{"trace_log", copied} {
		insert(table, 0x20, 30)
		insert(table, 0x30, 20)
	}
	insert("trace_log", 0x40, 10)
	// A table that was renamed by hand has such a name too, and a clock may have been set back.
	insert(create("20230101"), 0x50, 50)
	insert(create("12345678901234567890"), 0x60, 20)

	const want = "0x10 1\n0x20 1\n0x30 1\n0x40 1\n0x50 1\n0x60 1\n"
	stderr := expectStacks(t, want, dsn, "--strict")
	if strings.Count(stderr, "[table-copied]") != 1 || !strings.Contains(stderr, "system.trace_log_20240101 on") {
		t.Errorf("the copy alone should be named:\n%s", stderr)
	}

	insert(copied, 0x70, 25)
	expectFailure(t, 1, "lacks 1 of the 3 rows compared", "q", "--strict", "--dsn", dsn)
}
