package queryspans

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/request"
)

// logs is a source of fixed queries and rows.
type logs struct {
	queries []*chtrace.Query
	rows    []chtrace.Event
}

func (l logs) Read(_ context.Context, _ chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	for i := range l.rows {
		if err := visit(&l.rows[i]); err != nil {
			return nil, err
		}
	}
	return &chtrace.Trace{Queries: l.queries}, nil
}

var replicaA, replicaB = &chtrace.Replica{Name: "a"}, &chtrace.Replica{Name: "b"}

// logged returns a query that query_log has. All times of these tests are in microseconds.
func logged(replica *chtrace.Replica, id, initialID string, start, end int64, spans ...chtrace.Span) *chtrace.Query {
	log := &chtrace.QueryLog{Start: time.UnixMicro(start), End: time.UnixMicro(end)}
	return &chtrace.Query{Replica: replica, ID: id, InitialID: initialID, Log: log, Spans: spans}
}

// span returns a span of thread 7.
func span(id, parent uint64, name string, start, end int64) chtrace.Span {
	return chtrace.Span{
		ID: id, Parent: parent, Name: name, Start: 1000 * start, End: 1000 * end,
		Attributes: map[string]string{threadAttribute: "7"},
	}
}

// withCall returns logs in which a query calls f on thread 7.
func withCall(q *chtrace.Query, start, end int64) logs {
	entry := chtrace.Event{
		Type: chtrace.Instrumentation, Query: q, Time: 1000 * start, Duration: -1,
		Thread: &chtrace.Thread{Replica: q.Replica, ID: 7},
		Stack:  &chtrace.Stack{Run: &chtrace.Run{Replica: q.Replica}},
		Probe:  &chtrace.Probe{Function: "f", Handler: "profile"},
	}
	exit := entry
	exit.Exit = true
	exit.Time = 1000 * end
	return logs{queries: []*chtrace.Query{q}, rows: []chtrace.Event{entry, exit}}
}

// draw writes trees of spans as "a(b c)", with a query's id and replica in place of its name.
func draw(spans []*request.Span) string {
	var all []string
	for _, s := range spans {
		text := s.Name
		if s.Role == request.Query {
			text = s.Attribute(request.QueryID).(string) + "@" + s.Host
		}
		if len(s.Children) > 0 {
			text += "(" + draw(s.Children) + ")"
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func TestQueriesBecomeRequests(t *testing.T) {
	t.Parallel()
	of := func(queries ...*chtrace.Query) logs { return logs{queries: queries} }
	traced := func() *chtrace.Query {
		return logged(replicaA, "q", "q", 10, 90, span(1, 0, "query", 10, 90), span(2, 1, "step", 20, 40))
	}
	processor := span(2, 1, "Sort_12", 20, 40)
	processor.Attributes["thread_number"] = "0"
	reused := logged(replicaA, "q", "q", 50, 90)
	reused.Log.Uses = 2

	for _, c := range []struct {
		name          string
		logs          logs
		want, notices string
	}{
		{"logged spans", of(traced()), "q@a(step)", ""},
		{"a processor loses its number", of(logged(replicaA, "q", "q", 10, 90, span(1, 0, "query", 10, 90), processor)), "q@a(Sort)", ""},
		{"a child without spans", of(logged(replicaB, "c", "q", 50, 60), traced()), "q@a(step c@b)", "no-spans"},
		{"a child that starts first", of(logged(replicaA, "q", "q", 10, 90), logged(replicaB, "c", "q", 5, 60)), "q@a(c@b)", "no-spans clock-skew"},
		{
			"one id on two replicas",
			of(logged(replicaB, "q", "q", 50, 90), logged(replicaA, "q", "q", 10, 20), logged(replicaA, "c", "q", 60, 70)),
			"q@a; q@b(c@a)", "no-spans",
		},
		{"the child of an earlier use", of(reused, logged(replicaB, "c", "q", 10, 20)), "q@a", "no-spans earlier-uses"},
		{
			"only rows",
			of(&chtrace.Query{Replica: replicaA, ID: "q", First: time.UnixMicro(1), Last: time.UnixMicro(2)}),
			"q@a", "times-from-rows",
		},
		{"work outside any query", of(&chtrace.Query{Replica: replicaA, First: time.UnixMicro(1)}), "", ""},
		{"a call inside a step", withCall(traced(), 25, 30), "q@a(step(f))", ""},
		{"a call after it", withCall(traced(), 50, 60), "q@a(step f)", ""},
	} {
		var requests, codes []string
		visit := func(r *request.Request) error {
			requests = append(requests, draw(r.Roots))
			return nil
		}
		src := Source{Rows: plan.Adapt(c.logs)}
		trace, err := src.Read(t.Context(), chtrace.Selection{}, request.Options{Calls: true}, visit)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		for _, n := range trace.Notices {
			codes = append(codes, n.Code)
		}
		if got := strings.Join(requests, "; "); got != c.want || strings.Join(codes, " ") != c.notices {
			t.Errorf("%s: got %s with %v, want %s with %q", c.name, got, codes, c.want, c.notices)
		}
	}
}
