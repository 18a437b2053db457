package calls

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

const epoch = int64(1_700_000_000_123_456_000)

// A recorder makes the rows of one thread. Its frames have no names.
type recorder struct {
	thread *chtrace.Thread
	query  *chtrace.Query
	run    *chtrace.Run
	probes map[chtrace.Probe]*chtrace.Probe
	stacks map[string]*chtrace.Stack
	rows   []chtrace.Event
}

func newRecorder() *recorder {
	replica := &chtrace.Replica{Name: "host"}
	r := &recorder{thread: &chtrace.Thread{Replica: replica, ID: 7}, query: &chtrace.Query{Replica: replica, ID: "q"}, probes: map[chtrace.Probe]*chtrace.Probe{}}
	r.restart()
	return r
}

func (r *recorder) restart() {
	r.run, r.stacks = &chtrace.Run{Replica: r.thread.Replica}, map[string]*chtrace.Stack{}
}

// add records a row of a one-letter function. Each byte of callers, root
// first, is a return address; "-" is no stack at all.
func (r *recorder) add(handler string, function byte, callers string, ns int64, exit bool, duration int64) {
	probe := chtrace.Probe{Function: string(function), Handler: handler}
	if r.probes[probe] == nil {
		r.probes[probe] = &probe
	}
	key := callers + string([]byte{function, handler[0], 0})
	if r.stacks[key] == nil {
		s := &chtrace.Stack{Run: r.run}
		for i := len(key) - 1; i >= 0 && len(s.Frames) < maxFrames && callers != "-"; i-- {
			address := 0x1000 + uint64(key[i])
			if i >= len(callers) {
				address += 0x1000 * uint64(i-len(callers)+1)
			}
			s.Frames = append(s.Frames, &chtrace.Frame{Run: r.run, Address: address})
		}
		r.stacks[key] = s
	}
	stamp := epoch + ns - ns%tick
	if r.run.Start.IsZero() {
		r.run.Start = time.Unix(0, stamp)
	}
	r.run.End = time.Unix(0, stamp)
	r.rows = append(r.rows, chtrace.Event{Type: chtrace.Instrumentation, Stack: r.stacks[key], Query: r.query, Thread: r.thread,
		Count: 1, Time: stamp, Probe: r.probes[probe], Exit: exit, Duration: duration})
}

// script records rows such as "+f ab 3" (f entered from ab at 3 µs), "-f ab 5 1.9"
// (left, with its duration) and "!f ab 4" (logged), separated by semicolons.
func (r *recorder) script(script string) {
	for row := range strings.SplitSeq(script, ";") {
		var what, callers string
		var at, duration float64
		n, _ := fmt.Sscan(row, &what, &callers, &at, &duration)
		ns := int64(duration * 1000)
		if n < 4 {
			ns = -1
		}
		switch what {
		case "restart":
			r.restart()
		case "query":
			r.query = &chtrace.Query{Replica: r.thread.Replica, ID: callers}
		default:
			r.add(map[bool]string{false: "profile", true: "log"}[what[0] == '!'], what[1], callers, int64(at*1000), what[0] == '-', ns)
		}
	}
}

func (r *recorder) finish(seed uint64) *Forest {
	var c Collector
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(r.rows)) {
		c.Add(&r.rows[i])
	}
	return c.Finish()
}

// draw writes the children of a call as "f1-5(g2-3 h4-4?)", with ? for a
// missing Exit, ^ for a missing Entry and ! for an instant.
func draw(f *Forest, parent int32) string {
	var parts []string
	for i, c := range f.Threads[0].Calls {
		if c.Parent == parent {
			s := fmt.Sprintf("%s%d-%d%s", f.Sites[c.Site].Probe.Function, (c.Start-epoch)/tick, (c.End-epoch)/tick, []string{"", "?", "^", "!"}[c.Kind])
			if children := draw(f, int32(i)); children != "" {
				s += "(" + children + ")"
			}
			parts = append(parts, s)
		}
	}
	return strings.Join(parts, " ")
}

func codes(f *Forest) string {
	var list []string
	for _, n := range f.Notices {
		list = append(list, strings.TrimPrefix(n.Code, "calls-"))
	}
	return strings.Join(list, " ")
}

