package symbolize

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const fixtures = "../testdata/symbolize"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fixture(name string) []byte { return must(os.ReadFile(filepath.Join(fixtures, name))) }

func open(t testing.TB, name string) *File {
	f := must(Open(filepath.Join(fixtures, name+".elf")))
	t.Cleanup(func() { f.Close() })
	return f
}

// llvm returns every instruction of a fixture, and llvm-symbolizer's frames for it.
func llvm(name string) (addresses []uint64, frames [][]Frame) {
	file := must(os.Open(filepath.Join(fixtures, name+".llvm.gz")))
	defer file.Close()
	for d := json.NewDecoder(must(gzip.NewReader(file))); d.More(); {
		var answer struct {
			Address string
			Symbol  []struct {
				FunctionName, FileName string
				Line                   int
			}
		}
		must(0, d.Decode(&answer))
		var chain []Frame
		for _, s := range answer.Symbol {
			chain = append(chain, Frame{s.FunctionName, s.FileName, s.Line})
		}
		if len(chain) == 1 && chain[0] == (Frame{}) {
			chain = nil
		}
		addresses, frames = append(addresses, must(strconv.ParseUint(answer.Address, 0, 64))), append(frames, chain)
	}
	return addresses, frames
}

func outermost(frames []Frame) (f Frame) {
	if len(frames) > 0 {
		f = frames[len(frames)-1]
	}
	return f
}

func TestEveryInstructionAgreesWithLLVM(t *testing.T) {
	t.Parallel()
	answers := map[string]string{"zlib": "gcc5-pie", "zstd": "clang5-pie", "debug-only": "clang5-pie"}
	for _, path := range must(filepath.Glob(fixtures + "/*[45]*.llvm.gz")) {
		name := strings.TrimSuffix(filepath.Base(path), ".llvm.gz")
		answers[name] = name
	}
	if len(answers) != 18 {
		t.Fatalf("found %d fixtures", len(answers))
	}
	for name, source := range answers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, name)
			if reason := must(f.Unsupported(t.Context())); !f.HasDWARF() || reason != "" {
				t.Errorf("HasDWARF %v, Unsupported %v", f.HasDWARF(), reason)
			}
			addresses, want := llvm(source)
			got := must(f.Lookup(t.Context(), addresses))
			f.Close() // the answers must outlive the mapping
			alone := open(t, name)
			for i, address := range addresses {
				if !reflect.DeepEqual(got[i], want[i]) {
					t.Fatalf("%#x:\n got %v\nwant %v", address, got[i], want[i])
				}
				if one := must(alone.Lookup(t.Context(), addresses[i:i+1]))[0]; !reflect.DeepEqual(one, want[i]) {
					t.Fatalf("%#x alone:\n got %v\nwant %v", address, one, want[i])
				}
			}
		})
	}
}

func TestAnswersFollowTheOrderOfTheAddresses(t *testing.T) {
	t.Parallel()
	all, frames := llvm("gcc5-pie")
	got := must(open(t, "gcc5-pie").Lookup(t.Context(), []uint64{all[300], 0, all[7], ^uint64(0), all[300]}))
	if want := [][]Frame{frames[300], nil, frames[7], nil, frames[300]}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCancellingStopsALookup(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f := open(t, "gcc5-pie")
	_, lookup := f.Lookup(ctx, []uint64{0x1000})
	_, returns := f.ReturnAddresses(ctx)
	if !errors.Is(lookup, context.Canceled) || !errors.Is(returns, context.Canceled) {
		t.Errorf("got %v and %v", lookup, returns)
	}
}

func afterCalls(name string) (addresses []uint64) {
	for field := range strings.FieldsSeq(string(fixture(name + ".calls"))) {
		addresses = append(addresses, must(strconv.ParseUint(field, 0, 64)))
	}
	return addresses
}

func TestReturnAddressesFollowCallInstructions(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"debug-only": "clang5-pie", "clang4": "clang4", "gcc5-pie": "gcc5-pie", "gcc4": "gcc4", "clang5-aarch64-pie": "clang5-aarch64-pie",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, calls := must(open(t, name).ReturnAddresses(t.Context())), afterCalls(source)
			if len(got) < len(calls)/2 || !slices.IsSorted(got) {
				t.Errorf("got %#x of %#x", got, calls)
			}
			for _, address := range got {
				if !slices.Contains(calls, address) {
					t.Errorf("no call returns to %#x", address)
				}
			}
		})
	}
}

func TestUnsupportedKindsAreNamedAndGiveNoWrongNames(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ name, source, message string }{
		{"dwz", "gcc5-pie", "dwz"},
		{"split5", "gcc5-pie", "split DWARF"},
		{"split4", "gcc4", "split DWARF"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := open(t, tt.name)
			if reason := must(f.Unsupported(t.Context())); !strings.Contains(reason, tt.message) {
				t.Errorf("got %q", reason)
			}
			addresses, want := llvm(tt.source)
			for i, got := range must(f.Lookup(t.Context(), addresses)) {
				ok := outermost(got).Function == outermost(want[i]).Function
				for _, frame := range got {
					ok = ok && slices.ContainsFunc(want[i], func(w Frame) bool { return w.Function == frame.Function })
					ok = ok && (frame.Line == 0 || slices.ContainsFunc(want[i], func(w Frame) bool { return w.Line == frame.Line }))
				}
				if !ok {
					t.Fatalf("%#x: got %v, the whole truth is %v", addresses[i], got, want[i])
				}
			}
		})
	}
}
