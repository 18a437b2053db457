package cli

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestClusterSelectsExactly(t *testing.T) {
	t.Parallel()
	checkSelections(t, quickSuite)
}

func checkSelections(t *testing.T, running suite) {
	first, second := borrowNodes(t)
	dsn := first.DSN()
	id, decoy, plain, old := rand.Text(), rand.Text(), rand.Text(), rand.Text()
	decoyChild := distributed(t, first, second, decoy, nil)
	child := distributed(t, first, second, id, url.Values{"user": {"secret"}, "password": {testcluster.SecretPassword}})
	first.QueryWith(t, "SELECT 'needle.1' AS "+"x"+plain, url.Values{"query_id": {plain}})
	first.Exec(t, "INSERT INTO system.query_log (type, event_date, event_time, query_start_time, query_id, initial_query_id, is_initial_query) "+
		"SELECT 'QueryFinish', today() - 400, now() - INTERVAL 400 DAY AS at, at, '"+old+"', '"+old+"', 1")
	insertSamples(t, first, samples{id: id, leaf: "own", count: 3}, samples{id: id, leaf: "worker", count: 2, thread: 7},
		samples{id: id, leaf: "waiting", count: 4, typ: "Real"}, samples{id: decoy, leaf: "decoy", count: 11},
		samples{id: id + "0", leaf: "longer", count: 13}, samples{id: plain, leaf: "plain", count: 17}, samples{leaf: "idle", count: 19},
		samples{id: old, leaf: "old", count: 23, at: "now() - INTERVAL 400 DAY"}, samples{id: "unlogged", leaf: "earlier", count: 29, at: "now() - 3600"})
	insertSamples(t, second, samples{id: child, leaf: "child", count: 5}, samples{id: decoyChild, leaf: "decoyChild", count: 7})

	// Real queries of chtrace's own get samples too, which no case below may show.
	mustRun(t, "pprof", "-o", "-", "--dsn", dsn, id)
	const ours = "startsWith(initial_query_id, 'chtrace-read-') AND "
	insertSamples(t, first, samples{id: loggedID(t, first, ours+"is_initial_query"), leaf: "chtrace", count: 31})
	insertSamples(t, second, samples{id: loggedID(t, second, ours+"NOT is_initial_query"), leaf: "chtraceChild", count: 37})

	hash := strings.TrimSpace(first.Query(t, "SELECT any(normalized_query_hash) FROM system.query_log WHERE query_id = '"+plain+"'"))
	secondName := strings.TrimSpace(second.Query(t, "SELECT hostName() || ':' || toString(tcpPort())"))
	first.Exec(t, "CREATE OR REPLACE TABLE default.kept ENGINE = MergeTree ORDER BY () AS SELECT * FROM system.trace_log WHERE thread_id = 7")
	family := leaves{"own": 3, "worker": 2, "child": 5}
	secret := url.UserPassword("secret", testcluster.SecretPassword)
	for _, tt := range []struct {
		suite suite
		name  string
		args  []string
		want  leaves
	}{
		{quickSuite, "an id with its children", []string{id}, family},
		{slowSuite, "from the child's node", []string{id, "--dsn", second.DSN()}, family},
		{slowSuite, "over HTTP", []string{id, "--dsn", first.HTTPDSN()}, family},
		{quickSuite, "by host and port", []string{id, "--host", "127.0.0.1", "--port", strconv.Itoa(second.TCPPort), "--cluster", ""}, leaves{"child": 5}},
		{slowSuite, "a host keeps the port of the DSN", []string{id, "--host", "127.0.0.1", "--dsn", first.HTTPDSN()}, family},
		{slowSuite, "two ids", []string{id, plain}, leaves{"own": 3, "worker": 2, "child": 5, "plain": 17}},
		{slowSuite, "a child's id", []string{child}, leaves{"child": 5}},
		{quickSuite, "only children", []string{id, "--children", "only"}, leaves{"child": 5}},
		{slowSuite, "every child", []string{"--children", "only"}, leaves{"child": 5, "decoyChild": 7}},
		{quickSuite, "no children", []string{id, "--children", "none"}, leaves{"own": 3, "worker": 2}},
		{quickSuite, "the user's last query", []string{"--last", "--dsn", dsnAs(dsn, secret)}, family},
		{slowSuite, "the last query, after chtrace's own", []string{"--last", "--dsn", dsnAs(first.HTTPDSN(), secret)}, family},
		{quickSuite, "text, with children", []string{"--match", `^SELECT sum.*AS spread`}, leaves{"own": 3, "worker": 2, "child": 5, "decoy": 11, "decoyChild": 7}},
		{quickSuite, "the last 15 minutes", nil, leaves{"own": 3, "worker": 2, "child": 5, "decoy": 11, "decoyChild": 7, "longer": 13, "plain": 17, "idle": 19}},
		{quickSuite, "replica", []string{"--replica", secondName}, leaves{"child": 5, "decoyChild": 7}},
		{slowSuite, "a named cluster", []string{id, "--cluster", "default"}, family},
		{quickSuite, "this server alone", []string{id, "--cluster", ""}, leaves{"own": 3, "worker": 2}},
		{quickSuite, "a copy", []string{id, "--table", "default.kept"}, leaves{"worker": 2}},
		{slowSuite, "a read-only user", []string{id, "--user", "reader"}, family},
		{quickSuite, "a read-only user over HTTP", []string{id, "--user", "reader", "--dsn", first.HTTPDSN()}, family},
	} {
		if tt.suite == running {
			t.Run(tt.name, func(t *testing.T) { expectLeaves(t, tt.want, append([]string{"--dsn", dsn}, tt.args...)...) })
		}
	}

	// These rows are all on the first node. The quick suite asks that node alone, and the slow suite the cluster.
	server := map[suite][]string{quickSuite: {"--dsn", dsn, "--cluster", ""}, slowSuite: {"--dsn", dsn}}[running]
	for _, tt := range []struct {
		name string
		args []string
		want leaves
	}{
		{"an old id", []string{old}, leaves{"old": 23}},
		{"an id that query_log lacks", []string{"unlogged"}, leaves{"earlier": 29}},
		{"another type", []string{id, "--type", "real"}, leaves{"waiting": 4}},
		{"text", []string{"--match", `^SELECT 'needle\.\d'`}, leaves{"plain": 17}},
		{"hash", []string{"--query-hash", hash}, leaves{"plain": 17}},
		{"outside queries", []string{"--id-match", "^$"}, leaves{"idle": 19}},
		{"id pattern", []string{"--id-match", "^" + id + `\d$`}, leaves{"longer": 13}},
		{"a window", []string{"--since", "2h", "--until", "30m"}, leaves{"earlier": 29}},
		{"the 15 minutes before an end", []string{"--until", "55m"}, leaves{"earlier": 29}},
		{"thread", []string{id, "--thread", "7"}, leaves{"worker": 2}},
	} {
		t.Run(tt.name, func(t *testing.T) { expectLeaves(t, tt.want, slices.Concat(server, tt.args)...) })
	}
}

