package dump

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

const workloadRows = "../../testdata/workload/rows.tsv.zst"

func TestEveryFormatThatTheEngineWritesGivesTheSameEvents(t *testing.T) {
	t.Parallel()
	const awkward = "'\"\\\t\n\r\x00\b\f\\N/é,] "
	events, _ := read(t, eachRow, workloadRows)
	if len(events) < 1000 {
		t.Fatalf("the fixture has only %d rows", len(events))
	}
	for i, e := range events {
		events[i].Query = &chtrace.Query{ID: e.Query.ID + awkward}
	}
	want := strings.ReplaceAll(describe(events), "{Work::", "{"+awkward)

	formats := []string{
		"TSVWithNames",
		"TSVWithNamesAndTypes",
		"CSVWithNamesAndTypes",
		"CSVWithNames SETTINGS format_csv_delimiter=';'",
		"JSON",
		"JSONCompactStrings",
		"JSONEachRow SETTINGS output_format_json_array_of_rows=1",
		"TSVWithNames SETTINGS output_format_tsv_crlf_end_of_line=1",
		"JSONEachRow SETTINGS output_format_json_quote_64bit_integers=1",
		"JSONEachRow SETTINGS output_format_json_quote_64bit_integers=0",
	}
	// One run of the engine writes them all.
	dir := t.TempDir()
	script := fmt.Sprintf(`CREATE TABLE renamed ENGINE = Memory AS
		WITH s -> if(startsWith(s, 'Work::'), unhex('%[1]x') || substring(s, 7), s) AS rename
		SELECT * REPLACE (
			query_id || unhex('%[1]x') AS query_id,
			arrayMap(x -> rename(x), symbols) AS symbols,
			rename(function_name) AS function_name)
		FROM file('%[2]s', TSVWithNamesAndTypes);`, awkward, workloadRows)
	for i, format := range formats {
		script += fmt.Sprintf("SELECT * FROM renamed INTO OUTFILE '%s/%d' FORMAT %s;\n", dir, i, format)
	}
	testcluster.Local(t, "--max_threads=1", "--query", script)

	contents := map[string]bool{}
	for i, format := range formats {
		content, err := os.ReadFile(fmt.Sprint(dir, "/", i))
		if err != nil || contents[string(content)] {
			t.Fatalf("%s was not written, or its settings had no effect: %v", format, err)
		}
		contents[string(content)] = true
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			got, trace := read(t, eachRow, fmt.Sprint(dir, "/", i))
			if got := describe(got); got != want {
				gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
				i := max(0, slices.IndexFunc(gotLines, func(l string) bool { return !slices.Contains(wantLines, l) }))
				t.Errorf("got %d lines, want %d; first stray line: %q", len(gotLines), len(wantLines), gotLines[i])
			}
			if len(trace.Notices) > 0 {
				t.Errorf("got notices %v", trace.Notices)
			}
		})
	}
}

func TestTotalsAreTheEngines(t *testing.T) {
	t.Parallel()
	want := testcluster.Local(t, "--query", `
		SELECT toString(trace_type) AS t, count(), sum(size + increment), uniqExact(trace), sum(ifNull(duration_nanoseconds, 0))
		FROM file('`+workloadRows+`', TSVWithNamesAndTypes) GROUP BY t ORDER BY t FORMAT TSV`)
	events, trace := read(t, eachRow, workloadRows)
	var got []string
	for typ, n := range trace.Rows {
		var size, duration int64
		stacks := map[*chtrace.Stack]bool{}
		for _, e := range events {
			if e.Type == typ {
				size, duration, stacks[e.Stack] = size+e.Size, duration+max(e.Duration, 0), true
			}
		}
		got = append(got, fmt.Sprintf("%s\t%d\t%d\t%d\t%d\n", typ, n, size, len(stacks), duration))
	}
	slices.Sort(got)
	if got := strings.Join(got, ""); got != string(want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
