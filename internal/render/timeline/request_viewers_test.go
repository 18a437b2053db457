//go:build viewers

package timeline

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/testkit/viewers"
)

var fileNames = map[Format]string{Chrome: "timeline.json", Perfetto: "timeline.pftrace"}

func saveAs(t *testing.T, src request.Source, f Format) (*Timeline, string) {
	t.Helper()
	tl, data := render(t, src, Options{Format: f})
	path := filepath.Join(t.TempDir(), fileNames[f])
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return tl, path
}

// expectRows compares the column v of each statement's rows, in any order.
func expectRows(t *testing.T, path string, want map[string][]string) {
	t.Helper()
	var statements []string
	for sql := range want {
		statements = append(statements, sql)
	}
	for i, rows := range viewers.Perfetto(t, path, statements...) {
		var got []string
		for _, row := range rows {
			got = append(got, fmt.Sprint(row["v"]))
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want[statements[i]]))) {
			t.Errorf("%s\ngot %q\nwant %q", statements[i], got, want[statements[i]])
		}
	}
}

const arrowsSQL = `select o.name || ' > ' || i.name as v from flow join slice o on o.id = slice_out join slice i on i.id = slice_in`

func TestViewerShowsSpansArrowsAndCounters(t *testing.T) {
	for format, name := range fileNames {
		t.Run(name, func(t *testing.T) {
			_, path := saveAs(t, built{[]*request.Request{spread()}, measured}, format)
			expectRows(t, path, map[string][]string{
				`select printf('%s %d', name, dur) as v from slice`:             {"query 99000", "remote 55000", "child query 40000", "early query (failed) 25000", "past query 10000"},
				`select printf('%d', end_ts - start_ts) as v from trace_bounds`: {"119000"},
				arrowsSQL: {"query > child query", "early query (failed) > query", "past query > query"},
				`select s.name as v from slice s join args using (arg_set_id) where key like '%.clock_skew' and int_value`:   {"early query (failed)", "past query"},
				`select display_value as v from args where key like '%.rows' or key like '%.share' or key like '%.marks[0]'`: {"-7", "0.5", "retry at 5µs"},
				`select printf('%s %s %d', p.name, replace(replace(k.name, ' bytes', ''), ' total', ''), value) as v
					from counter join process_counter_track k on k.id = track_id join process p using (upid)`: measuredCounters,
			})
		})
	}
}

func TestViewerShowsSamplesHeapsAndNotices(t *testing.T) {
	tl, path := saveAs(t, built{[]*request.Request{spread()}, measured}, Perfetto)
	const stacks = `with recursive path(id, text) as (
		select c.id, f.name from stack_profile_callsite c join stack_profile_frame f on f.id = frame_id where parent_id is null union all
		select c.id, text || ';' || f.name from stack_profile_callsite c join path on path.id = parent_id join stack_profile_frame f on f.id = frame_id) `
	var notices []string
	for _, n := range tl.Notices {
		notices = append(notices, n.Code+": "+n.Message)
	}
	expectRows(t, path, map[string][]string{
		stacks + fmt.Sprintf(`select printf('%%s %%d %%s %%s %%d', p.name, tid, (select name from perf_counter_track k where k.perf_session_id = s.perf_session_id), text, ts - %d) as v
			from perf_sample s join path on path.id = callsite_id join thread using (utid) join process p using (upid)`, epoch): {
			"a 7 CPU samples main;outer;inner 20000", "a 7 CPU samples main;outer;inner 21000", "a 7 Real samples main 22000",
			"b 7 CPU samples main;outer;inner 20000", "b 7 CPU samples main;outer;inner 21000", "b 7 Real samples main 22000"},
		`select distinct printf('%s %s:%d', name, source_file, line_number) as v from stack_profile_symbol where source_file != ''`: {"inner in.h:12", "outer out.cpp:34"},
		stacks + fmt.Sprintf(`select printf('%%s %%s at %%d: %%s %%d in %%d', p.name, heap_name, ts - %d, text, size, count) as v
			from heap_profile_allocation join path on path.id = callsite_id join process p using (upid)`, epoch): {
			"a MemorySample at 24000: main;outer;inner 4000 in 4", "a MemorySample at 24000: main 40 in 4", "a MemorySample at 25000: main;outer;inner -4000 in -4",
			"b MemorySample at 24000: main;outer;inner 4000 in 4", "b MemorySample at 24000: main 40 in 4", "b MemorySample at 25000: main;outer;inner -4000 in -4"},
		`select str_value as v from metadata where name like '%chtrace-notice-%'`: notices,
	})
}

func TestViewerShowsAnySpansAsTheyWereLaidOut(t *testing.T) {
	src, _ := tangle(1)
	tl, data := render(t, src, Options{})
	var nested, arrows []string
	counts := map[string]int{}
	for _, p := range paths(t, data) {
		_, path, _ := strings.Cut(p, ": ")
		names := append([]string{""}, strings.Split(path, ";")...)
		nested = append(nested, strings.Join(names[len(names)-2:], ";"))
		counts[path]++
	}
	ends := make([][2]string, tl.flowCount)
	for _, p := range tl.processes {
		for _, tr := range p.tracks {
			for _, b := range tr.spans {
				for _, a := range b.flows {
					ends[a.id-1][map[bool]int{true: 1}[a.isHead]] = b.Name
				}
			}
		}
	}
	for _, e := range ends {
		arrows = append(arrows, min(e[0], e[1])+" with "+max(e[0], e[1]))
	}
	for format := range fileNames {
		_, path := saveAs(t, src, format)
		expectRows(t, path, map[string][]string{
			`select coalesce(p.name, '') || ';' || s.name as v from slice s left join slice p on p.id = s.parent_id`: nested,
			// Of two spans that start together, either may come first.
			strings.Replace(arrowsSQL, `o.name || ' > ' || i.name`, `min(o.name, i.name) || ' with ' || max(o.name, i.name)`, 1): arrows,
		})
		if format == Chrome {
			for _, p := range viewers.Speedscope(t, path).Profiles {
				for path, n := range p.Calls {
					counts[path] -= n
				}
			}
		}
	}
	for path, n := range counts {
		if n != 0 {
			t.Errorf("speedscope lacks %d of %s", n, path)
		}
	}
}

func TestViewerSpeedscopeWeighsSpansBesideArrowsAndCounters(t *testing.T) {
	src := twoClocks()
	src.requests, src.rows = append(src.requests, spread()), measured
	_, path := saveAs(t, src, Chrome)
	got := map[string]float64{}
	for _, p := range viewers.Speedscope(t, path).Profiles {
		for stack, weight := range p.Stacks {
			got[stack] += weight
		}
	}
	want := map[string]float64{"query": 104, "remote": 55, "child query": 40, "early query (failed)": 25, "past query": 10, "request": 8.667, "request;request": 0.333}
	for stack, weight := range want {
		if math.Abs(got[stack]-weight) > 0.0005 || len(got) != len(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
