package request

import (
	"fmt"
	"strings"
	"testing"
)

func TestLinkLosesNoSpan(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		spans [][3]int // id, parent, start
		want  string   // id<parent, with ! for skew
	}{
		{"children in order of start", [][3]int{{3, 1, 9}, {2, 1, 5}, {1, 0, 1}}, "1 2<1 3<1"},
		{"a child before its parent", [][3]int{{1, 0, 5}, {2, 1, 1}}, "1 2<1!"},
		{"a missing parent", [][3]int{{1, 7, 1}, {2, 8, 2}}, "1 2"},
		{"its own parent", [][3]int{{1, 1, 1}}, "1"},
		{"a cycle", [][3]int{{1, 3, 1}, {2, 1, 2}, {3, 2, 3}}, "3 1<3! 2<1"},
		{"a repeated id", [][3]int{{1, 0, 1}, {1, 0, 2}, {2, 1, 3}}, "1 2<1 1"},
	} {
		var spans []*Span
		for _, s := range c.spans {
			spans = append(spans, &Span{ID: uint64(s[0]), Parent: uint64(s[1]), Start: int64(s[2]), End: 10})
		}
		var got []string
		for s, parent := range (&Request{Roots: Link(spans)}).Spans() {
			text := fmt.Sprint(s.ID)
			if parent != nil {
				text += fmt.Sprint("<", parent.ID)
			}
			if s.Skewed {
				text += "!"
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}
