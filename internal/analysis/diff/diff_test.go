package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
)

var (
	cpuColumns    = []profile.Column{{Name: "samples", Unit: human.UnitCount}, {Name: "cpu", Unit: human.UnitNanoseconds}}
	memoryColumns = []profile.Column{{Name: "samples", Unit: human.UnitCount}, {Name: "space", Unit: human.UnitBytes}}
	heapColumns   = []profile.Column{{Name: "alloc_objects", Unit: human.UnitCount}, {Name: "alloc_space", Unit: human.UnitBytes}}
)

// cpu makes a profile of 1 ns samples. In a stack, ; separates frames, + precedes an inlined function, and ? is unknown.
func cpu(addresses bool, counts map[string]int64) *profile.Profile {
	p := &profile.Profile{Type: chtrace.CPU, Columns: cpuColumns, Default: 1, Trace: &chtrace.Trace{}}
	view, run := &frames.View{RawFrames: true}, &chtrace.Run{}
	for text, n := range counts {
		stack := &chtrace.Stack{Run: run}
		for _, frame := range slices.Backward(strings.Split(text, ";")) {
			f := &chtrace.Frame{Run: run}
			if addresses {
				f.Address = 1 + rand.Uint64N(1<<40)
			}
			for _, name := range slices.Backward(strings.Split(frame, "+")) {
				f.Lines = append(f.Lines, chtrace.Line{Function: strings.TrimPrefix(name, "?")})
			}
			stack.Frames = append(stack.Frames, f)
		}
		p.Samples = append(p.Samples, profile.Sample{Stack: view.Stack(p.Type, stack), Values: []int64{n, n}})
	}
	return p
}

func TestStacksMatchAcrossBuilds(t *testing.T) {
	t.Parallel()
	type counts = map[string]int64
	for _, tt := range []struct {
		name          string
		base, changed *profile.Profile
		want, notice  string
	}{
		{"tags and lambdas", cpu(true, counts{"m;std::__1::f[abi:v15]()::$_3::operator()()": 5}), cpu(true, counts{"m;std::f()::{lambda()#2}::operator()()": 5}),
			"m;std::f::'lambda'::operator() 5 5", ""},
		{"unknown frames", cpu(true, counts{"?;?;m;?;?": 2, "?;m;?": 3}), cpu(true, counts{"__clone3;start_thread;m;0x7f00": 5}), "m;[unknown] 5 5", "diff-unnamed"},
		{"inlines on one side", cpu(true, counts{"m;f+g+h": 2, "m;f": 3}), cpu(true, counts{"m;f": 5}), "m;f 5 5", "diff-inlines"},
		{"inlines on both", cpu(true, counts{"m;f+g": 5}), cpu(true, counts{"m;f+g": 5}), "m;f;g 5 5", ""},
		{"inlines that were folded", cpu(true, counts{"m;f+g": 5}), cpu(false, counts{"m;f;g": 5}), "m;f;g 5 5", ""},
		{"folded without inlines", cpu(true, counts{"m;f+g": 5}), cpu(false, counts{"m;f": 5}), "m;f 5 5", "diff-inlines"},
		{"an empty side", cpu(true, counts{"m;f": 5}), cpu(true, nil), "m;f 5 0", ""},
	} {
		d, err := compare(tt.base, tt.changed, false)
		if err != nil {
			t.Fatalf("%s: %v", tt.name, err)
		}
		var stacks, codes []string
		d.EachStack(func(names []string, base, changed int64) {
			stacks = append(stacks, fmt.Sprint(strings.Join(names, ";"), " ", base, changed))
		})
		for _, n := range d.Notices {
			codes = append(codes, n.Code)
		}
		if strings.Join(stacks, "|") != tt.want || strings.Join(codes, " ") != tt.notice {
			t.Errorf("%s: got %q with %q, want %q with %q", tt.name, stacks, codes, tt.want, tt.notice)
		}
	}
	if _, err := compare(cpu(true, counts{"m;f": 5}), cpu(true, counts{"?;?": 5}), false); err == nil || !strings.Contains(err.Error(), option.Binary) {
		t.Errorf("a side without names gave %v", err)
	}
}

func TestUnlikeProfilesAreRefused(t *testing.T) {
	t.Parallel()
	of := func(typ chtrace.Type, name, unit string) *profile.Profile {
		return &profile.Profile{Type: typ, Columns: []profile.Column{{Name: name, Unit: unit}}, Trace: &chtrace.Trace{}}
	}
	for _, sides := range [][2]*profile.Profile{
		{of(chtrace.CPU, "cpu", human.UnitNanoseconds), of(chtrace.Real, "wall", human.UnitNanoseconds)},
		{of(chtrace.CPU, "cpu", human.UnitNanoseconds), of(chtrace.CPU, "samples", human.UnitCount)},
		{of(chtrace.MemorySample, "alloc_space", human.UnitBytes), of(chtrace.MemorySample, "inuse_space", human.UnitBytes)},
		{of(chtrace.ProfileEvent, "SelectedRows", human.UnitCount), of(chtrace.ProfileEvent, "FileOpen", human.UnitCount)},
	} {
		if _, err := compare(sides[0], sides[1], false); err == nil {
			t.Errorf("%v was compared with %v", sides[0].Columns, sides[1].Columns)
		}
	}
}

