package cluster_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// TestMain gives the example its cluster.
func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		// An example cannot skip itself.
		fmt.Println("--- SKIP: Example: -short leaves out the ClickHouse engine")
		must(flag.Set("test.skip", "^Example"))
		m.Run()
		return
	}
	c, err := testcluster.Launch(testcluster.Options{Nodes: 2})
	must(err)
	defer c.Close()
	// The engine has no profiler, so each replica is given its samples.
	for i, leaf := range []string{"DB::Aggregator::mergeBlocks()", "DB::MergeTreeReaderWide::readRows()"} {
		_, err := c.Nodes[i].Try(fmt.Sprintf(`INSERT INTO system.trace_log (event_date, event_time, trace_type, query_id, trace, symbols, lines)
			SELECT today(), now(), 'CPU', 'slow-report', [%d, 1000], ['%s', 'main'], ['', ''] FROM numbers(%d)`, 2000+i, leaf, 3+4*i), nil)
		must(err)
	}
	must(os.Setenv("CHTRACE_DSN", c.Nodes[0].DSN()))
	m.Run()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
