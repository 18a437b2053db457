package testcluster

import "testing"

func TestPoolLendsEachClusterToOneTestAtATime(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	var pool Pool
	defer pool.Close()
	var used *Cluster
	t.Run("the first borrower leaves rows and a table", func(t *testing.T) {
		used = pool.Borrow(t)
		used.Nodes[0].Exec(t, "INSERT INTO system.trace_log (query_id) VALUES ('left')")
		used.Nodes[0].Exec(t, "CREATE TABLE default.left (x UInt8) ENGINE = Memory")
	})
	t.Run("the next gets its cluster without them", func(t *testing.T) {
		if pool.Borrow(t) != used {
			t.Fatal("an idle cluster was not reused")
		}
		n := used.Nodes[0]
		n.QueryWith(t, "SYSTEM FLUSH LOGS", unlogged)
		got := n.Query(t, `SELECT (SELECT count() FROM system.trace_log), (SELECT count() FROM system.query_log),
			(SELECT count() FROM system.tables WHERE database = 'default')`)
		if got != "0\t0\t0\n" {
			t.Errorf("samples, queries and tables: %q", got)
		}
		other := pool.Borrow(t)
		if other == used {
			t.Error("a cluster was lent twice at once")
		}
		other.Nodes[0].Stop()
	})
	if len(pool.idle) != 1 || pool.idle[0] != used {
		t.Errorf("%d clusters are idle, want only the one that still runs", len(pool.idle))
	}
}
