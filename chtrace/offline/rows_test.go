package offline_test

import (
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/chtrace/offline"
)

const fixtures = "../../testdata/loadaddr/"

// TestMain keeps the public Resolver, which reads the environment, from the user's cache and servers.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "chtrace-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	os.Setenv("CHTRACE_CACHE_DIR", dir)
	os.Unsetenv("DEBUGINFOD_URLS")
	m.Run()
}

// A process describes the rows that one start of a fixture wrote. Their addresses come from llvm-objdump.
type process struct {
	binary, host string
	base         uint64
	libc         uint64 // where the two outermost frames lie; 0 for none
	steps        int    // how many functions the stacks pass through; 0 for all
	id, symbols  bool   // whether the rows have these columns
	probe        bool   // whether the stack is an XRay probe's
	unnamed      bool   // whether the binary's frames are expected to stay unnamed
}

func buildID(t *testing.T, binary string) string {
	file, err := elf.Open(fixtures + binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	note, err := file.Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return hex.EncodeToString(note[16:])
}

func returnsOf(t *testing.T, binary string) map[string][]uint64 {
	text, err := os.ReadFile(fixtures + binary + ".returns")
	if err != nil {
		t.Fatal(err)
	}
	returns := map[string][]uint64{}
	for line := range strings.Lines(string(text)) {
		var address uint64
		var function string
		if _, err := fmt.Sscan(line, &address, &function); err != nil {
			t.Fatal(err)
		}
		returns[function] = append(returns[function], address)
	}
	return returns
}

// dumpOf writes the rows of the processes, and returns the function that each host's addresses should get.
func dumpOf(t *testing.T, processes []process) (path string, want map[string]string) {
	want = map[string]string{}
	text := "size\tthread_id\tduration_nanoseconds\thostname\tevent_time\tbuild_id\ttrace_type\tfunction_name\tentry_type\ttrace\tsymbols\n"
	for hour, l := range processes {
		returns, host, id := returnsOf(t, l.binary), "h"+l.host, ""
		if l.id {
			id = strings.ToUpper(buildID(t, l.binary))
		}
		first := 10
		if l.steps > 0 {
			first = 40 - l.steps
		}
		for leaf := first; leaf < 40 && (leaf == first || !l.probe); leaf++ {
			var trace, symbols []string
			add := func(address uint64, function string) {
				trace = append(trace, fmt.Sprint(address))
				if l.symbols {
					symbols = append(symbols, "'"+function+"'")
				}
				if l.unnamed {
					function = ""
				}
				want[fmt.Sprintf("%s %#x", host, address)] = function
			}
			kind := "Memory\t\\N\t\\N"
			if l.probe {
				kind = fmt.Sprintf("Instrumentation\tstep%d\tEntry", leaf)
				add(l.base+returns["__xray_FunctionEntry"][0], "__xray_FunctionEntry")
			}
			for step := leaf; step < 40; step++ {
				function, call := fmt.Sprint("step", step), 0
				if step == leaf {
					call = 1 + step%2
				}
				add(l.base+returns[function][call], function)
			}
			add(l.base+returns["_start"][0], "_start")
			if l.libc != 0 {
				add(l.libc+0x1ac3, "")
				add(l.libc+0x2850, "")
			}
			text += fmt.Sprintf("1\t1\t\\N\t%s\t2026-01-01 %02d:00:00\t%s\t%s\t[%s]\t[%s]\n", host, hour, id, kind, strings.Join(trace, ","), strings.Join(symbols, ","))
		}
	}
	path = filepath.Join(t.TempDir(), "rows.tsv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, want
}

func resolve(t *testing.T, path string, r offline.Resolver) (*chtrace.Trace, error) {
	return chtrace.Resolved(dump.Files(path), r).Read(t.Context(), chtrace.Selection{Detail: chtrace.EachRow}, func(*chtrace.Event) error { return nil })
}

func outermost(f *chtrace.Frame) string {
	if len(f.Lines) == 0 {
		return ""
	}
	return f.Lines[len(f.Lines)-1].Function
}