// A process draws the samples of functions whose true weights are known.
type process struct {
	columns []profile.Column
	rate    float64 // samples per unit of work
	weight  func(r *rand.Rand, function int) float64
	chance  float64 // of logging an allocation, if the profile is scaled
}

func (pr process) draw(r *rand.Rand, work []float64) *profile.Profile {
	p := &profile.Profile{Type: chtrace.Memory, Columns: pr.columns, Drawn: 1, Trace: &chtrace.Trace{Queries: []*chtrace.Query{{SampleProbability: pr.chance}}}}
	if pr.columns[1].Name == "cpu" {
		p.Type, p.Drawn = chtrace.CPU, 0
	}
	for f, w := range work {
		var n, sum float64
		for at := r.ExpFloat64(); at < w*pr.rate; at += r.ExpFloat64() {
			n, sum = n+1, sum+pr.weight(r, f)
		}
		if p.Rows += int64(n); pr.chance > 0 {
			n, sum = n/pr.chance, sum/pr.chance
		}
		function := &frames.Function{Name: fmt.Sprint(f), Symbol: "f"}
		p.Samples = append(p.Samples, profile.Sample{Stack: []*frames.Location{{Lines: []frames.Line{{Function: function}}}}, Values: []int64{int64(n), int64(sum)}})
	}
	return p
}

func TestNoiseIsRarelyAChangeAndADoublingIs(t *testing.T) {
	t.Parallel()
	every := func(d time.Duration, speed float64) process {
		return process{cpuColumns, speed * float64(10*time.Millisecond) / float64(d), func(*rand.Rand, int) float64 { return float64(d) }, 0}
	}
	sizes := func(r *rand.Rand, f int) float64 { return r.ExpFloat64() * float64(int(4096)<<(f%3)) }
	skewed := func(r *rand.Rand, _ int) float64 { return 4096 * math.Exp(r.NormFloat64()) }
	for _, tt := range []struct {
		name          string
		base, changed process
		normalize     bool
		falseAlarms   float64 // higher for memory, where the spread of sizes is estimated
	}{
		{"one period", every(10*time.Millisecond, 1), every(10*time.Millisecond, 1), false, 0.002},
		{"two periods", every(10*time.Millisecond, 1), every(2*time.Millisecond, 1), false, 0.002},
		{"shares of a longer run", every(10*time.Millisecond, 1), every(10*time.Millisecond, 3), true, 0.002},
		{"memory", process{memoryColumns, 2, sizes, 0}, process{memoryColumns, 2, sizes, 0}, false, 0.005},
		{"memory shares", process{memoryColumns, 2, sizes, 0}, process{memoryColumns, 4, sizes, 0}, true, 0.005},
		{"log-normal sizes", process{memoryColumns, 2, skewed, 0}, process{memoryColumns, 2, skewed, 0}, false, 0.005},
		{"scaled heap", process{heapColumns, 2, sizes, 0.01}, process{heapColumns, 4, sizes, 0.02}, false, 0.005},
	} {
		r := rand.New(rand.NewPCG(1, 2))
		work := []float64{150, 600, 300, 100, 50, 50, 30, 30, 20, 20, 10, 10, 10, 5, 5, 5, 2, 2, 1, 1}
		doubled := slices.Concat([]float64{300}, work[1:])
		const trials = 400
		var rows, alarms, found float64
		for range trials {
			base := tt.base.draw(r, work)
			same, err := compare(base, tt.changed.draw(r, work), tt.normalize)
			if err != nil {
				t.Fatal(err)
			}
			for _, row := range same.Rows {
				if rows++; !row.Noise {
					alarms++
				}
			}
			slower, err := compare(base, tt.changed.draw(r, doubled), tt.normalize)
			if err != nil {
				t.Fatal(err)
			}
			if slices.ContainsFunc(slower.Rows, func(row Row) bool { return row.Name == "0" && !row.Noise && row.Delta > 0 }) {
				found++
			}
		}
		t.Logf("%s: %.2f%% false alarms, %.1f%% of doublings found", tt.name, 100*alarms/rows, 100*found/trials)
		if alarms/rows > tt.falseAlarms || found/trials < 0.95 {
			t.Errorf("%s: too many false alarms, or too few doublings found", tt.name)
		}
	}
}

// The exact binomial test gives p = 0.002 for 10 against 0, and 0.00098 for 11.
func TestElevenSamplesAgainstNoneAreAChange(t *testing.T) {
	t.Parallel()
	for n, noise := range map[int64]bool{1: true, 10: true, 11: false, 1e12: false} {
		d, err := compare(cpu(true, map[string]int64{"gone": n, "f": 9}), cpu(true, map[string]int64{"f": 9}), false)
		if err != nil {
			t.Fatal(err)
		}
		if drawn := d.TotalIsNoise(n, 0); d.Rows[0].Noise != noise || drawn != noise {
			t.Errorf("%d against 0: got %+v, and noise is %v in the graph", n, d.Rows[0], drawn)
		}
	}
}
