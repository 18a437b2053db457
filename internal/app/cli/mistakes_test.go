package cli

import (
	"strings"
	"testing"
)

func TestMistakesGetAdviceThatWorks(t *testing.T) {
	t.Parallel()
	rows := savedAs(t, "rows.tsv", "trace_type\tquery_id\ttrace\nCPU\tq\t[1]\n")
	for name, tt := range map[string]struct {
		args   []string
		advice string
	}{
		"waits without Real rows": {[]string{"top", "-i", rows, "--by", "wait"}, "Pass --type CPU without --by wait\n"},
		"a misspelt id":           {[]string{"top", "-i", rows, "p"}, "chtrace queries lists what has rows"},
		"another command's flag":  {[]string{"doctor", "--dsn", "none", "-i", rows}, "unknown flag: -i\n"},
		"a file for a query":      {[]string{"record", "--dsn", "none", savedAs(t, "slow.sql", "SELECT 1")}, "Put --file before it"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := runChtrace(t, tt.args...); got.status == 0 || !strings.Contains(got.stderr, tt.advice) {
				t.Errorf("want a failure with %q, got status %d and:\n%s", tt.advice, got.status, got.stderr)
			}
		})
	}
}

func TestQueriesPeaksAreRankedWithoutShares(t *testing.T) {
	t.Parallel()
	rows := savedAs(t, "rows.tsv", "trace_type\tquery_id\tsize\ttrace\nMemoryPeak\tsmall\t100\t[1]\nMemoryPeak\tlarge\t300\t[1]\n")
	_, table, _ := strings.Cut(mustRun(t, "top", "-i", rows, "--type", "MemoryPeak", "--by", "query").stdout, "\n")
	if got, want := strings.Join(strings.Fields(table), " "), "Space Query 300 B large 100 B small"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
