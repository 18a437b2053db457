package dump

import (
	"runtime"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
)

// A row just within the limit on length is the dearest way to pass the other limits.
func TestInputPastALimitIsRefusedInBoundedMemory(t *testing.T) {
	const (
		size          = 4 << 20
		mostAllocated = 40 * size // in all, not at once
		headerless    = "2020-09-10,2020-09-10 11:23:09,54428,Real,7,q,"
	)
	for _, c := range []struct{ name, start, repeated, end, want string }{
		{"TSV columns", "trace\n[1]", "\t", "\n", "limit of 4096 columns"},
		{"CSV columns", "trace,size\n[1]", ",", "\n", "limit of 4096 columns"},
		{"CSV columns in the first line", "[1]", ",", "\n", "not a trace_log dump"},
		{"JSON list", `["trace"]` + "\n[[1]", ",1", "]\n", "limit of 4096 columns"},
		{"JSON keys", `{"trace":[1]`, `,"":1`, "}\n", "limit of 4096 columns"},
		{"JSON meta", `{"meta":[{}`, ",{}", `],"data":[]}`, "limit of 4096 columns"},
		{"TSV frames", "trace\n[1", ",1", "]\n", "limit of 4096 frames"},
		{"JSON frames", `{"trace":[1`, ",1", "]}\n", "limit of 4096 frames"},
		{"frames without a header", headerless + `"[1`, ",1", "]\"\n", "not a trace_log dump"},
		{"pasted frames", "Row 1:\nsym: f", "\nf", "\n", "limit of 12288 lines"},
		{"folded frames", "a;b 1\nf", ";f", " 1\n", "limit of 4096 frames"},
	} {
		path := write(t, "d", c.start+strings.Repeat(c.repeated, size/len(c.repeated))+c.end)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := tryRead(chtrace.Selection{Detail: chtrace.Weighed}, path)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want it to say %q", c.name, err, c.want)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > mostAllocated {
			t.Errorf("%s: allocated %d times the file's size", c.name, allocated/size)
		}
	}
}

func TestRowsThatNeverEndAreRefused(t *testing.T) {
	filler := strings.Repeat("x", 1<<16) + "\n"
	for _, c := range []struct{ name, start, repeated, want string }{
		{"blank lines", "trace\n", strings.Repeat(" ", 1023) + "\n", "more blank lines than the limit"},
		{"an open quote", "trace,size\n\"", filler, "row is longer than the limit"},
		{"a JSON row", `{"symbols":[`, `"` + strings.TrimSpace(filler) + "\",\n", "row is longer than the limit"},
		{"a Vertical row", "Row 1:\nsym: ", filler, "row is longer than the limit"},
		{"a folded line", "a;b 1\n", "x", "line 2: the line is longer than the limit"},
	} {
		path := write(t, "d", c.start+strings.Repeat(c.repeated, 33<<20/len(c.repeated)))
		if _, _, err := tryRead(chtrace.Selection{Detail: chtrace.Weighed}, path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want it to say %q", c.name, err, c.want)
		}
	}
}
