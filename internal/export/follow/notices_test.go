package follow

import (
	"slices"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
)

func TestANoticeIsRepeatedOnlyIfOtherDataIsMissing(t *testing.T) {
	t.Parallel()
	type notices = []chtrace.Notice
	assumed := func(text string) chtrace.Notice { return chtrace.Notice{Code: "assumed", Message: text} }
	missing := func(text string) chtrace.Notice {
		return chtrace.Notice{Code: "missing", Message: text, MissingData: true}
	}
	told := Told{}
	for i, step := range []struct{ given, want notices }{
		{given: notices{assumed("a"), missing("a")}, want: notices{assumed("a"), missing("a")}},
		{given: notices{assumed("b"), missing("a")}},
		{given: notices{missing("a"), missing("b")}, want: notices{missing("a"), missing("b")}},
		{given: nil},
		{given: notices{missing("a"), missing("b")}},
	} {
		if got := told.News(step.given); !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %v, want %v", i, got, step.want)
		}
	}
}
