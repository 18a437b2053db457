package timeline

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

const (
	epoch = 1_700_000_000_000_000_001
	us    = 1000
)

// A built source has some requests, and the rows of another source.
type built struct {
	requests []*request.Request
	rows     chtrace.Source
}

func (b built) Read(ctx context.Context, sel chtrace.Selection, o request.Options, visit func(*request.Request) error) (*chtrace.Trace, error) {
	for _, r := range b.requests {
		if err := visit(r); err != nil {
			return nil, err
		}
	}
	if b.rows == nil {
		return &chtrace.Trace{}, nil
	}
	return b.rows.Read(ctx, sel, o.OnEvent)
}

// span takes microseconds since epoch.
func span(id, parent uint64, name, host string, thread uint64, start, end int64) *request.Span {
	s := &request.Span{ID: id, Parent: parent, Name: name, Place: &request.Place{Host: host, Thread: thread}, Start: epoch + start*us, End: epoch + end*us}
	if strings.HasSuffix(name, "query") {
		s.Role = request.Query
	}
	return s
}

func tree(spans ...*request.Span) *request.Request {
	return &request.Request{ID: "q", Roots: request.Link(spans)}
}

func render(t testing.TB, src request.Source, o Options) (*Timeline, []byte) {
	t.Helper()
	tl, err := Read(t.Context(), src, chtrace.Selection{}, o)
	if err != nil {
		t.Fatal(err)
	}
	var b bytes.Buffer
	if err := tl.Write(&b); err != nil {
		t.Fatal(err)
	}
	return tl, b.Bytes()
}

// paths lists the slices of Chrome JSON as "process/track: parent;name", in the file's order.
func paths(t *testing.T, data []byte) (all []string) {
	t.Helper()
	file, _ := parse(t, data)
	var process, track string
	var open []string
	for _, e := range file.TraceEvents {
		switch {
		case e.Name == "process_name":
			process = e.Args["name"].(string)
		case e.Name == "thread_name":
			track = e.Args["name"].(string)
		case e.Ph == "B":
			open = append(open, e.Name)
			all = append(all, process+"/"+track+": "+strings.Join(open, ";"))
		case e.Ph == "E":
			open = open[:len(open)-1]
		}
	}
	return all
}

// twoCalls has f calling f on thread 7 of a, from just before 1 µs to just before 10.
var twoCalls = nests(nest{"a", "Worker", "q", "f", 7, 2, 1})

func TestSpansNestWhereTheyFitAndTakeLanesElsewhere(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name string
		src  built
		want []string
	}{
		{"calls lie in the spans of their thread",
			built{[]*request.Request{tree(span(1, 0, "query", "a", 7, 0, 30), span(2, 1, "step", "a", 7, 0, 20), span(3, 1, "later", "a", 7, 20, 30))}, twoCalls},
			[]string{"a/Worker: query", "a/Worker: query;step", "a/Worker: query;step;f", "a/Worker: query;step;f;f", "a/Worker: query;later"}},
		{"a span never parts a call from its parent",
			built{[]*request.Request{tree(span(1, 0, "inside", "a", 7, 2, 9), span(2, 0, "across", "a", 7, 9, 20))}, twoCalls},
			[]string{"a/Worker 7, lane 2: inside", "a/Worker 7, lane 2: across", "a/Worker: f", "a/Worker: f;f"}},
		{"overlapping children share few lanes",
			built{requests: []*request.Request{tree(span(1, 0, "query", "a", 0, 0, 99), span(2, 1, "w", "a", 0, 1, 10), span(3, 1, "x", "a", 0, 5, 15),
				span(4, 1, "y", "a", 0, 12, 30), span(5, 1, "z", "a", 0, 20, 25))}},
			[]string{"a/queries: query", "a/queries: query;w", "a/queries: query;y", "a/spans: x", "a/spans: z"}},
		{"a query is not drawn inside another that only ran longer",
			built{requests: []*request.Request{tree(span(1, 0, "long query", "a", 0, 0, 99)), tree(span(1, 0, "query", "a", 0, 5, 9)), tree(span(1, 0, "next query", "a", 0, 99, 100))}},
			[]string{"a/queries: long query", "a/queries: next query", "a/queries, lane 2: query"}},
		{"a thread without rows is named after its outermost step",
			built{requests: []*request.Request{tree(span(1, 0, "TCPHandler", "a", 3, 0, 9), span(2, 1, "query", "a", 3, 1, 8))}},
			[]string{"a/TCPHandler: TCPHandler", "a/TCPHandler: TCPHandler;query"}},
		{"spans without length stay under their parent",
			built{requests: []*request.Request{tree(span(1, 0, "query", "a", 3, 5, 5), span(2, 1, "x", "a", 3, 5, 5), span(3, 1, "y", "a", 3, 5, 5))}},
			[]string{"a/thread 3: query", "a/thread 3: query;x", "a/thread 3: query;y"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, data := render(t, tc.src, Options{})
			if got := paths(t, data); !slices.Equal(got, tc.want) {
				t.Errorf("got %q\nwant %q", got, tc.want)
			}
		})
	}
}