func TestARefusedFlushIsOnlyANotice(t *testing.T) {
	t.Parallel()
	first, second := sharedNodes(t)
	// Only a query of the last minute gets the notice.
	id := rand.Text()
	distributed(t, first, second, id, nil)
	first.Exec(t, "SYSTEM FLUSH LOGS query_log")
	insertSamples(t, first, samples{id: id, leaf: "fresh", count: 1})
	got := mustRun(t, "pprof", "-o", "-", "--strict", "--dsn", first.DSN(), "--user", "reader", id)
	if !strings.Contains(got.stderr, "[not-flushed]") {
		t.Errorf("no notice in:\n%s", got.stderr)
	}
}

func TestClusterIsReadOverTLS(t *testing.T) {
	t.Parallel()
	first, second := sharedNodes(t)
	id := rand.Text()
	child := distributed(t, first, second, id, nil)
	insertSamples(t, first, samples{id: id, leaf: "own", count: 3})
	insertSamples(t, second, samples{id: child, leaf: "child", count: 5})
	for scheme, port := range map[string]int{"clickhouse": first.TCPPort, "https": first.HTTPPort} {
		t.Run(scheme, func(t *testing.T) {
			address, _ := testcluster.TLSProxy(t, port)
			secure := fmt.Sprintf("%s://default@%s", scheme, address)
			expectFailure(t, 1, "cannot trust", id, "--secure", "--dsn", secure)
			expectLeaves(t, leaves{"own": 3, "child": 5}, id, "--dsn", secure+"?secure=true&skip_verify=true")
		})
	}
}

func TestClusterTakesAwkwardIDsAsText(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	insertSamples(t, first, samples{id: "decoy", leaf: "decoy", count: 1})
	// HTTP strips control characters from ids, so this one has no query behind it.
	ids := []string{"tab\tnew\nline"}
	insertSamples(t, first, samples{id: ids[0], leaf: "own", count: 1})
	for _, odd := range []string{"it's') OR 1 --", `back\slash\n\`, "{id:String} $1 ? @a %s", "日本語 &+=#", strings.Repeat("long", 40)} {
		id := rand.Text() + odd
		ids = append(ids, id)
		child := distributed(t, first, second, id, nil)
		insertSamples(t, first, samples{id: id[:min(len(id), 100)], leaf: "own", count: 1})
		insertSamples(t, second, samples{id: child, leaf: "child", count: 2})
	}
	for _, dsn := range []string{first.DSN(), first.HTTPDSN()} {
		expectLeaves(t, leaves{"own": 6, "child": 10}, append([]string{"--dsn", dsn}, ids...)...)
		expectLeaves(t, leaves{"own": 1}, "--dsn", dsn, "--id-match", `back\\slash\\n\\$`)
		expectLeaves(t, leaves{"own": 1}, "--dsn", dsn, "--id-match", "it's'\\)")
	}
}
