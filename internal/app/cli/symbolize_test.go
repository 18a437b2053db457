package cli

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// The engine is the judge: it writes the input, inserts the output, and compares the tables.
func TestSymbolizedRowsInsertWithOnlyTheirNamesChanged(t *testing.T) {
	t.Parallel()
	node, _ := sharedNodes(t)
	before, after := privateTable(t, node), privateTable(t, node)
	rows, err := zstd.DecodeTo(nil, contentOf(t, workloadDump))
	if err != nil {
		t.Fatal(err)
	}
	node.Insert(t, "INSERT INTO "+before+" FORMAT TSVWithNamesAndTypes", bytes.NewReader(rows))
	for _, id := range []string{`it\'s \\ a\ttab\nline "é" <b>`, `007`, `[1,2]`, `\\N`, `chtrace-read-1`} {
		node.QueryWith(t, "INSERT INTO "+before+" SELECT * REPLACE ({id:String} AS query_id) FROM "+before+" LIMIT 1", url.Values{"param_id": {id}})
	}
	const others = "SELECT count(), sum(cityHash64(toString(tuple(* EXCEPT (symbols, lines))))) FROM "
	want := node.Query(t, others+before)

	for _, input := range []struct{ format, columns string }{
		{"TSVWithNamesAndTypes", "* EXCEPT (symbols, lines)"},
		{"TSVWithNames", "* REPLACE ([] AS symbols, [] AS lines)"},
		{"JSONEachRow", "* EXCEPT (symbols, lines)"},
	} {
		for _, extension := range []string{".jsonl", ".tsv"} {
			t.Run(input.format+extension, func(t *testing.T) {
				in := savedAs(t, "in", node.Query(t, "SELECT "+input.columns+" FROM "+before+" FORMAT "+input.format))
				out := filepath.Join(t.TempDir(), "out"+extension)
				_, advice, _ := strings.Cut(mustRun(t, "symbolize", "-i", in, "--binary", workloadELF, "-o", out).stderr, " FORMAT ")
				format, _, _ := strings.Cut(advice, `"`)
				written, err := os.Open(out)
				if err != nil {
					t.Fatal(err)
				}
				defer written.Close()
				node.Exec(t, "TRUNCATE TABLE "+after)
				node.Insert(t, "INSERT INTO "+after+" FORMAT "+format, written)

				if got := node.Query(t, others+after); got != want {
					t.Errorf("the other columns changed: count and checksum %q, want %q", got, want)
				}
				got := node.Query(t, `SELECT countIf(length(symbols) != length(trace) OR length(lines) != length(trace)),
					countIf(trace_type = 'Instrumentation' AND NOT has(symbols, assumeNotNull(function_name)) AND handler = 'profile'),
					countIf(NOT arrayExists(l -> match(l, '\\.(cpp|h):[0-9]+$'), lines)) FROM `+after)
				if got != "0\t0\t0\n" {
					t.Errorf("rows with wrong lengths, without their own function, and without a source line: %q", got)
				}
			})
		}
	}
}

func TestSymbolizeRefusesWhatItCannotCopy(t *testing.T) {
	t.Parallel()
	a, b := savedAs(t, "a.tsv", "trace\tquery_id\n[1]\tq\n"), savedAs(t, "b.tsv", "trace\n[1]\n")
	out := filepath.Join(t.TempDir(), "out.tsv")
	for _, c := range []struct {
		name    string
		args    []string
		status  int
		message string
	}{
		{"no input", nil, 2, "--input"},
		{"two headers in one TSV", []string{"-i", a, "-i", b}, 1, ".jsonl"},
		{"nothing selected", []string{"-i", a, "other"}, 1, "no rows"},
	} {
		got := runChtrace(t, append([]string{"symbolize", "-o", out}, c.args...)...)
		if _, err := os.Stat(out); got.status != c.status || !strings.Contains(got.stderr, c.message) || err == nil {
			t.Errorf("%s: status %d, output exists %v, message %q", c.name, got.status, err == nil, got.stderr)
		}
	}
}
