package live

import (
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

func TestOnlyCertainCausesAreGiven(t *testing.T) {
	query := func(period, elapsed time.Duration, memory int64) *loggedQuery {
		return &loggedQuery{ratesKnown: true, rates: rates{real: period}, log: chtrace.QueryLog{End: time.Time{}.Add(elapsed), Memory: memory}}
	}
	for _, c := range []struct {
		name     string
		typ      chtrace.Type
		accounts []*loggedQuery
		want     string
	}{
		{"little memory", chtrace.Memory, []*loggedQuery{query(0, 0, 1<<20)}, "memory_profiler_step"},
		{"a child used enough memory", chtrace.Memory, []*loggedQuery{query(0, 0, 1<<20), query(0, 0, 8<<20)}, ""},
		{"off for the parent only", chtrace.Real, []*loggedQuery{query(0, time.Minute, 0), query(time.Second, time.Minute, 0)}, ""},
		{"settings not logged", chtrace.Real, []*loggedQuery{{}}, ""},
	} {
		if got := whyUnsampled(c.typ, c.accounts); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}
