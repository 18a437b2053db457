package cli

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/source/files"
)

const memoryEpoch = 1700000000

// memoryDump saves rows that are written as: host build second query thread leaf ptr size kind. A - is empty.
func memoryDump(t *testing.T, typ string, rows ...string) string {
	t.Helper()
	text := "trace_type\thostname\tbuild_id\ttimestamp_ns\tquery_id\tthread_id\tsymbols\tptr\tsize\tincrement\tmemory_context\tevent\n"
	for _, row := range rows {
		var host, build, id, leaf, kind string
		var second, thread, ptr, size int64
		if _, err := fmt.Sscan(row, &host, &build, &second, &id, &thread, &leaf, &ptr, &size, &kind); err != nil {
			t.Fatal(row, err)
		}
		tracker, event := strings.Replace(kind, "-", "Unknown", 1), ""
		if typ == "ProfileEvent" {
			tracker, event = "Unknown", kind
		}
		text += fmt.Sprintf("%s\t%s\t%s\t%d\t%s\t%d\t['%s','main']\t%d\t%d\t%[9]d\t%s\t%s\n",
			typ, host, build, (memoryEpoch+second)*1e9, strings.Trim(id, "-"), thread, leaf, ptr, size, tracker, event)
	}
	return savedAs(t, "rows.tsv", text)
}

