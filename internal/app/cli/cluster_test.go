package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// oddPassword is that of the user "odd".
const oddPassword = `p@ss/w?rd#%&'"\ é`

var launchTwoNodes = sync.OnceValues(func() (*testcluster.Cluster, error) {
	c, err := testcluster.Launch(testcluster.Options{Nodes: 2,
		Users: []testcluster.User{{Name: "odd", Password: oddPassword, Grants: []string{"GRANT SELECT ON *.*"}}}})
	if err == nil {
		afterTests = append(afterTests, c.Close)
	}
	return c, err
})

// twoNodes returns the shared cluster, with empty trace logs. Its tests may not run in parallel.
func twoNodes(t testing.TB) (first, second *testcluster.Node) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the ClickHouse engine")
	}
	c, err := launchTwoNodes()
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range c.Nodes {
		n.Exec(t, "TRUNCATE TABLE system.trace_log")
	}
	return c.Nodes[0], c.Nodes[1]
}

// samples are rows whose stack is main and one leaf. By default they are CPU samples of now, on thread 1.
type samples struct {
	id, leaf      string
	count, thread int
	typ, at       string
}

func insertSamples(t testing.TB, n *testcluster.Node, all ...samples) {
	t.Helper()
	var selects []string
	for _, s := range all {
		selects = append(selects, fmt.Sprintf(`SELECT hostName(), toDate(%s AS at), at, toUnixTimestamp64Nano(toDateTime64(at, 9)), revision(), '%s', %d, %s,
			[4096 + cityHash64(%s AS leaf) %% 100000000, 1000], [leaf, 'main'], ['', ''] FROM numbers(%d)`,
			cmp.Or(s.at, "now()"), cmp.Or(s.typ, "CPU"), cmp.Or(s.thread, 1), conn.Quote(s.id), conn.Quote(s.leaf), s.count))
	}
	n.Exec(t, "INSERT INTO system.trace_log (hostname, event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, trace, symbols, lines) "+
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

func expectLeaves(t *testing.T, want leaves, args ...string) {
	t.Helper()
	got := leaves{}
	for stack, n := range folded(t, args...) {
		got[strings.TrimPrefix(stack, "main;")] = n
	}
	if !maps.Equal(got, want) {
		t.Errorf("chtrace %q: got %v, want %v", args, got, want)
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
