package testcluster

import (
	"embed"
	"fmt"
	"testing"
)

// shapes holds the definitions of logs as old versions have them. The columns of 23.10 are those that its engine
// lists, without aliases. Those of 22.8 are the same, less the columns that ClickHouse added in between.
//
//go:embed shapes/*.sql
var shapes embed.FS

// CreateOldLog creates the table system.TABLE with a shape such as "trace_log-22.8", as an upgrade leaves it behind.
func (n *Node) CreateOldLog(t testing.TB, table, shape string) {
	t.Helper()
	if err := n.createLog(table, shape); err != nil {
		t.Fatal(err)
	}
}

func (n *Node) createLog(table, shape string) error {
	definition, err := shapes.ReadFile("shapes/" + shape + ".sql")
	if err != nil {
		return err
	}
	_, err = n.Try("CREATE TABLE IF NOT EXISTS system."+table+" "+string(definition), nil)
	return err
}

// createServerTables creates what a server of 23.10 has and its clickhouse-local lacks: the logs, and the
// list of clusters. The cluster itself is in the node's configuration, and works.
func (n *Node) createServerTables() error {
	for _, log := range []string{"trace_log", "query_log", "opentelemetry_span_log"} {
		if err := n.createLog(log, log+"-23.10"); err != nil {
			return err
		}
	}
	_, err := n.Try(fmt.Sprintf(`CREATE VIEW IF NOT EXISTS system.clusters AS
		SELECT 'default' AS cluster, toUInt32(1) AS shard_num, toUInt32(1) AS replica_num,
			'127.0.0.1' AS host_name, toUInt16(%d) AS port, toUInt8(1) AS is_local`, n.ClusterPort), nil)
	return err
}
