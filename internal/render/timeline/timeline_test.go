package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/internal/analysis/queryspans"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

var workload = dump.Files("../../../testdata/workload/rows.tsv.zst")

// requestsOf returns the requests of a source of rows.
func requestsOf(src chtrace.Source) request.Source { return queryspans.Source{Rows: plan.Adapt(src)} }

type sourceFunc func(visit func(*chtrace.Event) error) (*chtrace.Trace, error)

func (f sourceFunc) Read(_ context.Context, _ chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	return f(visit)
}

// shuffled returns the workload's rows in another order, with each stack changed by edit.
func shuffled(seed uint64, edit func(*chtrace.Stack)) chtrace.Source {
	return sourceFunc(func(visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
		var events []chtrace.Event
		trace, err := workload.Read(context.Background(), chtrace.Selection{Detail: chtrace.EachRow}, func(e *chtrace.Event) error {
			events = append(events, *e)
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, s := range trace.Stacks {
			edit(s)
		}
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(events)) {
			if err := visit(&events[i]); err != nil {
				return nil, err
			}
		}
		return trace, nil
	})
}

// A nest is a thread on which a function calls itself to some depth, some number of times.
type nest struct {
	host, threadName, query, function string
	thread                            uint64
	depth, times                      int
}

func nests(list ...nest) chtrace.Source {
	return sourceFunc(func(visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
		table := intern.New()
		replicas := map[string]*chtrace.Replica{}
		for _, n := range list {
			if replicas[n.host] == nil {
				replicas[n.host] = &chtrace.Replica{Name: n.host}
			}
			r := replicas[n.host]
			scope := table.Scope(intern.Build{Replica: r})
			table.NameThread(r, n.thread, n.threadName, 0)
			var stacks []*chtrace.Stack
			for level := range n.depth {
				var list []*chtrace.Frame
				for i := range min(level+10, 45) {
					list = append(list, scope.Frame(uint64(1+max(i-level, 0)), false, n.function, ""))
				}
				stacks = append(stacks, scope.NewStack(list))
			}
			e := chtrace.Event{Type: chtrace.Instrumentation, Query: table.Query(r, n.query), Thread: table.Thread(r, n.thread),
				Count: 1, Time: 1_700_000_000_000_001_000, Probe: table.Probe(n.function, "profile")}
			rows, start := int64(2*n.depth*n.times), e.Time
			for k := range rows {
				i := int(k * 1_299_709 % rows) // a prime stride scatters the rows
				level := i % (2 * n.depth)
				if e.Exit, e.Duration = level >= n.depth, -1; e.Exit {
					level = 2*n.depth - 1 - level
					e.Duration = int64(2*(n.depth-level)-1) * 3000
				}
				e.Stack = stacks[level]
				e.Time = start + int64(i)*3000
				if err := visit(&e); err != nil {
					return nil, err
				}
			}
		}
		return table.Finish(), nil
	})
}

func write(t testing.TB, src chtrace.Source, opts Options) (*Timeline, []byte) {
	t.Helper()
	return render(t, requestsOf(src), opts)
}

type chromeEvent struct {
	Ph, Name string
	Ts       float64
	Pid, Tid int
	Args     map[string]any
}

type chromeFile struct {
	TraceEvents []chromeEvent
	OtherData   struct{ Notices []chtrace.Notice }
}

// A slice is a call as calls.tsv describes it. Parents count within the thread.
type slice struct {
	query, function string
	parent          int
	incomplete      bool
}

// parse checks the rules that the viewers need, and returns the slices by thread id.
func parse(t *testing.T, data []byte) (chromeFile, map[int][]slice) {
	t.Helper()
	var file chromeFile
	if err := json.Unmarshal(data, &file); err != nil || !utf8.Valid(data) {
		t.Fatalf("not JSON in UTF-8: %v", err)
	}
	threads := map[int][]slice{}
	var open []int
	var names []string
	var last float64
	for _, e := range file.TraceEvents {
		if e.Ph == "M" {
			last = -1
			continue
		}
		if e.Ph == "C" || e.Ph == "s" || e.Ph == "f" {
			continue
		}
		if e.Ts <= last || e.Ts > 1e9 || e.Pid <= 0 || e.Tid <= 0 || e.Tid >= 1<<31 || e.Ph == "B" && e.Args != nil {
			t.Fatalf("after time %v, a viewer would misread %+v", last, e)
		}
		last = e.Ts
		switch top := len(open) - 1; e.Ph {
		case "B":
			s := slice{parent: -1}
			if top >= 0 {
				s.parent = open[top]
			}
			open, names = append(open, len(threads[e.Tid])), append(names, e.Name)
			threads[e.Tid] = append(threads[e.Tid], s)
		case "E":
			if names[top] != e.Name {
				t.Fatalf("%q ends %q", e.Name, names[top])
			}
			s := &threads[e.Tid][open[top]]
			s.query, _ = e.Args["query_id"].(string)
			s.function, _ = e.Args["function"].(string)
			s.incomplete = e.Args["incomplete"] == true
			open, names = open[:top], names[:top]
		}
	}
	if len(open) > 0 {
		t.Fatalf("left open: %q", names)
	}
	return file, threads
}

// trueCalls reads what the workload recorded apart from XRay.
func trueCalls(t *testing.T) map[int][]slice {
	t.Helper()
	data, err := os.ReadFile("../../../testdata/workload/calls.tsv")
	if err != nil {
		t.Fatal(err)
	}
	threads, position := map[int][]slice{}, map[string]int{"-1": -1}
	for i, line := range slices.Collect(strings.Lines(string(data))) {
		f := strings.Split(strings.TrimSpace(line), "\t")
		thread, err := strconv.Atoi(f[1])
		if err != nil {
			t.Fatal(err)
		}
		position[strconv.Itoa(i)] = len(threads[thread])
		threads[thread] = append(threads[thread], slice{f[0], f[2], position[f[4]], f[5] == "1"})
	}
	return threads
}

func codes(notices []chtrace.Notice) (list []string) {
	for _, n := range notices {
		list = append(list, n.Code)
	}
	return list
}

func TestRealRowsGiveTheTrueCalls(t *testing.T) {
	t.Parallel()
	eachFrame := func(edit func(*chtrace.Frame)) func(*chtrace.Stack) {
		return func(s *chtrace.Stack) {
			for _, f := range s.Frames {
				edit(f)
			}
		}
	}
	for name, src := range map[string]chtrace.Source{
		"as written":     workload,
		"shuffled":       shuffled(1, func(*chtrace.Stack) {}),
		"addresses only": shuffled(2, eachFrame(func(f *chtrace.Frame) { f.Lines = nil })),
		"names only":     shuffled(3, eachFrame(func(f *chtrace.Frame) { f.Address = 0 })),
	} {
		t.Run(name, func(t *testing.T) {
			tl, data := write(t, src, Options{})
			_, got := parse(t, data)
			count := 0
			for thread, want := range trueCalls(t) {
				count += len(want)
				for i := range want {
					if i >= len(got[thread]) || got[thread][i] != want[i] {
						t.Fatalf("thread %d, call %d: got %+v, want %+v", thread, i, got[thread][i:min(i+1, len(got[thread]))], want[i])
					}
				}
			}
			if tl.Calls != count || tl.Instants != 12 || !slices.Equal(codes(tl.Notices), []string{"calls-no-exit", "samples-left-out"}) {
				t.Errorf("got %d calls of %d, %d instants, and %v", tl.Calls, count, tl.Instants, tl.Notices)
			}
		})
	}
}

func TestWithoutStacksTheGuessesAreReported(t *testing.T) {
	t.Parallel()
	tl, data := write(t, shuffled(1, func(s *chtrace.Stack) { s.Frames = nil }), Options{})
	_, got := parse(t, data)
	for thread, want := range trueCalls(t) {
		// Only an exception leaves a parent in doubt.
		if len(got[thread]) != len(want) || want[0].query == "work-deep" && !slices.Equal(got[thread], want) {
			t.Errorf("thread %d: got %d calls, want %d, or they differ: %v", thread, len(got[thread]), len(want), tl.Notices)
		}
	}
	if !slices.Contains(codes(tl.Notices), "calls-ambiguous-stack") || bytes.Contains(data, []byte(`"stack"`)) {
		t.Errorf("got a stack, or lack a notice in %v", tl.Notices)
	}
}

func TestRowOrderDoesNotChangeTheBytes(t *testing.T) {
	t.Parallel()
	for _, format := range []Format{Chrome, Perfetto} {
		_, want := write(t, shuffled(9, func(*chtrace.Stack) {}), Options{Format: format})
		for seed := range uint64(5) {
			if _, got := write(t, shuffled(seed, func(*chtrace.Stack) {}), Options{Format: format}); !bytes.Equal(got, want) {
				t.Errorf("format %d, seed %d gives other bytes", format, seed)
			}
		}
	}
}

func TestSliceNamesAndArgs(t *testing.T) {
	t.Parallel()
	const full = "void Work::insertValue<int>(int)"
	for _, tc := range []struct {
		name  string
		opts  Options
		stack []any // its first two
		slice string
	}{
		{"short names", Options{}, []any{"Work::insertValue", "Work::processBlock"}, "Work::insertValue"},
		{"full names", Options{View: &frames.View{FullNames: true}}, []any{full, "Work::processBlock(int)"}, full},
		{"no stacks", Options{NoStacks: true}, nil, "Work::insertValue"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tl, data := write(t, workload, tc.opts)
			file, _ := parse(t, data)
			e := file.TraceEvents[slices.IndexFunc(file.TraceEvents, func(e chromeEvent) bool { return e.Args["function"] == full })]
			stack, _ := e.Args["stack"].([]any)
			if e.Name != tc.slice || !reflect.DeepEqual(stack[:min(len(stack), 2)], tc.stack) ||
				e.Args["query_id"] != "work-calls" || e.Args["cpu_id"] == nil || e.Args["duration_ns"] == nil || e.Args["incomplete"] != nil {
				t.Errorf("got %+v", e)
			}
			if got := file.TraceEvents[0].Args["unix_ns"]; got != strconv.FormatInt(tl.Trace.Start.UnixNano(), 10) {
				t.Errorf("the origin is %v, but the first row is at %v", got, tl.Trace.Start)
			}
			if !slices.Equal(file.OtherData.Notices, tl.Notices) {
				t.Errorf("the file has the notices %v, want %v", file.OtherData.Notices, tl.Notices)
			}
		})
	}
}

