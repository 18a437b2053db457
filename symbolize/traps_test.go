package symbolize

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// These tests first show that a fixture holds the difficulty they are named
// for, so that rebuilding it with another compiler cannot empty them.

// agreeWhere compares with LLVM at the instructions whose frames match.
func agreeWhere(t *testing.T, name string, match func([]Frame) bool) {
	t.Helper()
	addresses, want := llvm(name)
	matched := false
	for i, got := range must(open(t, name).Lookup(t.Context(), addresses)) {
		if match(want[i]) {
			if matched = true; !reflect.DeepEqual(got, want[i]) {
				t.Fatalf("%s %#x: got %v, want %v", name, addresses[i], got, want[i])
			}
		}
	}
	if !matched {
		t.Errorf("%s has no such instruction", name)
	}
}

func inlinedIn(function string) func([]Frame) bool {
	return func(f []Frame) bool { return len(f) > 1 && strings.Contains(outermost(f).Function, function) }
}

func readELF(t *testing.T, name string) *elf.File {
	e := must(elf.Open(fixtures + "/" + name + ".elf"))
	t.Cleanup(func() { e.Close() })
	return e
}

// requireEntry searches a fixture with the standard library's reader.
func requireEntry(t *testing.T, name string, match func(e *dwarf.Entry, unit dwarf.Offset, depth int) bool) {
	t.Helper()
	r, unit, depth := must(readELF(t, name).DWARF()).Reader(), dwarf.Offset(0), 0
	for e := must(r.Next()); e != nil; e = must(r.Next()) {
		switch e.Tag {
		case dwarf.TagCompileUnit:
			unit = e.Offset
		case 0:
			depth--
		}
		if match(e, unit, depth) {
			return
		}
		if e.Children {
			depth++
		}
	}
	t.Fatalf("%s has no such entry", name)
}

func TestAReturnAddressIsNotMovedToItsCall(t *testing.T) {
	t.Parallel()
	f, differ := open(t, "clang5-pie"), 0
	addresses, want := llvm("clang5-pie")
	for _, address := range afterCalls("clang5-pie") {
		i := slices.Index(addresses, address)
		got := must(f.Lookup(t.Context(), []uint64{address - 1, address}))
		if !reflect.DeepEqual(got, want[i-1:i+1]) {
			t.Errorf("%#x: got %v, want %v", address, got, want[i-1:i+1])
		}
		if !reflect.DeepEqual(got[0], got[1]) {
			differ++
		}
	}
	if differ == 0 {
		t.Error("no call returns to another line")
	}
}

func TestLineZeroKeepsItsInlineChain(t *testing.T) {
	t.Parallel()
	agreeWhere(t, "clang5-pie", func(f []Frame) bool { return len(f) > 1 && f[0].Line == 0 })
}

func TestFoldedTwinsGetOneName(t *testing.T) {
	t.Parallel()
	twins := slices.DeleteFunc(must(readELF(t, "clang5-pie").Symbols()), func(s elf.Symbol) bool { return !strings.Contains(s.Name, "twin") })
	if len(twins) != 2 || twins[0].Value != twins[1].Value {
		t.Fatalf("not folded: %v", twins)
	}
	agreeWhere(t, "clang5-pie", func(f []Frame) bool { return outermost(f).Function == twins[1].Name })
}

func TestDiscardedCodeCoversNothing(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"discarded-gcc5": "gcc5-pie", "discarded-gcc4": "gcc4-pie", "discarded-clang5": "clang5-dwarf64", "clang5-tombstone": "clang5-tombstone",
	} {
		if !strings.Contains(string(fixture(name+".elf")), "_Z6unusedl") {
			t.Fatalf("%s describes no discarded function", name)
		}
		if live, want := llvm(source); !reflect.DeepEqual(must(open(t, name).Lookup(t.Context(), live)), want) {
			t.Errorf("%s: the discarded function changes the answers for live code", name)
		}
		addresses := make([]uint64, 1<<15)
		for i := range addresses {
			addresses[i] = uint64(i)
		}
		text := readELF(t, name).Section(".text")
		for address, got := range must(open(t, name).Lookup(t.Context(), addresses)) {
			if got != nil && uint64(address)-text.Addr >= text.Size || outermost(got).Function == "_Z6unusedl" {
				t.Fatalf("%s %#x: got %v", name, address, got)
			}
		}
	}
}

