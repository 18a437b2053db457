package report

import (
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
)

func TestTextFitsTheTerminal(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, cell, want string
		fit              Fit
		width            int
	}{
		{"a pipe gets all", "one two three four five", "100  one two three four five\n", Cut, 0},
		{"cut", "one two three four five", "100  one two three …\n", Cut, 20},
		{"wrapped at spaces", "one two three four five", "100  one two three\n     four five\n", Wrap, 20},
		{"wrapped within a word", "abcdefghijklmnopq", "100  abcdefghijklmno\n     pq\n", Wrap, 20},
		{"kept", "one two three four five", "100  one two three four five\n", Keep, 20},
		{"wide letters count twice", "日本語日本語日本語", "100  日本語日本語日…\n", Cut, 20},
		{"never cut to nothing", "one two three four five", "100  one two thr…\n", Cut, 3},
		{"escapes do nothing", "a\x1b[2J\nb", "100  a\\x1b[2J\\nb\n", Cut, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			r := Report{Tables: []Table{{Title: "empty"}, {Columns: []Column{{Name: "N", Right: true}, {Name: "TEXT", Fit: tt.fit}}, Rows: [][]string{{"100", tt.cell}}}}}
			var got strings.Builder
			if err := r.WriteText(&got, tt.width); err != nil || got.String() != "  N  TEXT\n"+tt.want {
				t.Errorf("got %q, %v", got.String(), err)
			}
		})
	}
}

func TestANarrowTerminalLosesSpareColumnsInOrder(t *testing.T) {
	t.Parallel()
	r := Report{Tables: []Table{{Columns: []Column{{Name: "A", Spare: 1}, {Name: "B", Spare: 2}, {Name: "C"}}, Rows: [][]string{{"aaa", "bbb", "ccc"}}}}}
	const also = "A wider window or a pipe also shows: "
	for width, want := range map[int]string{13: "A    B    C\naaa  bbb  ccc\n", 12: "A    C\naaa  ccc\n" + also + "B.\n", 2: "C\nccc\n" + also + "B, A.\n"} {
		var got strings.Builder
		if err := r.WriteText(&got, width); err != nil || got.String() != want {
			t.Errorf("%d columns: got %q, %v", width, got.String(), err)
		}
	}
}

func TestMarkdownCellsStayText(t *testing.T) {
	t.Parallel()
	r := Report{
		Tables:  []Table{{Columns: []Column{{Name: "N", Right: true}, {Name: "T"}}, Rows: [][]string{{"1", "a|b\\\n<i>*[x](http://y)`"}}}},
		Notices: []chtrace.Notice{{Code: "c", Message: "<b>"}},
	}
	want := "| N | T |\n|--:|---|\n| 1 | a\\|b\\\\\\\\n\\<i\\>\\*\\[x\\](http:/\\/y)\\` |\n\n> Notice (c): \\<b\\>\n"
	var got strings.Builder
	if err := r.WriteMarkdown(&got); err != nil || got.String() != want {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestJSONAlwaysHasNotices(t *testing.T) {
	t.Parallel()
	for want, r := range map[string]Report{
		`{"notices":[]}`:                           {},
		`{"name":"f<T>","notices":[]}`:             {Data: map[string]string{"name": "f<T>"}},
		`{"notices":[{"code":"c","message":"m"}]}`: {Data: struct{}{}, Notices: []chtrace.Notice{{Code: "c", Message: "m"}}},
	} {
		var got strings.Builder
		if err := r.WriteJSON(&got); err != nil || strings.Join(strings.Fields(got.String()), "") != want {
			t.Errorf("got %s, %v; want %s", got.String(), err, want)
		}
	}
}