const awkward = "a\"b\\c\n\x00\x1b[31m</script>\xff\U0001F600\u2028"

// oddThreads has ids that Perfetto would merge, and text that JSON must escape.
var oddThreads = nests(
	nest{"b", "Worker", "q", "f", 5, 1, 1},
	nest{"a", "", "q", "f", 5, 1, 1},
	nest{"a", "", "q", "f", 0, 1, 1},
	nest{"a", "", "q", "f", 1<<31 - 1, 1, 1},
	nest{"a", "", "q", "f", 1 << 32, 1, 1},
	nest{awkward, awkward, awkward, awkward, 9, 1, 1},
)

func TestProcessesAndThreadsAreNamedAndDistinct(t *testing.T) {
	t.Parallel()
	_, data := write(t, oddThreads, Options{})
	file, threads := parse(t, data)
	var got []string
	for _, e := range file.TraceEvents[1:] {
		if e.Ph == "M" {
			got = append(got, fmt.Sprint(e.Pid, "/", e.Tid, " ", e.Args["name"]))
		}
	}
	text := safetext.Valid(awkward)
	want := []string{"1/0 a", "1/2147483646 thread 0", "1/5 thread 5", "1/2147483647 thread 2147483647", "1/2147483645 thread 4294967296",
		"2/0 " + text, "2/9 " + text, "3/0 b", "3/5 Worker"}
	if !slices.Equal(got, want) || threads[9][0].query != text {
		t.Errorf("got %q and %+v\nwant %q", got, threads[9], want)
	}
}

