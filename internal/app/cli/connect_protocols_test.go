package cli

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestConnectCarriesOddRowsOnBothProtocols(t *testing.T) {
	t.Parallel()
	first, _ := borrowNodes(t)
	const frame = "DB::ExceptionKeepingTransform::work()"
	ids := []string{`it's "q"`, `back\slash\`, "tab\there", "new\nline", "what?", "{a:b}", "db.t::all_1_1_0"}
	var all []samples
	for i, id := range ids {
		all = append(all, samples{id: id, leaf: frame, count: 1 << i})
	}
	insertSamples(t, first, append(all, samples{id: "decoy", leaf: "decoy", count: 1})...)
	first.Exec(t, `INSERT INTO system.trace_log (event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, size, memory_context, entry_type, trace, symbols, lines)
		SELECT today(), now(), toUnixTimestamp64Nano(now64(9)), revision(), 'CPU', 1, 'edges', 0, -1, NULL,
			if(number = 0, [], [5000 + number]), if(number = 0, [], ['f' || toString(number)]), if(number = 0, [], ['']) FROM numbers(301)`)
	for name, dsn := range map[string]string{"native": first.DSN(), "http": first.HTTPDSN(), "proxy": first.StrictProxy(t) + "/clickhouse/"} {
		t.Run(name, func(t *testing.T) {
			// Each id has its own bit of the count, so the sum shows which ids were found.
			want := leaves{frame: 1<<len(ids) - 1}
			expectLeaves(t, want, append([]string{"--dsn", dsn, "--names", "full", "--cluster", ""}, ids...)...)
			got := folded(t, "edges", "--dsn", dsn, "--type", "CPU")
			for i := 1; i <= 300; i++ {
				if got[fmt.Sprint("f", i)] != 1 {
					t.Fatalf("f%d is missing from %v", i, got)
				}
			}
		})
	}
}

func TestConnectSendsOnlyDefaultSettings(t *testing.T) {
	t.Parallel()
	node := borrowNode(t)
	insertSamples(t, node, samples{id: "q", leaf: "f", count: 2})
	for _, user := range []string{"reader", "secret"} {
		password := map[string]string{"secret": testcluster.SecretPassword}[user]
		for _, dsn := range []string{node.DSN(), node.HTTPDSN()} {
			expectLeaves(t, leaves{"f": 2}, "q", "--dsn", dsn, "-u", user, "--password", password, "--timeout", "30", "--cluster", "")
		}
		// A bare request shows the settings that come from the user's profile. The server
		// adds one more by itself, even for the reader, who could not have sent it.
		node.QueryWith(t, "SELECT 1", url.Values{"user": {user}, "password": {password}, "query_id": {"bare-" + user}})
		node.Exec(t, "SYSTEM FLUSH LOGS")
		got := node.Query(t, fmt.Sprintf(`SELECT uniqExact(interface), groupUniqArrayArray(arrayFilter(name -> name != 'enable_producing_buckets_out_of_order_in_aggregation' AND NOT has(
			(SELECT any(mapKeys(Settings)) FROM system.query_log WHERE query_id = 'bare-%s'), name)
			AND NOT has((SELECT groupArray(concat(s.name, '=', s.default)) FROM system.settings AS s), concat(name, '=', Settings[name])), mapKeys(Settings)))
			FROM system.query_log WHERE user = '%[1]s' AND startsWith(query_id, 'chtrace-read-')`, user))
		if got != "2\t[]\n" {
			t.Errorf("%s: protocols and settings: %s", user, got)
		}
	}
}

func TestConnectFailsWhenTheServerDoes(t *testing.T) {
	t.Parallel()
	first := borrowNode(t)
	insertSamples(t, first, samples{id: "q", leaf: "f", count: 2}, samples{id: "q", leaf: "g", count: 3})
	view := "default.failing" + rand.Text()
	first.Exec(t, "CREATE VIEW "+view+" AS SELECT * REPLACE (arrayMap(a -> a + throwIf(symbols[1] = 'g', 'boom'), trace) AS trace) FROM system.trace_log")
	for scheme, port := range map[string]int{"clickhouse": first.TCPPort, "http": first.HTTPPort} {
		t.Run(scheme+"/an error after the first answers", func(t *testing.T) {
			expectFailure(t, 1, "boom", "q", "--dsn", fmt.Sprintf("%s://127.0.0.1:%d", scheme, port), "--table", view)
		})
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		stalling := testcluster.Relay(t, port, func(client io.Writer, server io.Reader) {
			io.CopyN(client, server, 300)
			<-t.Context().Done()
		})
		for name, address := range map[string]string{"at once": silent.Addr().String(), "after the greeting": stalling} {
			t.Run(scheme+"/a stall "+name, func(t *testing.T) {
				expectFailure(t, 1, address+" did not answer within 500ms", "q", "--dsn", scheme+"://reader@"+address, "--timeout", "500ms")
			})
		}
	}
}