func TestMemoryQuestionsAreAnsweredFromFilesAndPipes(t *testing.T) {
	t.Parallel()
	story := []string{"a 01 1 q 1 small 8 100 -", "a 01 2 q 1 big 16 1000 -", "a 01 3 q 1 drop 16 -1000 -", "a 01 4 q 1 late 16 30 -"}
	handedOver := []string{"a 01 1 q 1 given 8 100 -", "a 01 2 q 1 kept 16 7 -", "a 01 9 other 2 drop 8 -100 -", "a 01 3 other 2 theirs 24 5 -",
		"a 01 500 other 2 drop 16 -7 -", "a 01 0 other 2 drop 16 -7 -"}
	restart := []string{"a 01 1 q 1 old 8 100 -", "a 02 5 q 1 drop 8 -100 -", "a 02 6 q 1 new 16 60 -"}
	peaks := []string{"a 01 1 q 1 early 0 400 Process", "a 01 2 q 1 top 0 900 Process", "a 01 3 q 1 again 0 900 Process", "a 01 2 q 1 top 0 5000 Global",
		"a 01 9 r 1 other 0 70 Process"}
	events := []string{"a 01 1 q 1 read 0 10 ReadBytes", "a 01 2 q 1 read 0 20 ReadBytes", "a 01 2 q 1 open 0 1 FileOpen"}
	for _, c := range []struct {
		name, typ, args string
		rows            []string
		want            leaves
		said            string
	}{
		{"bytes in a window without an id", "Memory", "--since 1700000002 --until 1700000003",
			[]string{"a 01 1 - 1 f 0 1 Global", "a 01 2 - 1 f 0 20 Global", "a 01 3 q 1 g 0 300 Global", "a 01 4 - 1 g 0 4000 Global"}, leaves{"f": 20, "g": 300}, "Global tracker"},
		{"allocated, freed and outstanding outside queries", "MemorySample", "--id-match ^$",
			[]string{"a 01 1 - 1 f 8 100 -", "a 01 2 - 1 f 16 30 -", "a 01 3 - 1 drop 16 -30 -", "a 01 3 q 1 g 24 9 -"}, leaves{"f": 130}, "130 B allocated, 30 B freed, 100 B outstanding"},
		{"all that was allocated by default", "MemorySample", "", story, leaves{"small": 100, "big": 1000, "late": 30}, "[unscaled]"},
		{"the end", "MemorySample", "--at end", story, leaves{"small": 100, "late": 30}, "2 sampled allocations unmatched"},
		{"the peak", "MemorySample", "--at peak", story, leaves{"small": 100, "big": 1000}, "sampled, in use at the peak of 2023-11-14 22:13:22 UTC"},
		{"a time", "MemorySample", "--at 1700000003", story, leaves{"small": 100}, "in use at 2023-11-14 22:13:23"},
		{"scaled objects", "MemorySample", "--weight inuse_objects --sample-probability 0.1", story, leaves{"small": 10, "late": 10}, "Estimated"},
		{"after filters", "MemorySample", "--focus small", story, leaves{"small": 100}, "(100 B, sampled, allocated by the end, after filters)"},
		{"one pointer on two hosts", "MemorySample", "--at end", []string{"a 01 1 q 1 f 8 100 -", "b 01 2 q 1 drop 8 -100 -"}, leaves{"f": 100}, "[unmatched-frees]"},
		{"freed under another id", "MemorySample", "q --at end", handedOver, leaves{"kept": 7}, "[freed-elsewhere]"},
		{"freed on another thread", "MemorySample", "--thread 1 --at end", handedOver, leaves{"kept": 7}, "[freed-elsewhere]"},
		{"own frees count once", "MemorySample", "q --at end", []string{"a 01 1 q 1 f 8 5 -", "a 01 2 q 1 g 8 5 -", "a 01 3 q 1 drop 8 -5 -"}, leaves{"f": 5}, "[frees-unseen]"},
		{"pairing stops at a restart", "MemorySample", "--at end", restart, leaves{"old": 100, "new": 60}, "[heap-restarted]"},
		{"a peak is of one run", "MemorySample", "--at peak", restart, leaves{"old": 100}, "[heap-restarted]"},
		{"another run's free", "MemorySample", "q --at end", []string{"a 01 1 q 1 old 8 100 -", "a 02 5 r 1 drop 8 -100 -"}, leaves{"old": 100}, "unmatched"},
		{"jemalloc's peak", "JemallocSample", "--at peak", []string{"a 01 1 - 1 f 8 524288 -", "a 01 2 - 1 drop 8 -524288 -", "a 01 3 - 1 g 8 64 -"},
			leaves{"f": 829411}, "[assumed-interval]"},
		{"jemalloc's interval", "JemallocSample", "--jemalloc-interval 1", story, leaves{"small": 100, "big": 1000, "late": 30}, "Estimated"},
		{"a peak is a level", "MemoryPeak", "q", peaks, leaves{"top": 900}, "highest level of the Process tracker"},
		{"peaks are not one total", "MemoryPeak", "", peaks, leaves{"top": 900, "other": 70}, "2 peaks, the highest 900 B"},
		{"the server's peak", "MemoryPeak", "--memory-context global", peaks, leaves{"top": 5000}, "Global tracker"},
		{"one event of several", "ProfileEvent", "--event readbytes", events, leaves{"read": 30}, "2 ProfileEvent rows (30 B, ReadBytes)"},
		{"the only event", "ProfileEvent", "", events[2:], leaves{"open": 1}, "FileOpen"},
		{"a newer type", "Quantum", "", story[:2], leaves{"small": 1, "big": 1}, "[unknown-type]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			args := append(strings.Fields(c.args), "--type", c.typ, "-i")
			reversed := slices.Clone(c.rows)
			slices.Reverse(reversed)
			expectLeaves(t, c.want, append(args, memoryDump(t, c.typ, reversed...))...)
			path := memoryDump(t, c.typ, c.rows...)
			sh := newShell(t)
			sh.Stdin = bytes.NewReader(contentOf(t, path))
			piped := leaves{}
			for stack, weight := range sh.folded(append(args, "-")...) {
				piped[strings.TrimPrefix(stack, "main;")] = weight
			}
			if !maps.Equal(piped, c.want) {
				t.Errorf("from a pipe: got %v, want %v", piped, c.want)
			}
			_, stderr := pprofOutput(t, append(args, path)...)
			if !strings.Contains(stderr, strings.Trim(c.said, "[]")) || strings.Contains(stderr, "leak") {
				t.Errorf("want %q and no word of leaks in:\n%s", c.said, stderr)
			}
		})
	}
}

func TestMemoryFlagsThatCannotWorkAreExplained(t *testing.T) {
	t.Parallel()
	samples := memoryDump(t, "MemorySample", "a 01 5 q 1 f 8 100 -", "a 01 6 r 1 f 16 -100 -")
	events := memoryDump(t, "ProfileEvent", "a 01 1 q 1 read 0 10 ReadBytes", "a 01 2 q 1 open 0 1 FileOpen")
	for _, c := range []struct {
		input, args, want string
		status            int
	}{
		{samples, "--at peak", "--type MemorySample", 2},
		{samples, "--type memorysample --at noon", "peak or end", 2},
		{samples, "--type memorysample --sample-probability 2", "such as 0.01", 2},
		{samples, "--type memorysample --at 1700000001", "before the selection's first", 1},
		{samples, "--type memorysample --weight space", "alloc_objects, alloc_space", 1},
		{samples, "--type memorysample r", "all frees", 1},
		{memoryDump(t, "MemorySample", "a 01 5 q 1 f 0 100 -"), "--type memorysample --at end", "no ptr", 1},
		{savedAs(t, "timeless", "size\tptr\ttrace\n5\t8\t[1]\n"), "--type memorysample --at peak", "timestamp_ns", 1},
		{events, "--type profileevent", "FileOpen, ReadBytes", 1},
		{events, "--event Read", "FileOpen, ReadBytes", 1},
	} {
		got := runChtrace(t, append(strings.Fields("pprof -o - "+c.args), "-i", c.input)...)
		if got.status != c.status || !strings.Contains(got.stderr, c.want) {
			t.Errorf("%s: want status %d and %q, got %d and %s", c.args, c.status, c.want, got.status, got.stderr)
		}
	}
}

