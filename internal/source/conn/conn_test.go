package conn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func connect(t *testing.T, dsn string) *Conn {
	t.Helper()
	o, err := ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	c, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func count(t *testing.T, c *Conn, sql string) (rows int, err error) {
	err = c.Query(t.Context(), Statement{SQL: sql}, []any{new(uint64)}, func() error { rows++; return nil })
	return rows, err
}

func TestEveryTransportCarriesTheSame(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, testcluster.Options{}).Nodes[0]
	for name, dsn := range map[string]string{
		"native": node.DSN(), "http": node.HTTPDSN(), "gzip": node.HTTPDSN() + "?compress=gzip&enable_http_compression=1",
		"proxy": node.StrictProxy(t) + "/clickhouse/",
	} {
		c := connect(t, dsn)
		t.Run(name+"/parameters", func(t *testing.T) {
			t.Parallel()
			for _, want := range []string{"", `a'b"c`, `a\b\`, `\N`, `\t`, "a\tb\nc\r\x00", "a?b&c+d%20;$1@x", "{a:b}", "db.t::all_1", "é\xff"} {
				var one string
				var many []string
				s := Statement{SQL: "SELECT {one:String}, {many:Array(String)}", Params: Params{"one": want, "many": []string{want, "x"}}}
				if err := c.Query(t.Context(), s, []any{&one, &many}, nil); err != nil || one != want || !slices.Equal(many, []string{want, "x"}) {
					t.Errorf("%q came back as %q and %q: %v", want, one, many, err)
				}
			}
		})
		t.Run(name+"/tagged arguments and columns by name", func(t *testing.T) {
			t.Parallel()
			type place struct {
				Database string `param:"database"`
			}
			s := Bind("engine", struct {
				place
				Table string `param:"table"`
			}{place{"system"}, "one"})
			type inner struct {
				Engine string `column:"engine"`
			}
			row := struct {
				Absent string `column:"absent"`
				Two    uint8  `column:"two"`
				inner
			}{Absent: "kept"}
			s.SQL = "SELECT 1, *, 2 AS two FROM (" + s.SQL + ")"
			var one uint8
			err := c.Query(t.Context(), s, []any{&one, ByName{Row: &row}}, nil)
			if got := fmt.Sprint(one, row); err != nil || got != "1 {kept 2 {SystemOne}}" {
				t.Errorf("got %s, %v", got, err)
			}
			err = c.Query(t.Context(), Statement{SQL: "SELECT 3 AS three"}, []any{ByName{Row: &row}}, nil)
			if err == nil || !strings.Contains(err.Error(), `unexpected column "three"`) {
				t.Errorf("got %v", err)
			}
		})
		t.Run(name+"/NULL and negative enums", func(t *testing.T) {
			t.Parallel()
			var entry *string
			var context string
			var number int8
			var got []string
			s := Statement{SQL: `SELECT CAST(if(number = 1, 'Exit', NULL) AS Nullable(Enum8('Entry' = 0, 'Exit' = 1))),
				CAST(-1 AS Enum8('Unknown' = -1, 'Global' = 0)) AS c, toInt8(c) FROM numbers(3)`}
			err := c.Query(t.Context(), s, []any{&entry, &context, &number}, func() error {
				got = append(got, fmt.Sprint(entry != nil && *entry == "Exit", entry == nil, " ", context, " ", number))
				return nil
			})
			if want := []string{"false true Unknown -1", "true false Unknown -1", "false true Unknown -1"}; err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q, %v", got, err)
			}
		})
		t.Run(name+"/arrays of LowCardinality", func(t *testing.T) {
			t.Parallel()
			// Blocks of two rows: all empty, an empty first row, then indexes of one, two and four bytes.
			sizes := []int{0, 0, 0, 3, 300, 0, 70000, 1, 0, 0}
			s := Statement{Params: Params{"sizes": sizes}, Settings: map[string]any{"max_block_size": 2},
				SQL: "SELECT CAST(arrayMap(i -> toString(i), range({sizes:Array(UInt32)}[number + 1])) AS Array(LowCardinality(String))) FROM numbers(10)"}
			var names []string
			var got []int
			err := c.Query(t.Context(), s, []any{&names}, func() error {
				got = append(got, len(names))
				for i, name := range names {
					if name != fmt.Sprint(i) {
						return fmt.Errorf("name %d is %q", i, name)
					}
				}
				return nil
			})
			if err != nil || !slices.Equal(got, sizes) {
				t.Errorf("got %v, %v", got, err)
			}
		})
		t.Run(name+"/data that looks like an error", func(t *testing.T) {
			t.Parallel()
			want, got := "\r\n__exception__\r\nCode: 241. DB::Exception: no", ""
			if err := c.Query(t.Context(), Statement{SQL: "SELECT " + Quote(want)}, []any{&got}, nil); err != nil || got != want {
				t.Errorf("got %q, %v", got, err)
			}
		})
		t.Run(name+"/settings, also beside the text's own", func(t *testing.T) {
			t.Parallel()
			var got string
			s := Statement{SQL: "SELECT concat(demangle('_Z1fv'), getSetting('log_comment')) SETTINGS max_threads = 1 -- end",
				Settings: map[string]any{"allow_introspection_functions": 1, "log_comment": `'\`}}
			if err := c.Query(t.Context(), s, []any{&got}, nil); err != nil || got != `f()'\` {
				t.Errorf("got %q, %v", got, err)
			}
			s.Settings["allow_introspection_functions"] = 0
			if err := c.Query(t.Context(), s, []any{&got}, nil); !Refused(err) {
				t.Errorf("got %v", err)
			}
		})
		t.Run(name+"/an error in mid-stream", func(t *testing.T) {
			t.Parallel()
			rows, err := count(t, c, "SELECT sipHash64(number + throwIf(number = 900000, 'boom')) FROM numbers(1000000)")
			if rows == 0 || !HasCode(err, 395) || !strings.HasPrefix(Reason(err), "boom") || strings.Contains(err.Error(), "__exception__") {
				t.Errorf("%d rows, %v", rows, err)
			}
		})
		t.Run(name+"/the caller's error comes back as it is", func(t *testing.T) {
			t.Parallel()
			enough := errors.New("enough")
			if err := c.Query(t.Context(), Statement{SQL: "SELECT number FROM system.numbers"}, []any{new(uint64)}, func() error { return enough }); err != enough {
				t.Errorf("got %v", err)
			}
		})
	}

	const threeBlocks = "SELECT number FROM numbers(6) SETTINGS max_block_size = 2"
	for scheme, port := range map[string]int{"clickhouse": node.TCPPort, "http": node.HTTPPort} {
		t.Run(scheme+"/a cut at any byte is an error", func(t *testing.T) {
			t.Parallel()
			var limit atomic.Int64
			dsn := scheme + "://" + testcluster.Relay(t, port, func(client io.Writer, server io.Reader) { io.CopyN(client, server, limit.Load()) })
			// Every byte is tried while rows are arriving, so also each one between two blocks.
			partial, step := 0, int64(0)
			for ; ; limit.Add(step) {
				c := connect(t, dsn)
				rows, err := count(t, c, threeBlocks)
				c.Close()
				if err == nil {
					if rows != 6 || partial == 0 {
						t.Errorf("success at %d bytes with %d rows, after %d partial answers", limit.Load(), rows, partial)
					}
					return
				}
				if Refused(err) || limit.Load() > 1<<14 {
					t.Fatalf("at %d bytes: %v", limit.Load(), err)
				}
				step = 13
				if rows > 0 && rows < 6 {
					partial++
					step = 1
				}
			}
		})
	}

	t.Run("a block cut short is an error even if a proxy ends its answer properly", func(t *testing.T) {
		t.Parallel()
		whole := []byte(node.Query(t, "SELECT number FROM numbers(2) FORMAT Native"))
		for size := 1; size < len(whole); size++ {
			if err := readRows(&http.Response{Body: io.NopCloser(bytes.NewReader(whole[:size]))}, []any{new(uint64)}, func() error { return nil }); err == nil {
				t.Errorf("%d of %d bytes passed", size, len(whole))
			}
		}
	})

	t.Run("paths and addresses", func(t *testing.T) {
		t.Parallel()
		proxy, gone := node.StrictProxy(t), httptest.NewServer(nil)
		gone.Close()
		for dsn, want := range map[string]string{
			node.HTTPDSN() + "/system":                          "system",
			proxy + "/clickhouse":                               "default",
			proxy + "/clickhouse/?database=system":              "system",
			proxy + "/system?http_path=/clickhouse/":            "system",
			gone.URL + fmt.Sprint(",127.0.0.1:", node.HTTPPort): "default",
		} {
			var got string
			if err := connect(t, dsn).Query(t.Context(), Statement{SQL: "SELECT currentDatabase()"}, []any{&got}, nil); err != nil || got != want {
				t.Errorf("%s: got %q, %v", dsn, got, err)
			}
		}
	})

	t.Run("a timeout stops the query on the server", func(t *testing.T) {
		t.Parallel()
		for _, dsn := range []string{node.DSN(), node.HTTPDSN(), node.StrictProxy(t) + "/clickhouse/"} {
			c := connect(t, strings.Replace(dsn, "://", "://reader@", 1)+"?read_timeout=1s")
			if _, err := count(t, c, "SELECT number FROM numbers(1)"); err != nil {
				t.Fatal(err)
			}
			if _, err := count(t, c, "SELECT count() FROM system.numbers WHERE sipHash64(number) = 0"); err == nil || !strings.Contains(err.Error(), "within 1s") {
				t.Fatalf("%s: got %v", dsn, err)
			}
			for deadline := time.Now().Add(20 * time.Second); node.Query(t, "SELECT count() FROM system.processes WHERE user = 'reader'") != "0\n"; time.Sleep(50 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("%s: the query still runs", dsn)
				}
			}
		}
	})
}

func FuzzErrorAnswers(f *testing.F) {
	f.Add("Code: 60. DB::Exception: no such table")
	f.Add("\r\n__exception__\r\ntag\r\nCode: 1. x\n10 tag\r\n__exception__\r\n")
	f.Fuzz(func(t *testing.T, body string) {
		if readFailure(&http.Response{StatusCode: 500, Body: io.NopCloser(strings.NewReader(body))}) == nil {
			t.Error("a failure passed")
		}
	})
}