func TestIndexedFormsUseEachUnitsBases(t *testing.T) {
	t.Parallel()
	requireEntry(t, "clang5-pie", func(e *dwarf.Entry, _ dwarf.Offset, _ int) bool {
		later := func(a dwarf.Attr) bool { base, _ := e.Val(a).(int64); return base > 12 }
		return later(dwarf.AttrAddrBase) && later(dwarf.AttrStrOffsetsBase) && later(dwarf.AttrRnglistsBase)
	})
	agreeWhere(t, "clang5-pie", inlinedIn("sortAll"))
}

func TestOriginsInOtherUnitsAreFollowed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"clang5-pie", "clang4", "gcc5-lto"} {
		origins := map[dwarf.Offset]dwarf.Offset{}
		requireEntry(t, name, func(e *dwarf.Entry, unit dwarf.Offset, _ int) bool {
			origin, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
			if ok {
				origins[origin] = unit
			}
			from, wanted := origins[e.Offset]
			return ok && origin < unit || wanted && from != unit
		})
		agreeWhere(t, name, func(f []Frame) bool { return len(f) > 1 && strings.Contains(f[0].Function, "crossUnit") })
	}
}

func TestAColdPartKeepsItsSuffixAndLines(t *testing.T) {
	t.Parallel()
	agreeWhere(t, "gcc5-pie", func(f []Frame) bool { return outermost(f).Function == "_Z12withColdPartl.cold" && f[0].Line > 0 })
}

func TestUnitsMissingFromArangesAreFound(t *testing.T) {
	t.Parallel()
	if readELF(t, "clang5-no-aranges").Section(".debug_aranges") != nil {
		t.Fatal("the fixture has aranges")
	}
	agreeWhere(t, "clang5-no-aranges", inlinedIn("sortAll"))

	// Give the first set an unknown version, so that only some units are listed.
	data := fixture("gcc5-pie.elf")
	data[readELF(t, "gcc5-pie").Section(".debug_aranges").Offset+4] = 99
	f := must(Open(save(t, data)))
	defer f.Close()
	if addresses, want := llvm("gcc5-pie"); !reflect.DeepEqual(must(f.Lookup(t.Context(), addresses)), want) {
		t.Error("a unit was lost")
	}
}

func TestNestedFunctionsAreFound(t *testing.T) {
	t.Parallel()
	requireEntry(t, "gcc5-pie", func(e *dwarf.Entry, _ dwarf.Offset, depth int) bool {
		return e.Tag == dwarf.TagSubprogram && e.Val(dwarf.AttrLowpc) != nil && depth > 2
	})
	agreeWhere(t, "gcc5-pie", inlinedIn("nested"))
}

func TestSymbolsNameWhatDWARFLacks(t *testing.T) {
	t.Parallel()
	agreeWhere(t, "clang5-pie", func(f []Frame) bool { return outermost(f) == Frame{Function: "withoutDwarf"} })
	for name, source := range map[string]string{"symtab": "clang5-pie", "minidebuginfo": "clang5-pie", "dynsym": "dynsym"} {
		f, named := open(t, name), 0
		addresses, want := llvm(source)
		for i, got := range must(f.Lookup(t.Context(), addresses)) {
			if got == nil && name == "dynsym" {
				continue // a local function
			}
			if named++; outermost(got).Function != outermost(want[i]).Function || len(got) > 1 {
				t.Fatalf("%s %#x: got %v, want %v", name, addresses[i], got, want[i])
			}
		}
		if f.HasDWARF() || named < len(addresses)/10 {
			t.Errorf("%s: HasDWARF %v, %d of %d named", name, f.HasDWARF(), named, len(addresses))
		}
	}
}

func TestBuildIDSurvivesCompressingAndStripping(t *testing.T) {
	t.Parallel()
	note := must(readELF(t, "clang5-pie").Section(".note.gnu.build-id").Data())
	want := hex.EncodeToString(note[16:])
	for _, name := range []string{"clang5-pie", "zstd", "debug-only", "symtab", "no-sections"} {
		if got := open(t, name).BuildID(); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
