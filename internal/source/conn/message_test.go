package conn

import (
	"strings"
	"testing"
)

func TestShortenKeepsTheCause(t *testing.T) {
	t.Parallel()
	sql := "SELECT " + strings.Repeat("a + ", 500) + "b"
	for message, want := range map[string]string{
		"Unknown identifier b in scope SELECT b": "Unknown identifier b in scope SELECT b",
		"Unknown identifier b in scope " + sql + ". Maybe you meant: ['a']. (UNKNOWN_IDENTIFIER) (version 26.7.2.1)": "Unknown identifier b. Maybe you meant: ['a'] (UNKNOWN_IDENTIFIER)",
		"Missing columns: 'b' while processing query: '" + sql + "', required columns: 'b'":                          "Missing columns: 'b'.",
		"Received from db2:9000. DB::Exception: Memory limit. Stack trace:\n\n0. f @ 0x1\n1. g @ 0x2":                "Received from db2:9000. DB::Exception: Memory limit",
		"No room, Stack trace (when copying this message, always include the lines below):\n\n0. f @ 0x1":            "No room",
		strings.Repeat("é", 2000) + " ON system.trace_log":                                                           strings.Repeat("é", keptHead) + " … " + strings.Repeat("é", keptTail-20) + " ON system.trace_log",
	} {
		if got := shorten(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
