package refill

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/source/files"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// tabs lets a test write "|" for a tab.
func tabs(s string) string { return strings.ReplaceAll(s, "|", "\t") }

// readPipe reads a dump from a stream that can be read only once.
func readPipe(t *testing.T, dump string, sel chtrace.Selection, encoding rows.Encoding) (*Copy, error) {
	t.Helper()
	src := files.Source{Paths: []string{"-"}, Stdin: strings.NewReader(tabs(dump))}
	c, err := Read(t.Context(), src, sel, encoding)
	if err == nil {
		t.Cleanup(c.Close)
	}
	return c, err
}

// resolve names the address 1 as a function with another inlined into it, and leaves all others unnamed.
func resolve(trace *chtrace.Trace) {
	for _, run := range trace.Runs {
		for _, f := range run.Frames {
			if f.Address == 1 {
				f.Lines = []chtrace.Line{{Function: "inlined", File: "it's.h", Line: 3}, {Function: "_Z1fv", File: "f.cpp", Line: 9}}
			}
		}
	}
}

func TestRowsAreCopiedWithTheirNames(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, dump   string
		sel          chtrace.Selection
		encoding     rows.Encoding
		format, want string
	}{
		{
			name: "the columns are added", encoding: rows.TSV, format: "TSVWithNames",
			dump: "trace|other\n[1,2]|a\\tb\n[]|\\N\n",
			want: "trace|other|symbols|lines\n[1,2]|a\\tb|['f()','']|['it\\'s.h:3','']\n[]|\\N|[]|[]\n",
		},
		{
			name: "with their types", encoding: rows.TSV, format: "TSVWithNamesAndTypes",
			dump: "trace\nArray(UInt64)\n[2]\n",
			want: "trace|symbols|lines\nArray(UInt64)|Array(LowCardinality(String))|Array(LowCardinality(String))\n[2]|['']|['']\n",
		},
		{
			name: "columns that exist keep their place", encoding: rows.TSV, format: "TSVWithNames",
			dump: "lines|trace|symbols|size\n[]|[1]|[]|5\n",
			want: "lines|trace|symbols|size\n['it\\'s.h:3']|[1]|['f()']|5\n",
		},
		{
			name: "JSON rows may differ in their columns", encoding: rows.JSONEachRow, format: "JSONEachRow",
			dump: "trace|size\n[1]|5\ntrace|query_id\n[2]|7\n",
			want: `{"trace":[1],"size":5,"symbols":["f()"],"lines":["it's.h:3"]}` + "\n" +
				`{"trace":[2],"query_id":"7","symbols":[""],"lines":[""]}` + "\n",
		},
		{
			name: "only selected rows", encoding: rows.TSV, format: "TSVWithNames",
			sel:  chtrace.Selection{QueryIDs: []string{"b"}},
			dump: "query_id|trace\na|[1]\nb|[2]\n",
			want: "query_id|trace|symbols|lines\nb|[2]|['']|['']\n",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			copied, err := readPipe(t, c.dump, c.sel, c.encoding)
			if err != nil {
				t.Fatal(err)
			}
			resolve(copied.Trace)
			var got strings.Builder
			if err := copied.Write(&got); err != nil {
				t.Fatal(err)
			}
			if got.String() != tabs(c.want) || copied.Format() != c.format {
				t.Errorf("got %s\n%swant %s\n%s", copied.Format(), &got, c.format, tabs(c.want))
			}
		})
	}
}

func TestWhatCannotBeCopiedIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, dump, want string }{
		{"two headers in TSV", "trace\n[1]\ntrace|size\n[1]|2\n", "different columns"},
		{"no rows", "trace\n", "no rows match"},
		{"a finished profile", "main;f 1\n", "finished profile"},
		{"an object in a field", `{"trace":[1],"other":{}}`, "cannot be written in another format"},
	} {
		if _, err := readPipe(t, c.dump, chtrace.Selection{}, rows.TSV); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestAFailedWriteIsReportedAndCloseRemovesTheRows(t *testing.T) {
	t.Parallel()
	c, err := readPipe(t, "trace\n[1]\n", chtrace.Selection{}, rows.TSV)
	if err != nil {
		t.Fatal(err)
	}
	r, w := io.Pipe()
	r.Close()
	if err := c.Write(w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	c.Close()
	if _, err := os.Stat(c.spool.Name()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary file: %v", err)
	}
}
