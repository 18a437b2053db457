package cli

// How a test gets a ClickHouse engine, cheapest first. With each of these it can call t.Parallel.
//
//   - sharedNodes: two nodes that other tests use meanwhile. The test selects rows by query ids of its own
//     (rand.Text), or keeps them in a privateTable and passes --table. It removes and stops nothing.
//   - borrowNode or borrowNodes: one or two nodes from a pool, with empty logs, for a test that reads all of
//     trace_log or query_log, as a time window, --last or an export does, or that needs fixed query ids.
//     It may create tables in the database "default", and may stop a node. It changes nothing else.
//   - testcluster.Start: new nodes, for a test that needs other users or settings, or alters a system table.
//
// Pooled nodes have the users default, secret, reader and odd. The subtests of a borrower should not be parallel:
// they would queue behind every other test, and the pool would start more clusters meanwhile.
//
// Commands cost more than nodes do: one that reads two nodes takes as much of the engine's CPU as starting them,
// and four times as much as one that reads a single node. So a test that repeats costly commands for each protocol,
// or for many like cases, keeps one of each kind here and has a twin in cluster_slow_test.go for the rest.

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// oddPassword is that of the user "odd".
const oddPassword = `p@ss/w?rd#%&'"\ é`

var oddUser = testcluster.User{Name: "odd", Password: oddPassword, Grants: []string{"GRANT SELECT ON *.*"}}

var (
	singleNodes = &testcluster.Pool{Options: testcluster.Options{Users: []testcluster.User{oddUser}}}
	nodePairs   = &testcluster.Pool{Options: testcluster.Options{Nodes: 2, Users: []testcluster.User{oddUser}}}
)

func init() { afterTests = append(afterTests, singleNodes.Close, nodePairs.Close) }

// sharedNodes returns the cluster that other tests use at the same time.
func sharedNodes(t testing.TB) (first, second *testcluster.Node) {
	t.Helper()
	nodes := nodePairs.Shared(t).Nodes
	return nodes[0], nodes[1]
}

// borrowNode returns a server with empty logs, which the test has to itself. Its cluster has no other node.
func borrowNode(t testing.TB) *testcluster.Node {
	t.Helper()
	return singleNodes.Borrow(t).Nodes[0]
}

// borrowNodes returns a cluster with empty logs, which the test has to itself.
func borrowNodes(t testing.TB) (first, second *testcluster.Node) {
	t.Helper()
	nodes := nodePairs.Borrow(t).Nodes
	return nodes[0], nodes[1]
}

// privateTable creates an empty copy of trace_log under a new name, and returns that name for --table.
func privateTable(t testing.TB, n *testcluster.Node) string {
	t.Helper()
	name := "default.t" + rand.Text()
	n.Exec(t, "CREATE TABLE "+name+" AS system.trace_log")
	return name
}

// A protocol gives the DSN of one of a node's interfaces, for the default user.
type protocol func(*testcluster.Node) string

var (
	overNative protocol = (*testcluster.Node).DSN
	overHTTP   protocol = (*testcluster.Node).HTTPDSN
)

// as returns the DSN for a user who has no password.
func (p protocol) as(user string, n *testcluster.Node) string { return dsnAs(p(n), url.User(user)) }

// A suite says whether a row of a table runs in make test or in make test-slow.
type suite int

const (
	quickSuite suite = iota
	slowSuite
)

// samples are rows whose stack is main and one leaf. By default they are CPU samples of now, on thread 1.
type samples struct {
	id, leaf      string
	count, thread int
	typ, at       string
}

func insertSamples(t testing.TB, n *testcluster.Node, all ...samples) {
	t.Helper()
	insertSamplesInto(t, n, "system.trace_log", all...)
}

func insertSamplesInto(t testing.TB, n *testcluster.Node, table string, all ...samples) {
	t.Helper()
	var selects []string
	for _, s := range all {
		selects = append(selects, fmt.Sprintf(`SELECT hostName(), toDate(%s AS at), at, toUnixTimestamp64Nano(toDateTime64(at, 9)), revision(), '%s', %d, %s,
			[4096 + cityHash64(%s AS leaf) %% 100000000, 1000], [leaf, 'main'], ['', ''] FROM numbers(%d)`,
			cmp.Or(s.at, "now()"), cmp.Or(s.typ, "CPU"), cmp.Or(s.thread, 1), conn.Quote(s.id), conn.Quote(s.leaf), s.count))
	}
	n.Exec(t, "INSERT INTO "+table+" (hostname, event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, trace, symbols, lines) "+
		strings.Join(selects, " UNION ALL "))
}

// distributed runs a query on both nodes, and returns the id of its child on the second.
func distributed(t testing.TB, first, second *testcluster.Node, id string, params url.Values) string {
	t.Helper()
	all := url.Values{"query_id": {id}}
	maps.Copy(all, params)
	first.QueryWith(t, "SELECT sum(number) AS spread FROM cluster(default, numbers(10))", all)
	return loggedID(t, second, "NOT is_initial_query AND query_kind = 'Select' AND initial_query_id = "+conn.Quote(id))
}

// loggedID returns the id of the latest query that meets a condition.
func loggedID(t testing.TB, n *testcluster.Node, condition string) string {
	t.Helper()
	n.Exec(t, "SYSTEM FLUSH LOGS query_log")
	id := n.Query(t, "SELECT query_id FROM system.query_log WHERE "+condition+" ORDER BY event_time_microseconds DESC LIMIT 1 FORMAT RawBLOB")
	if id == "" {
		t.Fatalf("query_log has no query where %s", condition)
	}
	return id
}

// leaves maps the leaves of samples to their counts.
type leaves map[string]int64

// leavesOf drops the frame main from folded stacks.
func leavesOf(stacks map[string]int64) leaves {
	got := leaves{}
	for stack, n := range stacks {
		got[strings.TrimPrefix(stack, "main;")] = n
	}
	return got
}

func expectLeaves(t *testing.T, want leaves, args ...string) {
	t.Helper()
	if got := leavesOf(folded(t, args...)); !maps.Equal(got, want) {
		t.Errorf("chtrace %q: got %v, want %v", args, got, want)
	}
}

func (s *shell) expectLeaves(want leaves, args ...string) {
	s.t.Helper()
	if got := leavesOf(s.folded(args...)); !maps.Equal(got, want) {
		s.t.Errorf("chtrace %q: got %v, want %v", args, got, want)
	}
}

// awaitAnswer repeats a query until it gives the wanted line.
func awaitAnswer(t testing.TB, n *testcluster.Node, sql, want string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for n.QueryWith(t, sql, url.Values{"log_queries": {"0"}}) != want+"\n" {
		if time.Now().After(deadline) {
			t.Fatalf("%s never gave %s", sql, want)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// pprofOutput runs pprof, and returns the profile and stderr.
func pprofOutput(t testing.TB, args ...string) (*pprof.Profile, string) {
	t.Helper()
	got := mustRun(t, slices.Concat([]string{"pprof", "-o", "-"}, args)...)
	p, err := pprof.Parse(bytes.NewReader([]byte(got.stdout)))
	if err != nil {
		t.Fatal(err)
	}
	return p, got.stderr
}

func dsnAs(dsn string, user *url.Userinfo) string {
	scheme, rest, _ := strings.Cut(dsn, "://")
	return scheme + "://" + user.String() + "@" + rest[strings.LastIndex(rest, "@")+1:]
}