func TestCallsTooDeepForPerfettoAreReportedMissing(t *testing.T) {
	t.Parallel()
	for depth, hidden := range map[int]bool{maxDepth: false, maxDepth + 3: true} {
		tl, data := write(t, nests(nest{"a", "", "q", "f", 1, depth, 2}), Options{})
		_, threads := parse(t, data)
		missing := slices.ContainsFunc(tl.Notices, func(n chtrace.Notice) bool { return n.MissingData && strings.Contains(n.Message, " 6 calls") })
		if tl.Calls != 2*maxDepth || len(threads[1]) != tl.Calls || missing != hidden {
			t.Errorf("depth %d: %d calls, %d slices, notices %v", depth, tl.Calls, len(threads[1]), tl.Notices)
		}
	}
}

func TestMonthsApartIsReported(t *testing.T) {
	t.Parallel()
	late := sourceFunc(func(visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
		return nests(nest{"a", "", "q", "f", 1, 1, 1}, nest{"a", "", "q", "f", 2, 1, 1}).Read(t.Context(), chtrace.Selection{}, func(e *chtrace.Event) error {
			moved := *e
			moved.Time += int64(e.Thread.ID) * 2 * int64(maxExactDuration)
			return visit(&moved)
		})
	})
	if tl, _ := write(t, late, Options{}); !slices.Equal(codes(tl.Notices), []string{"timeline-too-long"}) {
		t.Errorf("got %v", tl.Notices)
	}
}