// checkNesting checks the contract of Thread.Calls.
func checkNesting(t *testing.T, calls []Call) {
	t.Helper()
	var open []int32
	var reached int64
	for i, c := range calls {
		for len(open) > 0 && open[len(open)-1] != c.Parent {
			reached, open = max(reached, calls[open[len(open)-1]].End), open[:len(open)-1]
		}
		if c.Start < reached || c.End < c.Start || c.Parent >= 0 && (len(open) == 0 || c.End > calls[c.Parent].End || calls[c.Parent].Kind == Instant) {
			t.Fatalf("call %d is not nested: %+v", i, c)
		}
		reached, open = c.Start, append(open, int32(i))
	}
}

func TestRowsBecomeCalls(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ name, rows, want, notices string }{
		{"nested", "+f a 1; +g ab 2; -g ab 3 1; -f a 5 4", "f1-5(g2-3)", ""},
		{"all at one stamp", "+f a 1; +g ab 1; +h abc 1; -h abc 1 .1; -g ab 1 .2; +h ad 1; -h ad 1 .1; -f a 1 .5", "f1-1(g1-1(h1-1) h1-1)", ""},
		{"a loop of touching calls", "+f a 1; -f a 2 .2; +f a 2; -f a 3 .2; +f a 3; -f a 4 .2", "f1-2 f2-3 f3-4", ""},
		{"brief call in the one that ends", "+f a 1; +g ab 5; -g ab 5 .1; -f a 5 4; +h c 5; -h c 9 4", "f1-5(g5-5) h5-9", ""},
		{"brief call in the one that begins", "+f a 1; -f a 5 4; +h c 5; +g cb 5; -g cb 5 .1; -h c 9 4", "f1-5 h5-9(g5-5)", ""},
		{"brief call between two of one place", "+f a 1; -f a 5 4; +f a 5; +g ab 5; -g ab 5 .1; -f a 9 4", "f1-5(g5-5) f5-9", "ambiguous-tie"},
		{"recursion of the only function", "+f a 1; +f ab 1; +f abb 1; -f abb 1 .1; -f ab 2 1; -f a 2 1.2", "f1-2(f1-2(f1-1))", ""},
		{"tail call", "+f a 1; -f a 3 2; +g a 3; -g a 4 1", "f1-3 g3-4", ""},
		{"exception", "+f a 1; +g ab 2; +h abc 3; -h abc 4 1; +h ad 6; -h ad 7 1; -f a 9 8", "f1-9(g2-4?(h3-4) h6-7)", "no-exit"},
		{"exception, then the same call again", "+f a 1; +g ab 2; +g ab 6; -g ab 6 .3; -f a 9 8", "f1-9(g2-2? g6-6)", "no-exit"},
		{"recursive catch", "+f a 1; +f ab 2; +g ac 4; -g ac 5 1; -f ab 9 7", "f1-9(f2-2? g4-5)", "no-exit recursive-catch"},
		{"recursive catch shifts the outer Exits", "+f a 1; +f ab 2; +f abb 3; +g abc 4; -g abc 5 1; -f abb 7 4; -f ab 9 7", "f1-9(f2-7(f3-3? g4-5))", "no-exit recursive-catch"},
		{"recursive catch, then a retry", "+f a 1; +f ab 2; +f ab 10; -f ab 11 1; -f ab 20 18", "f1-20(f2-2? f10-11)", "no-exit recursive-catch"},
		{"catch between two recursive calls", "+f a 1; +g ab 2; +f abc 3; -g ab 5 3; -f abc 9 6", "f1-9(g2-5(f3-3?))", "no-exit recursive-catch"},
		{"recursive catch without evidence", "+f a 1; +f ab 2; -f ab 9 7", "f1-9?(f2-9)", "no-exit ambiguous-catch"},
		{"Entries before the selection", "+h abc 20; -h abc 21 1; -g ab 22 12; -f a 23 18", "f5-23^(g10-22^(h20-21))", "no-entry"},
		{"duration a little short", "+g ab 20; -g ab 21 1; -f a 30 9", "f20-30^(g20-21)", "no-entry"},
		{"lost Entry, duration a little long", "+f a 10; +h ac 10; -h ac 11 1; -g ab 15 5.5; -f a 20 10", "f10-20(h10-11 g11-15^)", "no-entry"},
		{"no stacks", "+f - 1; +f - 1; -f - 4 3; +f - 4; -f - 8 4; -f - 9 8", "f1-9(f1-4 f4-8)", ""},
		{"no stacks, two end as one begins", "+f - 1; +f - 10; -f - 14 4; -f - 14 13; +f - 14; -f - 20 6", "f1-14(f10-14) f14-20", ""},
		{"no stacks, brief recursion", "+f - 1; +f - 5; -f - 5 .3; -f - 9 8", "f1-9(f5-5)", ""},
		{"no stacks, brief call at a boundary", "+f - 1; -f - 5 4; +g - 5; +h - 5; -h - 5 .1; -g - 9 4", "f1-5 g5-9(h5-5)", "ambiguous-stack"},
		{"no stacks, exception", "+f - 1; +g - 2; +h - 4; -h - 5 1; -f - 9 8; +h - 10; -h - 11 1", "f1-9(g2-5?(h4-5)) h10-11", "no-exit ambiguous-stack"},
		{"no stacks, lost Exit", "+f - 1; +f - 10; -f - 30 29", "f1-30(f10-10?)", "no-exit"},
		{"thread id reused after a restart", "+f a 1; restart; +g ab 50; -g ab 51 1; -f a 52 4", "f1-1? f48-52^(g50-51)", "no-exit no-entry"},
		{"call split between two files", "+f a 1; restart; +g ab 50; -g ab 51 1; -f a 52 51", "f1-52(g50-51)", ""},
		{"thread takes up another query", "+f a 1; query next; +g ab 5; -g ab 6 1", "f1-1? g5-6", "no-exit"},
		{"instants", "+f a 1; !h ab 1; +g ac 3; -g ac 4 1; !h ab 4; -f a 4 3; !h d 4", "f1-4(h1-1! g3-4 h4-4!) h4-4!", ""},
		{"fibers cross", "+f a 1; +g b 2; -f a 5 4; -g b 9 7", "f1-5(g2-5)", "overlap"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			r := newRecorder()
			r.script(tc.rows)
			for seed := range uint64(10) {
				f := r.finish(seed)
				checkNesting(t, f.Threads[0].Calls)
				if got := draw(f, -1); got != tc.want || codes(f) != tc.notices {
					t.Fatalf("got %s [%s], want %s [%s]", got, codes(f), tc.want, tc.notices)
				}
				if slices.ContainsFunc(f.Notices, func(n chtrace.Notice) bool { return n.MissingData }) {
					t.Fatalf("nothing was dropped, but got %v", f.Notices)
				}
			}
		})
	}
}

