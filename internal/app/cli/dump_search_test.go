package cli

import (
	"net/url"
	"strings"
	"testing"
)

func TestBundleSearchesItsQueries(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	child := distributed(t, first, second, "searched-parent", nil)
	first.QueryWith(t, "SELECT 'searched literal'", url.Values{"query_id": {"searched-other"}})
	insertSamples(t, first, samples{id: "searched-other", leaf: "other", count: 2})
	insertSamples(t, second, samples{id: child, leaf: "child", count: 4})
	bundle := dumpedBundle(t, "--dsn", first.DSN(), "--include-query-text")
	hash := listedQueries(t, "-i", bundle).Queries[0].Hash
	expectLeaves(t, leaves{"child": 4}, "-i", bundle, "--query-hash", hash)
	expectLeaves(t, leaves{"child": 4}, "-i", bundle, "--children", "only")
	expectLeaves(t, leaves{"child": 4}, "-i", bundle, "--match", "AS spread")
	expectLeaves(t, leaves{"other": 2}, "-i", bundle, "--match", "searched lit")
	// The window's last query is the insert of the samples.
	expectLeaves(t, leaves{"other": 2}, "-i", dumpedBundle(t, "--dsn", first.DSN(), "searched-parent", "searched-other"), "--last")
	for want, input := range map[string]string{
		"--include-query-text":    dumpedBundle(t, "-i", bundle),
		"bundle was made without": dumpedBundle(t, "-i", insertedRows),
		"a dump file lacks":       insertedRows,
	} {
		if got := runChtrace(t, "queries", "-i", input, "--match", "x"); got.status != failed || !strings.Contains(got.stderr, want) {
			t.Errorf("want %q, got %s", want, got.stderr)
		}
	}
}
