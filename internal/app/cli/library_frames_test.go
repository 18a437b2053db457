package cli

import (
	"maps"
	"strings"
	"testing"
)

// By 26.11, a frame outside the server's executable has the address 0, and only symbols tells it from another.
func TestLibraryFramesWithoutAddressesKeepTheirNames(t *testing.T) {
	t.Parallel()
	node := borrowNode(t)
	node.Exec(t, `CREATE TABLE default.zeros ENGINE = MergeTree ORDER BY () AS
		SELECT '26.11.1.1' AS clickhouse_version, today() AS event_date, now() AS event_time, 'CPU' AS trace_type, 'q' AS query_id, *
		FROM values('trace Array(UInt64), symbols Array(LowCardinality(String)), lines Array(LowCardinality(String))',
			([0, 100, 0, 0], ['memcpy', 'DB::read', 'start_thread', 'clone'], ['', 'read.cpp:7', '', '']),
			([0, 100, 0, 0], ['memcpy', 'DB::read', 'start_thread', 'clone'], ['', 'read.cpp:7', '', '']),
			([0, 100, 0, 0], ['memmove', 'DB::read', 'start_thread', 'clone'], ['', 'read.cpp:7', '', '']),
			([0, 100, 0, 0], ['', 'DB::read', 'start_thread', 'clone'], ['', 'read.cpp:7', '', '']),
			([200, 0, 0], ['DB::sort', 'start_thread', 'clone'], ['', '', '']),
			([300, 0], [], []))`)
	want := map[string]int64{
		"clone;start_thread;DB::read;memcpy":    2,
		"clone;start_thread;DB::read;memmove":   1,
		"clone;start_thread;DB::read;[unknown]": 1,
		"clone;start_thread;DB::sort":           1,
		"[unknown];0x12c":                       1,
	}
	sh := newShell(t)
	server := []string{"q", "--dsn", node.DSN() + "?readonly=1&allow_introspection_functions=0", "--table", "default.zeros"}
	sh.mustRun(append([]string{"dump", "-o", "zeros.chtrace"}, server...)...)
	sh.Stdin = strings.NewReader(node.Query(t, "SELECT * FROM default.zeros FORMAT TSVWithNames"))
	for name, source := range map[string][]string{"server": server, "bundle": {"-i", "zeros.chtrace"}, "file": {"-i", "-"}} {
		if got := sh.folded(source...); !maps.Equal(got, want) {
			t.Errorf("the %s gave %v", name, got)
		}
	}
}
