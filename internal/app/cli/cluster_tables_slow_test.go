//go:build slow

package cli

import (
	"fmt"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestSlowTablesMayDifferUnderEverySetting(t *testing.T) {
	t.Parallel()
	checkDifferingTables(t, "", inProfile("like_24_8"), inDSN(overHTTP, "enable_analyzer=0"), inProfile("reader"))
}

func TestSlowAReplicaWithoutLogsBesideADeadOne(t *testing.T) {
	t.Parallel()
	checkReplicaWithoutLogs(t, "", 1, inDSN(overNative, "compatibility=23.8"), inDSN(overHTTP, "compatibility=24.8"))
}

func TestSlowACopyOnOneReplica(t *testing.T) {
	t.Parallel()
	checkCopies(t, testcluster.Options{Nodes: 2, Users: oldUsers}, inProfile("old_analyzer"))
}

// ClickHouse Cloud leaves a table behind at most upgrades, and each replica has numbers of its own.
func TestSlowADozenRotatedTablesWithLongNumbers(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2}).Nodes
	columns := []string{"size", "size|ptr", "size|ptr|hostname", ".*"}
	for i, n := range nodes {
		for age := range 12 {
			table := fmt.Sprintf("system.trace_log_1844674407370955%02d%02d", i, age)
			n.Exec(t, "CREATE TABLE "+table+" ENGINE = MergeTree ORDER BY tuple() AS SELECT "+
				"COLUMNS('^(event_date|event_time|trace_type|query_id|trace|"+columns[age%len(columns)]+")$') FROM system.trace_log")
			n.Exec(t, fmt.Sprintf("INSERT INTO %s (event_date, event_time, trace_type, query_id, trace) "+
				"SELECT today() - %d, now() - 86400 * %[2]d, 'CPU', 'q', [%d]", table, age, noCode+0x10<<i))
		}
	}
	expectStacks(t, "0x10 12\n0x20 12\n", overNative.as("reader", nodes[0]), "--strict")
}