// tangle has spans of any overlap, on two hosts with calls. Each is named after its id.
func tangle(seed uint64) (built, []*request.Span) {
	random := rand.New(rand.NewPCG(seed, 0))
	var spans []*request.Span
	for id := range uint64(300) {
		start := random.Int64N(150)
		spans = append(spans, span(id+1, random.Uint64N(id+1), fmt.Sprint(id+1, []string{"", " query"}[random.IntN(2)]),
			[]string{"a", "b"}[random.IntN(2)], random.Uint64N(3), start, start+random.Int64N(1<<random.IntN(7))))
	}
	return built{[]*request.Request{tree(spans...)}, nests(nest{"a", "", "q", "f", 1, 2, 5}, nest{"b", "", "q", "f", 2, 1, 9})}, spans
}

func TestAnySpansKeepTheirTimes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		src, spans := tangle(seed)
		tl, data := render(t, src, Options{})
		file, _ := parse(t, data)
		times := map[string]float64{}
		for _, e := range file.TraceEvents {
			times[e.Ph+e.Name] = e.Ts * us
		}
		for _, s := range spans {
			for phase, want := range map[string]int64{"B": s.Start, "E": s.End} {
				if got, found := times[phase+s.Name]; !found || got < float64(want-tl.start)-0.5 || got > float64(want-tl.start)+50 {
					t.Fatalf("seed %d: %s of %s is at %v, want %d", seed, phase, s.Name, got, want-tl.start)
				}
			}
		}
	}
}

func TestSpansTooDeepForATrackGoOnAnother(t *testing.T) {
	t.Parallel()
	var spans []*request.Span
	for id := range uint64(maxDepth + 5) {
		spans = append(spans, span(id+1, id, "s", "a", 7, 0, 50))
	}
	_, data := render(t, built{[]*request.Request{tree(spans...)}, twoCalls}, Options{})
	all := paths(t, data)
	if deep := slices.ContainsFunc(all, func(p string) bool { return strings.Count(p, ";") >= maxDepth }); deep || len(all) != len(spans)+2 {
		t.Errorf("got %d slices; too deep: %v", len(all), deep)
	}
}

// spread is a query with a child on time, a failed one that starts too early, and one that is over by then.
func spread() *request.Request {
	failed := span(4, 1, "early query", "c", 0, -5, 20)
	failed.Failed, failed.Message = true, awkward
	failed.Attributes = []request.Attribute{{Key: "rows", Value: int64(-7)}, {Key: "share", Value: 0.5}, {Key: "rows", Value: "twice"}}
	failed.Marks = []request.Mark{{Name: "retry", Time: epoch}}
	return tree(span(1, 0, "query", "a", 7, 0, 99), span(2, 1, "remote", "a", 8, 5, 60), span(3, 2, "child query", "b", 7, 10, 50), failed, span(5, 1, "past query", "d", 0, -20, -10))
}

func TestSkewedAndFailedSpansAreKeptAndFlagged(t *testing.T) {
	t.Parallel()
	tl, data := render(t, built{requests: []*request.Request{spread()}}, Options{})
	file, _ := parse(t, data)
	args := map[string]map[string]any{}
	for _, e := range file.TraceEvents {
		if e.Ph == "E" {
			args[e.Name] = e.Args
		}
	}
	early := args["early query (failed)"]
	if early["clock_skew"] != true || early["error"] != safetext.Valid(awkward) || early["rows"] != -7.0 || fmt.Sprint(early["marks"]) != "[retry at 5µs]" ||
		args["child query"]["clock_skew"] != nil || tl.flowCount != 3 || !slices.Equal(codes(tl.Notices), []string{"clock-skew"}) {
		t.Errorf("got %v, %d arrows and %v", args, tl.flowCount, tl.Notices)
	}
}

// twoClocks has a query at epoch, and an ensemble of 333 ns a minute after its host started.
func twoClocks() built {
	at := &request.Place{}
	ensemble := tree(&request.Span{ID: 1, Name: "request", Place: at, Start: 60e9, End: 60e9 + 9*us},
		&request.Span{ID: 2, Parent: 1, Name: "request", Place: at, Start: 60e9 + 2*us, End: 60e9 + 2*us + 333, Failed: true})
	ensemble.Origin, ensemble.File = request.Triton, "trace.json"
	return built{requests: []*request.Request{ensemble, tree(span(1, 0, "query", "a", 0, 0, 5))}}
}

func TestTritonsClockJoinsTheEpochWithoutLoss(t *testing.T) {
	t.Parallel()
	tl, data := render(t, twoClocks(), Options{})
	if !bytes.Contains(data, []byte(`"E","ts":2.333,"pid":2,"tid":1,"name":"request"`)) || tl.flowCount != 1 || !slices.Equal(codes(tl.Notices), []string{"clocks-unrelated"}) {
		t.Errorf("got %s", data)
	}
}

