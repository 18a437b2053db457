package cluster_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/cluster"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// A Client can be the key of a map.
var _ map[cluster.Client]bool

func open(t *testing.T, dsn string, options cluster.Options) *cluster.Client {
	t.Helper()
	client, err := cluster.Open(t.Context(), dsn, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

// read returns the number of rows of the query q, and the codes of the notices.
func read(t *testing.T, src chtrace.Source) (rows int64, codes []string, err error) {
	sel := chtrace.Selection{QueryIDs: []string{"q"}, NoFlush: true}
	trace, err := src.Read(t.Context(), sel, func(e *chtrace.Event) error {
		rows += e.Count
		return nil
	})
	if err != nil {
		return 0, nil, err
	}
	for _, n := range trace.Notices {
		codes = append(codes, n.Code)
	}
	return rows, codes, nil
}

func expectRead(t *testing.T, when string, src chtrace.Source, wantRows int64, wantCodes ...string) {
	t.Helper()
	rows, codes, err := read(t, src)
	if err != nil || rows != wantRows || !slices.Equal(codes, wantCodes) {
		t.Errorf("%s: got %d rows, notices %q and error %v, want %d rows and %q", when, rows, codes, err, wantRows, wantCodes)
	}
}

func TestAClientOutlivesTheRestartOfAReplica(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2}).Nodes
	first, second := nodes[0], nodes[1]
	for _, n := range nodes {
		n.Exec(t, `INSERT INTO system.trace_log (event_date, event_time, trace_type, query_id, trace, symbols, lines)
			SELECT today(), now(), 'CPU', 'q', [1000], ['main'], ['']`)
	}
	// This row has no build id, so only the process that wrote it may name its address.
	second.Exec(t, `CREATE TABLE default.copy ENGINE = MergeTree ORDER BY tuple() AS
		SELECT today() AS event_date, now() - uptime() - 1 AS event_time, revision() AS revision,
			'CPU' AS trace_type, 'q' AS query_id, [toUInt64(0x7f0000001000)] AS trace`)
	ofCopy := open(t, second.HTTPDSN(), cluster.Options{Cluster: new(""), Table: "default.copy"})
	expectRead(t, "the copy before the restart", chtrace.Resolved(ofCopy, ofCopy), 1)
	openedBefore := open(t, first.DSN(), cluster.Options{})

	// Start times are rounded, so two processes can be told apart only if they start some seconds apart.
	for second.Query(t, "SELECT uptime() >= 3") != "1\n" {
		time.Sleep(200 * time.Millisecond)
	}
	second.Stop()
	if _, _, err := read(t, openedBefore); err == nil || !strings.Contains(err.Error(), "Try again") {
		t.Errorf("the first read after the loss: got %v", err)
	}
	expectRead(t, "trying again", openedBefore, 1, "replica-unavailable")
	openedMeanwhile := open(t, first.DSN(), cluster.Options{})

	second.Restart(t)
	expectRead(t, "after the return", openedMeanwhile, 2)
	expectRead(t, "the copy after the restart", chtrace.Resolved(ofCopy, ofCopy), 1, "other-build")
}
