package intern

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
)

type row struct {
	at        int64
	addresses []uint64
}

// whole is a stack that reaches the thread's entry point in a library loaded at base.
func whole(at int64, leaf, base uint64) row {
	return row{at, []uint64{leaf, 0x500, base + 0x1ac3, base + 0x2850}}
}

// runsOf lists the leaves of each run.
func runsOf(rows []row) string {
	table := New()
	scope := table.Scope(Build{Replica: &chtrace.Replica{}})
	for _, r := range rows {
		var frames []*chtrace.Frame
		for _, address := range r.addresses {
			frames = append(frames, scope.Frame(address, false, "", ""))
		}
		table.Seen(scope.NewStack(frames), r.at, r.at)
	}
	trace := table.Finish()
	leaves := make([][]uint64, len(trace.Runs))
	for _, s := range trace.Stacks {
		i := slices.Index(trace.Runs, s.Run)
		leaves[i] = append(leaves[i], s.Frames[0].Address)
		slices.Sort(leaves[i])
	}
	return fmt.Sprint(leaves)
}

func TestRunsSplitAtRestartsInAnyOrderOfRows(t *testing.T) {
	t.Parallel()
	const a, b = 0x7f0000000000, 0x7f1000000000
	cut := func(at int64, leaf uint64) row { return row{at, []uint64{leaf, 0x600, 0x700}} }
	for _, tt := range []struct {
		name string
		rows []row
		want string
	}{
		{"one run", []row{whole(1, 1, a), whole(2, 2, a)}, "[[1 2]]"},
		{"restart", []row{whole(1, 1, b), whole(2, 2, b), whole(3, 3, a)}, "[[1 2] [3]]"},
		{"another entry point", []row{whole(1, 1, a), {2, []uint64{2, a + 0x3111, a + 0x4222}}}, "[[1 2]]"},
		{"cut stacks go by time", []row{cut(1, 1), whole(2, 2, a), cut(3, 3), whole(4, 4, b), cut(5, 5)}, "[[1 2 3] [4 5]]"},
		{"only cut stacks", []row{cut(1, 1), cut(2, 2)}, "[[1 2]]"},
		{"no times", []row{whole(0, 1, a), cut(0, 2), whole(0, 3, b), whole(0, 4, a)}, "[[1 2 4] [3]]"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for range 2 {
				if got := runsOf(tt.rows); got != tt.want {
					t.Errorf("got %s, want %s", got, tt.want)
				}
				slices.Reverse(tt.rows)
			}
		})
	}
}

func TestParseLineKnowsEachFormOfTheServer(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"a.cpp:12": "a.cpp|12|", "a.cpp:12:7": "a.cpp|12|", "a.cpp:0": "a.cpp|0|", "/usr/bin/clickhouse": "|0|/usr/bin/clickhouse", "": "|0|",
	} {
		file, line, object := parseLine(text)
		if got := fmt.Sprintf("%s|%d|%s", file, line, object); got != want {
			t.Errorf("parseLine(%q) = %s, want %s", text, got, want)
		}
	}
}
