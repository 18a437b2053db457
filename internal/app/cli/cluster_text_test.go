package cli

import (
	"crypto/rand"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// sqlHostileText has all that means something to SQL, to parameters, to the driver or to a template.
const sqlHostileText = `x') OR 1 --"\'\ {a:String} {{.X}} $1 ? @b %s;/*`

func TestHostileTextStaysAValue(t *testing.T) {
	t.Parallel()
	checkHostileText(t, overNative)
}

func checkHostileText(t *testing.T, over protocol) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, DeadReplicas: 1})
	first, second := c.Nodes[0], c.Nodes[1]
	insertSamples(t, first, samples{id: "decoy", leaf: "decoy", count: 1})
	ids := []string{sqlHostileText, "nul\x00l", "bad\xff\xc3", "line\r\nbreak\t", `\N`, `tail\`, "[']", "NULL", strings.Repeat("é", 80)[:99]}
	for i, id := range ids {
		insertSamples(t, c.Nodes[i%2], samples{id: id, leaf: "own", count: 1})
	}
	table := "t" + strings.ReplaceAll(sqlHostileText, ".", "")
	first.Exec(t, "CREATE DATABASE odd")
	first.Exec(t, "CREATE TABLE odd.`"+strings.ReplaceAll(table, `\`, `\\`)+"` ENGINE = Memory AS SELECT * FROM system.trace_log WHERE query_id = 'decoy'")
	lines := rand.Text()
	first.QueryWith(t, "SELECT "+conn.Quote(sqlHostileText)+" AS first,\n2 AS x"+lines, url.Values{"query_id": {lines}})
	insertSamples(t, first, samples{id: lines, leaf: "matched", count: 1})
	second.Exec(t, "SYSTEM FLUSH LOGS")

	dsn := over(first)
	t.Run("ids, on the way to both replicas", func(t *testing.T) {
		expectLeaves(t, leaves{"own": int64(len(ids))}, append([]string{"--dsn", dsn}, ids...)...)
		saved := filepath.Join(t.TempDir(), "out.chtrace")
		mustRun(t, append([]string{"dump", "--dsn", dsn, "-o", saved}, ids...)...)
		for _, id := range ids {
			expectLeaves(t, leaves{"own": 1}, "-i", saved, id)
		}
	})
	alone := func(args ...string) []string { return append(args, "--dsn", dsn, "--cluster", "") }
	t.Run("patterns", func(t *testing.T) {
		expectLeaves(t, leaves{"own": 1}, alone("--id-match", "^"+regexp.QuoteMeta(sqlHostileText)+"$")...)
		expectLeaves(t, leaves{"own": 1}, "--dsn", dsn, "--id-match", "nul\x00")
		expectLeaves(t, leaves{"matched": 1}, alone("--match", "^SELECT "+regexp.QuoteMeta(conn.Quote(sqlHostileText)))...)
	})
	t.Run("a dot means what it does for a file", func(t *testing.T) {
		expectLeaves(t, leaves{"matched": 1}, alone("--match", "first,.2 AS x"+lines)...)
		saved := filepath.Join(t.TempDir(), "out.chtrace")
		mustRun(t, alone("dump", lines, "--include-query-text", "-o", saved)...)
		top := []string{"top", "--match", "first,.2 AS x" + lines}
		if live, file := runChtrace(t, alone(top...)...), runChtrace(t, append(top, "-i", saved)...); live.status != file.status {
			t.Errorf("the server: %+v\nits bundle: %+v", live, file)
		}
	})
	t.Run("names", func(t *testing.T) {
		expectLeaves(t, leaves{"decoy": 1}, alone("--table", "odd."+table)...)
		for _, name := range []string{sqlHostileText, "a\x00b", "a\nb"} {
			expectFailure(t, failed, "Check --table", alone("--table", "odd."+name)...)
		}
		expectFailure(t, failed, "Check --table", alone("--table", "a\xff")...)
		expectFailure(t, failed, "has no cluster", "--dsn", dsn, "--cluster", "a\xff\x00"+sqlHostileText)
	})
	t.Run("record", func(t *testing.T) {
		r := recording{"recorded" + sqlHostileText + "\xff", filepath.Join(t.TempDir(), "out")}
		insertSamples(t, first, samples{id: r.id, leaf: "hot", count: 7, typ: "Real"})
		mustRun(t, r.args(dsn, "--event", `a') --\`, "SELECT 1")...)
		if got := r.logged(t, first, "Settings['trace_profile_events_list']"); got != `a') --\` {
			t.Errorf("the setting arrived as %q", got)
		}
	})
}
