package offline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/offline"
	"github.com/chtrace/chtrace/internal/core/option"
)

func TestFramesGetTheirOwnNamesOrNone(t *testing.T) {
	t.Parallel()
	const (
		a, b, low    = 0x55d0c0ffe000, 0x5612abc01000, 0x1021000
		libA, libB   = 0x7f0000000000, 0x7f1000000000
		bsd, patched = "freebsd", "freebsd-patched"
		debug        = "debug/freebsd.debug"
		symbols      = "symbols/freebsd.debug"
	)
	for _, tt := range []struct {
		name      string
		processes []process
		binaries  string
		options   offline.Resolver
		says      string // in a notice
		refusal   string
	}{
		{name: "x86-64 code", processes: []process{{binary: bsd, base: a, libc: libA}}, binaries: bsd, says: "0x55d0c0ffe000: 60 of 60 return addresses follow a call"},
		{name: "AArch64 code", processes: []process{{binary: "aarch64", base: a, libc: libA}}, binaries: "aarch64", says: "0x55d0c0ffe000: 60 of 60"},
		{name: "low base, library next door", processes: []process{{binary: bsd, base: low, libc: low + 0x4000}}, binaries: bsd, says: "0x1021000: 60 of 60"},
		{name: "raw addresses among the ELF addresses", processes: []process{{binary: bsd, base: 0x1000}}, binaries: bsd, options: offline.Resolver{BuildID: buildID(t, bsd)}, says: "0x1000: 60"},
		{name: "x86-64 debug file", processes: []process{{binary: bsd, base: a, libc: libA}}, binaries: debug, says: "call sites"},
		{name: "AArch64 debug file", processes: []process{{binary: "aarch64", base: a}}, binaries: "debug/aarch64.debug", says: "build-unchecked"},
		{name: "the rows' names", processes: []process{{binary: bsd, base: a, symbols: true}}, binaries: symbols, says: "0x55d0c0ffe000: 60 of 60 addresses lie in"},
		{name: "a probe's name", processes: []process{{binary: bsd, base: a, id: true, probe: true}}, binaries: symbols, says: "0x55d0c0ffe000, the only one"},
		{name: "ELF addresses", processes: []process{{binary: bsd, libc: libA}}, binaries: bsd, says: "0x0: 60"},
		{name: "not relocatable", processes: []process{{binary: "fixed", libc: libA}}, binaries: "fixed", says: "0x0: 60"},
		{name: "an id needs no evidence", processes: []process{{binary: bsd, id: true, steps: 1}}, binaries: symbols},
		{name: "raw and ELF addresses", processes: []process{{binary: bsd, libc: libA, id: true}, {binary: bsd, base: a, libc: libA, id: true, probe: true}}, binaries: bsd, says: "0x55d0c0ffe000"},
		{name: "raw and ELF addresses without an id", processes: []process{{binary: bsd, libc: libA}, {binary: bsd, base: a, libc: libA}}, binaries: bsd, says: "0x55d0c0ffe000"},
		{name: "restarts and hosts", processes: []process{{binary: bsd, base: a, libc: libA}, {binary: bsd, base: b, libc: libB}, {binary: bsd, host: "2", base: a + 0x1000, libc: libA}}, binaries: bsd, says: "0x55d0c0fff000"},
		{name: "an unnoticed restart", processes: []process{{binary: bsd, base: a}, {binary: bsd, base: a + 0x1000, steps: 12}}, binaries: bsd, says: "0x55d0c0fff000"},
		{name: "an unnoticed restart with few rows", processes: []process{{binary: bsd, base: a}, {binary: bsd, base: a - 0x1000, steps: 1, unnamed: true}}, binaries: bsd},
		{name: "a neighbour's address that fits", processes: []process{{binary: bsd, base: low, steps: 2}, {binary: bsd, host: "2", base: low}}, binaries: bsd, says: "like another run"},
		{name: "a neighbour's address that does not", processes: []process{{binary: bsd, base: low - 0x1000, steps: 1, unnamed: true}, {binary: bsd, host: "2", base: low}}, binaries: bsd, says: "run-unnamed"},
		{name: "builds by id", processes: []process{{binary: bsd, id: true}, {binary: patched, host: "2", id: true}}, binaries: patched + " " + bsd},
		{name: "builds by evidence", processes: []process{{binary: bsd, base: a}, {binary: patched, host: "2", base: a}, {binary: "aarch64", host: "3", base: a}}, binaries: "aarch64 " + patched + " " + bsd},
		{name: "a directory of debug files", processes: []process{{binary: bsd, base: a}, {binary: patched, host: "2", base: a}}, binaries: "debug"},
		{name: "one build's file is missing", processes: []process{{binary: bsd, id: true}, {binary: patched, host: "2", id: true, unnamed: true}}, binaries: bsd, says: buildID(t, patched)},
		{name: "given address", processes: []process{{binary: bsd, base: a, steps: 1}}, binaries: bsd, options: offline.Resolver{LoadAddress: new(uint64(a))}, says: "as given: 2 of 2"},
		{name: "given address that reaches nothing", processes: []process{{binary: bsd, base: a}}, binaries: bsd, options: offline.Resolver{LoadAddress: new(uint64(b))}, says: "was not used"},
		{name: "forced", processes: []process{{binary: bsd}}, binaries: bsd, options: offline.Resolver{BuildID: "abcd", Force: true}, says: "build-forced"},
		{name: "nothing found by id", processes: []process{{binary: bsd, id: true, unnamed: true}}, options: offline.Resolver{NoCache: true}},

		{name: "another id", processes: []process{{binary: bsd, id: true}}, binaries: patched, refusal: buildID(t, bsd) + ", but " + fixtures + patched + " has build id " + buildID(t, patched)},
		{name: "a similar build", processes: []process{{binary: bsd, base: a}}, binaries: patched, refusal: "similar build"},
		{name: "a similar build, ELF addresses", processes: []process{{binary: bsd}}, binaries: patched, refusal: "similar build"},
		{name: "a similar build's debug file", processes: []process{{binary: bsd, base: a}}, binaries: "debug/freebsd-patched.debug", refusal: "similar build"},
		{name: "another architecture", processes: []process{{binary: bsd, base: a}}, binaries: "aarch64", refusal: option.GoAPI(option.LoadAddress)},
		{name: "another fixed binary", processes: []process{{binary: bsd, base: 0x200000}}, binaries: "fixed", refusal: option.GoAPI(option.LoadAddress)},
		{name: "too few rows", processes: []process{{binary: bsd, base: a, steps: 1}}, binaries: bsd, refusal: "chance can explain"},
		{name: "no evidence", processes: []process{{binary: bsd, base: a}}, binaries: symbols, refusal: option.GoAPI(option.LoadAddress)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			path, want := dumpOf(t, tt.processes)
			r := tt.options
			for binary := range strings.FieldsSeq(tt.binaries) {
				r.Binaries = append(r.Binaries, fixtures+binary)
			}
			trace, err := resolve(t, path, r)
			if tt.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), tt.refusal) {
					t.Fatalf("got %v, want a refusal with %q", err, tt.refusal)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if notices := fmt.Sprint(trace.Notices); !strings.Contains(notices, tt.says) || strings.Contains(notices, fixtures) {
				t.Errorf("want %q and no folder in %s", tt.says, notices)
			}
			for _, run := range trace.Runs {
				for _, f := range run.Frames {
					if key := fmt.Sprintf("%s %#x", run.Replica.Name, f.Address); outermost(f) != want[key] {
						t.Errorf("%s is %q, want %q", key, outermost(f), want[key])
					}
				}
			}
		})
	}
}

