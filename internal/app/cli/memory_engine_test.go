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

// insertAllocations takes a statement that gives id, microsecond, leaf, pointer and bytes.
func insertAllocations(t *testing.T, n *testcluster.Node, rows string) {
	t.Helper()
	n.Exec(t, `INSERT INTO system.trace_log (hostname, event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, ptr, size, trace, symbols, lines)
		SELECT hostName(), toDate(now() - 5 AS at), at, toUInt64(at) * 1000000000 + microsecond * 1000, revision(), 'MemorySample', 1, id, pointer, bytes,
			[4096 + leaf, 1000], ['f' || toString(leaf), 'main'], ['', ''] FROM (`+rows+`)`)
}

func TestUnscaledHeapsAgreeWithTheEnginesFlameGraph(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	var want int64
	for i, n := range []*testcluster.Node{first, second} {
		// Both nodes reuse the same pointers, and stop at different turns. The last rows free what nobody allocated.
		insertAllocations(t, n, fmt.Sprintf(`SELECT 'q' AS id, number AS microsecond, cityHash64(number) %% 7 AS leaf, 8 + number %% 97 AS pointer,
			toInt64(100 + number %% 97 + intDiv(number, 194) %% 3) * if(intDiv(number, 97) %% 2 = 0, 1, -1) AS bytes FROM numbers(%d)
			UNION ALL SELECT 'q', 9000 + number, 1, 5000 + number, -64 FROM numbers(5)`, 2000+100*i))
		for line := range strings.Lines(n.QueryWith(t, "SELECT arrayJoin(flameGraph(trace, size, ptr)) FROM system.trace_log WHERE trace_type = 'MemorySample' FORMAT TSV",
			url.Values{"allow_introspection_functions": {"1"}})) {
			bytes, err := strconv.ParseInt(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			want += bytes
		}
	}
	var got int64
	for _, bytes := range folded(t, "--dsn", first.DSN(), "--type", "MemorySample", "--at", "end", "--sample-probability", "1") {
		got += bytes
	}
	if got != want || want == 0 {
		t.Errorf("got %d bytes in use; flameGraph() has %d", got, want)
	}
}

func TestAQuerysHeapIsScaledByItsSettingAndFreedByOthers(t *testing.T) {
	t.Parallel()
	first := borrowNode(t)
	id := rand.Text()
	first.QueryWith(t, "SELECT 1", url.Values{"query_id": {id}, "memory_profiler_sample_probability": {"0.25"}})
	first.Exec(t, "SYSTEM FLUSH LOGS")
	insertAllocations(t, first, fmt.Sprintf(`SELECT * FROM values('id String, microsecond UInt64, leaf UInt64, pointer UInt64, bytes Int64',
		('%[1]s', 1, 1, 8, 100), ('%[1]s', 2, 2, 16, 7), ('', 3, 3, 8, -100), ('other', 4, 4, 24, 9))`, id))
	server := []string{id, "--dsn", first.DSN(), "--type", "MemorySample", "--at"}
	expectLeaves(t, leaves{"f2": 28}, slices.Concat(server, []string{"end"})...)
	expectLeaves(t, leaves{"f1": 400, "f2": 28}, slices.Concat(server, []string{"peak"})...)

	bundle := savedAs(t, "q.chtrace", mustRun(t, "dump", id, "--dsn", first.DSN(), "-o", "-").stdout)
	if _, stderr := pprofOutput(t, "-i", bundle, "--type", "MemorySample", "--at", "end"); !strings.Contains(stderr, "frees-unseen") {
		t.Errorf("a bundle of one query does not say that it lacks others' frees:\n%s", stderr)
	}
}