func TestSamplesAloneAsJSONPointToTheOtherFormat(t *testing.T) {
	t.Parallel()
	tl, err := Read(t.Context(), requestsOf(workload), chtrace.Selection{QueryIDs: []string{"work-samples"}}, Options{})
	if err != nil || !strings.Contains(fmt.Sprint(tl.WhyEmpty()), ".pftrace") || tl.Trace.Rows[chtrace.CPU] == 0 {
		t.Fatalf("got %+v, %v", tl, err)
	}
}

func TestWriteErrorIsReturned(t *testing.T) {
	t.Parallel()
	tl, _ := write(t, workload, Options{})
	r, w := io.Pipe()
	_ = r.Close()
	if err := tl.Write(w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// manyRows returns a number of Entry and Exit rows, spread over threads.
func manyRows(rows, threads int) chtrace.Source {
	const function = "DB::MergeTreeReader::readRows(unsigned long)"
	const depth = 10
	var list []nest
	for i := range threads {
		list = append(list, nest{"a", "", "q", function, uint64(i + 1), depth, rows / (2 * depth * threads)})
	}
	return nests(list...)
}

// retyped returns a source's rows as another type.
func retyped(src chtrace.Source, typ chtrace.Type) chtrace.Source {
	return sourceFunc(func(visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
		return src.Read(context.Background(), chtrace.Selection{}, func(e *chtrace.Event) error {
			e.Type = typ
			return visit(e)
		})
	})
}

func convert(t testing.TB, src chtrace.Source, format Format, want string) {
	tl, err := Read(t.Context(), requestsOf(src), chtrace.Selection{}, Options{Format: format})
	if err != nil {
		t.Fatal(err)
	}
	if err := tl.Write(io.Discard); err != nil || tl.Summary() != want {
		t.Fatalf("got %s, %v", tl.Summary(), err)
	}
}

// This test is not parallel, since it counts the allocations of the whole process.
func TestARowCostsUnder64Bytes(t *testing.T) { expectUnder64BytesARow(t, 80_000) }

// expectUnder64BytesARow measures all that is allocated, which bounds the peak whenever the garbage collector runs.
func expectUnder64BytesARow(t *testing.T, rows int) {
	calls := human.Count(rows/2, "call")
	for name, tc := range map[string]struct {
		src    chtrace.Source
		format Format
		want   string
	}{
		"calls of one thread":   {manyRows(rows, 1), Chrome, calls},
		"calls of many threads": {manyRows(rows, rows/10_000), Chrome, calls},
		"calls as protobuf":     {manyRows(rows, 16), Perfetto, calls},
		"samples":               {retyped(manyRows(rows, 16), chtrace.CPU), Perfetto, human.Count(rows, "CPU sample")},
		"increments":            {retyped(manyRows(rows, 16), chtrace.ProfileEvent), Perfetto, "1 counter"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		convert(t, tc.src, tc.format, tc.want)
		runtime.ReadMemStats(&after)
		if perRow := (after.TotalAlloc - before.TotalAlloc) / uint64(rows); perRow >= 64 {
			t.Errorf("%s: %d bytes a row", name, perRow)
		}
	}
}

func BenchmarkMillionRows(b *testing.B) {
	million := func(threads int) chtrace.Source { return manyRows(1_000_000, threads) }
	halfMillionCalls := human.Count(500_000, "call")
	b.Run("unpaired baseline", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			out := json.NewEncoder(io.Discard)
			_, err := million(1).Read(b.Context(), chtrace.Selection{}, func(e *chtrace.Event) error {
				row := chromeEvent{Ph: "B", Name: e.Probe.Function, Ts: float64(e.Time) / 1000, Pid: 1, Tid: 1}
				if e.Exit {
					var stack []string
					for _, f := range e.Stack.Frames {
						stack = append(stack, f.Lines[0].Function)
					}
					row.Ph, row.Args = "E", map[string]any{"query_id": e.Query.ID, "cpu_id": e.CPU, "function": row.Name, "duration_ns": e.Duration, "stack": stack}
				}
				return out.Encode(row)
			})
			if err != nil {
				b.Fatal(err)
			}
		}
	})
	for _, threads := range []int{1, 16} {
		b.Run(fmt.Sprint(threads, " threads"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				convert(b, million(threads), Chrome, halfMillionCalls)
			}
		})
	}
	b.Run("16 threads as protobuf", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			convert(b, million(16), Perfetto, halfMillionCalls)
		}
	})
}
