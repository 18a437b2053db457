package querylist

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
)

// cpuRows is a source of CPU rows, counted by query.
type cpuRows map[*chtrace.Query]int64

func (rows cpuRows) Read(_ context.Context, _ chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	trace := &chtrace.Trace{}
	for q, count := range rows {
		trace.Queries = append(trace.Queries, q)
		if count == 0 {
			continue
		}
		if err := visit(&chtrace.Event{Type: chtrace.CPU, Query: q, Count: count}); err != nil {
			return nil, err
		}
	}
	return trace, nil
}

func testRows() plan.Source {
	replica := &chtrace.Replica{Name: "r"}
	at := func(second int64) time.Time { return time.Unix(1700000000+second, 0) }
	logged := func(id, initial string, log chtrace.QueryLog) *chtrace.Query {
		return &chtrace.Query{Replica: replica, ID: id, InitialID: initial, Log: &log, Last: at(9)}
	}
	return plan.Adapt(cpuRows{
		logged("a", "a", chtrace.QueryLog{Hash: 1, Start: at(0), End: at(2), Memory: 10}):     1,
		logged("child", "a", chtrace.QueryLog{Hash: 2, Start: at(1), End: at(2), Memory: 70}): 5,
		logged("b", "b", chtrace.QueryLog{Hash: 1, Start: at(5), Running: true, Memory: 90}):  2,
		logged("rowless", "rowless", chtrace.QueryLog{Hash: 1}):                               0,
		{Replica: replica, ID: "unlogged", First: at(6), Last: at(7)}:                         3,
		{Replica: replica}: 4,
	})
}

func TestLists(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		options Options
		want    string // each query's id, members, samples and duration
		summary string
	}{
		{"children are folded in", Options{}, "a 1 6 2s, unlogged 1 3 ~1s, b 1 2 ~4s", "3 queries and 1 group"},
		{"latest first", Options{Order: ByTime}, "unlogged 1 3 ~1s, b 1 2 ~4s, a 1 6 2s", "3 queries"},
		{"most memory first", Options{Order: ByMemory}, "b 1 2 ~4s, a 1 6 2s, unlogged 1 3 ~1s", "3 queries"},
		{"a limit", Options{Order: ByDuration, Limit: 1}, "b 1 2 ~4s", "the other 2 lines"},
		{"by shape", Options{ByShape: true}, "a 2 8 ~6s, unlogged 1 3 ~1s", "2 query shapes"},
	} {
		l, err := Read(t.Context(), testRows(), chtrace.Selection{}, c.options)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		var entries []string
		for _, e := range l.Queries {
			duration := e.Duration.String()
			if e.Estimated {
				duration = "~" + duration
			}
			entries = append(entries, fmt.Sprintf("%s %d %d %s", e.ID, e.Members, e.Samples[chtrace.CPU], duration))
		}
		if got := strings.Join(entries, ", "); got != c.want || !strings.Contains(l.Summary(), c.summary) {
			t.Errorf("%s: got %s (%s), want %s (%s)", c.name, got, l.Summary(), c.want, c.summary)
		}
		if notice.Has(l.Notices, notice.ShapeUnknown) != c.options.ByShape {
			t.Errorf("%s: got the notices %v", c.name, l.Notices)
		}
	}
}

func TestBlankColumnsAreLeftOut(t *testing.T) {
	t.Parallel()
	l, err := Read(t.Context(), testRows(), chtrace.Selection{}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, c := range l.Report(time.UTC).Tables[1].Columns {
		names = append(names, c.Name)
	}
	if got := strings.Join(names, ", "); got != "Background work, CPU, Replicas" {
		t.Errorf("work outside any query has the columns %s", got)
	}
}

func TestASelectionWithoutRowsIsEmpty(t *testing.T) {
	t.Parallel()
	if _, err := Read(t.Context(), plan.Adapt(cpuRows{}), chtrace.Selection{}, Options{}); notice.IsEmpty(err) == nil {
		t.Errorf("got %v", err)
	}
}