// measured has samples, allocations, levels and increments on the replicas a and b, and metrics on b.
var measured = sourceFunc(func(visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	table := intern.New()
	var q *chtrace.Query
	for _, host := range []string{"a", "b"} {
		r := &chtrace.Replica{Name: host}
		scope := table.Scope(intern.Build{Replica: r})
		inlined, main := scope.Frame(2, false, "outer", ""), scope.Frame(1, false, "main", "")
		inlined.Lines = []chtrace.Line{{Function: "inner", File: "in.h", Line: 12}, {Function: "outer", File: "out.cpp", Line: 34}}
		deep, flat := scope.NewStack([]*chtrace.Frame{inlined, main}), scope.NewStack([]*chtrace.Frame{main})
		q = table.Query(r, "q")
		q.SampleProbability = 0.25
		for i, e := range []chtrace.Event{
			{Type: chtrace.CPU, Stack: deep}, {Type: chtrace.CPU, Stack: deep}, {Type: chtrace.Real, Stack: flat},
			{Type: chtrace.MemorySample, Stack: deep, Ptr: 8, Size: 1000}, {Type: chtrace.MemorySample, Stack: flat, Ptr: 16, Size: 10},
			{Type: chtrace.MemorySample, Stack: flat, Ptr: 8, Size: -1000},
			{Type: chtrace.MemoryPeak, Stack: flat, Kind: "Global", Size: 9000}, {Type: chtrace.MemoryPeak, Stack: flat, Kind: "Process", Size: 400},
			{Type: chtrace.MemoryPeak, Stack: flat, Kind: "Process", Size: 800},
			{Type: chtrace.ProfileEvent, Stack: flat, Kind: "SelectedRows", Size: 5}, {Type: chtrace.ProfileEvent, Stack: flat, Kind: "SelectedRows", Size: 6},
		} {
			e.Query, e.Thread, e.Count, e.Time = q, table.Thread(r, 7), 1, epoch+int64(i+20)*us
			if err := visit(&e); err != nil {
				return nil, err
			}
		}
	}
	trace := table.Finish()
	trace.Metrics = []chtrace.Metric{{Query: q, Time: epoch + 10*us, Memory: 70, Events: map[string]int64{"SelectedRows": 99, "ReadBytes": 1}},
		{Query: q, Time: epoch + 40*us, Memory: 30, Events: map[string]int64{"ReadBytes": 2}}}
	return trace, nil
})

// measuredCounters is what the counters of measured must show.
var measuredCounters = []string{"a SelectedRows 5", "a SelectedRows 11", "a peak memory of q 400", "a peak memory of q 800",
	"b ReadBytes 1", "b ReadBytes 3", "b SelectedRows 5", "b SelectedRows 11", "b memory of q 70", "b memory of q 30"}

func TestCountersAddIncrementsAndKeepOneTrackersLevels(t *testing.T) {
	t.Parallel()
	_, data := render(t, built{rows: measured}, Options{})
	file, _ := parse(t, data)
	var got []string
	for _, e := range file.TraceEvents {
		for _, value := range e.Args {
			if e.Ph == "C" {
				got = append(got, fmt.Sprintf("%c %s %v", 'a'+e.Pid-1, e.Name, value))
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(measuredCounters))) {
		t.Errorf("got %q", got)
	}
}

func TestTypesNarrowAllButSpans(t *testing.T) {
	t.Parallel()
	for want, types := range map[string][]chtrace.Type{
		"5 spans, 4 CPU samples, 2 Real samples, 2 heap profiles, 5 counters": nil,
		"5 spans, 2 Real samples":            {chtrace.Real},
		"5 spans, 4 CPU samples, 2 counters": {chtrace.CPU, chtrace.MemoryPeak},
	} {
		if tl, _ := render(t, built{[]*request.Request{spread()}, measured}, Options{Format: Perfetto, Types: types}); tl.Summary() != want {
			t.Errorf("%v: got %s, want %s", types, tl.Summary(), want)
		}
	}
}

func TestAStackIsWrittenOnce(t *testing.T) {
	t.Parallel()
	const name = "DB::someFunction"
	_, data := render(t, requestsOf(retyped(nests(nest{"a", "", "q", name, 1, 3, 1000}), chtrace.CPU)), Options{Format: Perfetto})
	if n := bytes.Count(data, []byte(name)); n != 1 || len(data) > 6000*40 {
		t.Errorf("6000 samples take %d bytes, with the name %d times", len(data), n)
	}
}

func TestTooBigForABrowserSaysHowToNarrow(t *testing.T) {
	t.Parallel()
	src := requestsOf(nests(nest{"a", "", "q", strings.Repeat("f", 10_000), 1, 10, 2000}))
	for _, noStacks := range []bool{false, true} {
		tl, err := Read(t.Context(), src, chtrace.Selection{}, Options{NoStacks: noStacks})
		if err != nil || notice.Has(tl.Notices, notice.TimelineTooBig) == noStacks || !noStacks && !strings.Contains(fmt.Sprint(tl.Notices), option.NoStacks) {
			t.Errorf("no stacks %v: got %v, %v", noStacks, tl.Notices, err)
		}
	}
}