func TestAContradictedLoadAddressIsReported(t *testing.T) {
	t.Parallel()
	path, _ := dumpOf(t, []process{{binary: "freebsd", base: 0x1021000}})
	trace, err := resolve(t, path, offline.Resolver{Binaries: []string{fixtures + "freebsd"}, LoadAddress: new(uint64(0x1022000))})
	if err != nil || !strings.Contains(fmt.Sprint(trace.Notices), "load-address-doubtful NAMES ARE PROBABLY WRONG") {
		t.Errorf("got %v, %v", trace, err)
	}
}

func TestOnlyThePCUnderTheSignalHandlerIsInterrupted(t *testing.T) {
	t.Parallel()
	trace, err := resolve(t, "../../testdata/workload/rows.tsv.zst", offline.Resolver{Binaries: []string{"../../testdata/workload/workload"}})
	if err != nil {
		t.Fatal(err)
	}
	handled := 0
	for _, s := range trace.Stacks {
		handler := slices.IndexFunc(s.Frames, func(f *chtrace.Frame) bool { return strings.Contains(outermost(f), "signalHandler") })
		for i, f := range s.Frames {
			if handler >= 0 && f.Interrupted != (i == handler+2) {
				t.Errorf("frame %d, with the handler at %d: Interrupted is %v", i, handler, f.Interrupted)
			}
			if !slices.Contains(s.Run.Frames, f) {
				t.Errorf("frame %#x is not among its run's", f.Address)
			}
		}
		if handler >= 0 {
			handled++
		}
	}
	if handled == 0 {
		t.Error("no stack has the handler's frames")
	}
}

func TestOnlyAGivenFileReplacesTheRowsNames(t *testing.T) {
	t.Parallel()
	// The second build's debug file lies beside the first's, and is found by its id.
	path, _ := dumpOf(t, []process{{binary: "freebsd", id: true}, {binary: "freebsd-patched", host: "2", id: true}})
	trace, err := resolve(t, path, offline.Resolver{})
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range trace.Runs {
		run.Frames[0].Lines = []chtrace.Line{{Function: "stored"}}
	}
	if err := (offline.Resolver{Binaries: []string{fixtures + "debug/freebsd.debug"}}).Resolve(t.Context(), trace); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, run := range trace.Runs {
		got = append(got, outermost(run.Frames[0]), outermost(run.Frames[1]), run.Frames[1].Object)
	}
	if want := []string{"step10", "step11", "freebsd.debug", "stored", "step11", "freebsd-patched.debug"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSymbolsAloneKeepTheRowsLine(t *testing.T) {
	t.Parallel()
	path, _ := dumpOf(t, []process{{binary: "freebsd", id: true}})
	trace, err := resolve(t, path, offline.Resolver{})
	if err != nil {
		t.Fatal(err)
	}
	f := trace.Runs[0].Frames[0]
	f.Lines = []chtrace.Line{{Function: "stored", File: "stored.c", Line: 3}}
	err = offline.Resolver{Binaries: []string{fixtures + "symbols/freebsd.debug"}, NoCache: true}.Resolve(t.Context(), trace)
	if want := []chtrace.Line{{Function: "step10", File: "stored.c", Line: 3}}; err != nil || !slices.Equal(f.Lines, want) {
		t.Errorf("got %v, %v; want %v", f.Lines, err, want)
	}
}