func TestPoorRowsAreReported(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name    string
		spoil   func(*chtrace.Event)
		want    string
		missing bool
	}{
		{"no time", func(e *chtrace.Event) { e.Time = 0 }, "dropped", true},
		{"no probe", func(e *chtrace.Event) { e.Probe = nil }, "dropped", true},
		{"whole seconds", func(e *chtrace.Event) { e.Time -= e.Time % 1e9 }, "coarse-times", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			r := newRecorder()
			r.script("+f a 1; -f a 2 1")
			tc.spoil(&r.rows[0])
			tc.spoil(&r.rows[1])
			if f := r.finish(0); codes(f) != tc.want || f.Notices[0].MissingData != tc.missing {
				t.Errorf("got %+v, want %s", f.Notices, tc.want)
			}
		})
	}
}

// A program runs random calls, and writes rows by the server's rules.
type program struct {
	*recorder
	random  *rand.Rand
	now     int64
	step    int64   // the longest pause between two rows
	throws  float64 // the chance that a call ends in an exception
	pending map[byte][]chtrace.Event
	truth   []string // each call's line of ancestors
}

func (p *program) pause() { p.now += 20 + p.random.Int64N(p.step) }

func (p *program) call(function byte, callers, ancestors string, depth int) (threw bool) {
	p.pause()
	ancestors += fmt.Sprintf("/%c%d", function, p.now/tick)
	p.truth = append(p.truth, ancestors)
	p.add("profile", function, callers, p.now, false, -1)
	entry := p.rows[len(p.rows)-1]
	entry.Duration = p.now
	p.pending[function] = append(p.pending[function], entry)
	for i := p.random.IntN(4); i > 0 && depth > 0 && !threw; i-- {
		// An address belongs to one function and calls one other.
		callee := byte(p.random.IntN(4))
		site := 16*(function-'a') + 2*callee + byte(p.random.IntN(2))
		threw = p.call('a'+callee, callers+string([]byte{site}), ancestors, depth-1) && p.random.IntN(2) == 0
	}
	if threw || p.random.Float64() < p.throws {
		return true
	}
	p.pause()
	last := len(p.pending[function]) - 1
	exit := p.pending[function][last]
	p.pending[function] = p.pending[function][:last]
	exit.Exit, exit.Time, exit.Duration = true, epoch+p.now-p.now%tick, p.now-exit.Duration
	p.rows = append(p.rows, exit)
	return false
}