func TestInstrumentedFunctionsAreLeavesWithSelfTime(t *testing.T) {
	t.Parallel()
	for _, stacks := range [][2]string{{"[16]\t['']", "[32,16]\t['','']"}, {"[16]\t['outer()']", "[32,16]\t['inner(int)','outer()']"}} {
		input := savedAs(t, "calls.tsv", fmt.Sprintf(strings.ReplaceAll(`trace_type|thread_id|timestamp_ns|function_name|entry_type|duration_nanoseconds|trace|symbols
Instrumentation|1|1700000000000100000|outer()|Entry|\N|%[1]s
Instrumentation|1|1700000000000110000|inner(int)|Entry|\N|%[2]s
Instrumentation|1|1700000000000130000|inner(int)|Exit|20000|%[2]s
Instrumentation|1|1700000000000140000|inner(int)|Entry|\N|%[2]s
Instrumentation|1|1700000000000150000|inner(int)|Exit|10000|%[2]s
Instrumentation|1|1700000000000200000|outer()|Exit|100000|%[1]s
`, "|", "\t"), stacks[0], stacks[1]))
		for weight, want := range map[string]leaves{"wall": {"outer": 70000, "inner": 30000}, "calls": {"outer": 1, "inner": 2}} {
			got := leaves{}
			for stack, n := range folded(t, "-i", input, "--type", "instrumentation", "--weight", weight) {
				if got[stack[strings.LastIndexByte(stack, ';')+1:]] += n; strings.Contains(stack, "inner;inner") {
					t.Errorf("the leaf is doubled in %s", stack)
				}
			}
			if !maps.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", weight, got, want)
			}
		}
	}
}

func TestOtherTypesAccompanyAProfileAndNeverFailIt(t *testing.T) {
	t.Parallel()
	const whole = "trace_type\tsize\tptr\tsymbols\nMemory\t5\t0\t['m']\nReal\t0\t0\t['r']\nMemorySample\t7\t8\t['s']\n"
	for _, c := range []struct {
		name, dump    string
		options       profile.Options
		pipe          bool
		want, noticed string
	}{
		{"asked first", whole, profile.Options{Type: chtrace.Memory}, false, "Memory:5 Real:1 MemorySample:7", ""},
		{"a pipe", whole + "CPU\t0\t0\t['c']\n", profile.Options{}, true, "CPU:1 Real:1 Memory:5", "types-left-out"},
		{"a column lacking", "trace_type\tsymbols\nCPU\t['c']\nMemory\t['m']\nReal\t['r']\n", profile.Options{}, false, "CPU:1 Real:1", "types-left-out"},
		{"no types", "trace\tsymbols\n[1]\t['c']\n", profile.Options{}, true, "CPU:1", "assumed-type"},
		{"folded stacks", "a;b 3\n", profile.Options{}, true, "CPU:3", "assumed-type"},
	} {
		src := files.Source{Paths: []string{savedAs(t, "dump", c.dump)}}
		if c.pipe {
			src = files.Source{Paths: []string{"-"}, Stdin: strings.NewReader(c.dump)}
		}
		all, err := profile.ReadAll(t.Context(), src, chtrace.Selection{}, c.options)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		var got []string
		for _, p := range all {
			got = append(got, fmt.Sprintf("%s:%d", p.Type, p.Total(p.Drawn)))
		}
		if strings.Join(got, " ") != c.want || !strings.Contains(fmt.Sprint(all[0].Notices), c.noticed) {
			t.Errorf("%s: got %v with %v, want %s with %q", c.name, got, all[0].Notices, c.want, c.noticed)
		}
	}
}