func runProgram(seed uint64, root string, step int64, throws float64) *program {
	p := &program{recorder: newRecorder(), random: rand.New(rand.NewPCG(seed, 1)), step: step, throws: throws, pending: map[byte][]chtrace.Event{}}
	for i := range byte(3) {
		p.call('a'+i, root+string('x'+i), "", 4)
	}
	return p
}

func ancestry(f *Forest) []string {
	var lines []string
	for _, c := range f.Threads[0].Calls {
		line := fmt.Sprintf("/%s%d", f.Sites[c.Site].Probe.Function, (c.Start-epoch)/tick)
		if c.Parent >= 0 {
			line = lines[c.Parent] + line
		}
		lines = append(lines, line)
	}
	return lines
}

func TestShuffledTreesAreRebuiltOrCalledAmbiguous(t *testing.T) {
	t.Parallel()
	const seeds = 500
	for _, tc := range []struct {
		name, root string
		step       int64
		throws     float64
		leastExact int // percent
	}{
		{"few ties", "", 5000, 0, 95},
		{"mostly ties", "", 500, 0, 70},
		{"few ties and exceptions", "", 5000, 0.1, 95},
		{"mostly ties and exceptions", "", 500, 0.1, 60},
		{"cut stacks", strings.Repeat("r", 39), 20000, 0, 95},
		{"cut stacks and many ties", strings.Repeat("r", 39), 3000, 0, 30},
		{"cut stacks and exceptions", strings.Repeat("r", 39), 20000, 0.05, 30},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			exact := 0
			for seed := range uint64(seeds) {
				p := runProgram(seed, tc.root, tc.step, tc.throws)
				f := p.finish(seed)
				checkNesting(t, f.Threads[0].Calls)
				if !reflect.DeepEqual(f, p.finish(seed+1)) {
					t.Fatalf("seed %d: the result depends on the rows' order", seed)
				}
				got := ancestry(f)
				if len(got) != len(p.truth) {
					t.Fatalf("seed %d: got %d calls, want %d", seed, len(got), len(p.truth))
				}
				slices.Sort(got)
				slices.Sort(p.truth)
				if slices.Equal(got, p.truth) {
					exact++
				} else if !strings.Contains(codes(f), "ambiguous") {
					t.Errorf("seed %d: wrong tree with notices [%s]: %s\nlacks %v", seed, codes(f), draw(f, -1),
						slices.DeleteFunc(p.truth, func(s string) bool { return slices.Contains(got, s) }))
				}
			}
			t.Logf("%d of %d trees are exact", exact, seeds)
			if exact*100 < tc.leastExact*seeds {
				t.Errorf("want at least %d%%", tc.leastExact)
			}
		})
	}
}

func TestLostRowsLeaveEveryOtherRowInAProperTree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2000) {
		p := runProgram(seed, strings.Repeat("r", int(seed%3)*20), 100<<(seed%7), 0.1)
		p.rows = slices.DeleteFunc(p.rows, func(chtrace.Event) bool { return p.random.IntN(5) == 0 })
		f := p.finish(seed)
		if !reflect.DeepEqual(f, p.finish(seed+1)) {
			t.Fatalf("seed %d: the result depends on the rows' order", seed)
		}
		rows := 0
		for _, thread := range f.Threads {
			checkNesting(t, thread.Calls)
			for _, c := range thread.Calls {
				if rows++; c.Kind == Paired {
					rows++
				}
			}
		}
		if rows != len(p.rows) {
			t.Fatalf("seed %d: the calls account for %d of %d rows", seed, rows, len(p.rows))
		}
	}
}

// BenchmarkTies shows that the time per row hardly grows with the number of ties.
func BenchmarkTies(b *testing.B) {
	for _, tc := range []struct{ name, rows string }{
		{"whole", "+f a 1; +g ab 1; -g ab 1 .1; -f a 1 .3"},
		{"cut", "+f - 1; -f - 2 1; +g - 1; -g - 1 .1"},
		{"entries", "+f - 1; +g a 1; +g ab 2; +f - 2"},
		{"exits", "-f - 9 1; -g a 9 5; -g ab 9 3; !f a 9"},
	} {
		for _, rows := range []int{20_000, 200_000} {
			b.Run(fmt.Sprint(tc.name, "/", rows), func(b *testing.B) {
				r := newRecorder()
				r.script(tc.rows)
				r.rows = slices.Repeat(r.rows, rows/len(r.rows))
				for b.Loop() {
					r.finish(0)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}
