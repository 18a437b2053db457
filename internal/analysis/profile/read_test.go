package profile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/files"
)

// tsv joins lines whose fields are separated by spaces.
func tsv(lines ...string) string {
	return strings.ReplaceAll(strings.Join(lines, "\n"), " ", "\t") + "\n"
}

func fileOf(t *testing.T, text string) files.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.tsv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return files.Source{Paths: []string{path}}
}

func pipeOf(text string) files.Source {
	return files.Source{Paths: []string{"-"}, Stdin: strings.NewReader(text)}
}

func codesOf(notices []chtrace.Notice, missingOnly bool) []string {
	var codes []string
	for _, n := range notices {
		if n.MissingData || !missingOnly {
			codes = append(codes, n.Code)
		}
	}
	return codes
}

// A recordingSource keeps the plan of each read, and lets a test take over every read but the first.
type recordingSource struct {
	plan.Source
	traits plan.Traits
	plans  []plan.Plan
	later  func(p plan.Plan, sink plan.Sink) (*chtrace.Trace, error)
}

func (s *recordingSource) Traits() plan.Traits { return s.traits }

func (s *recordingSource) Run(ctx context.Context, p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
	s.plans = append(s.plans, p)
	if s.later != nil && len(s.plans) > 1 {
		return s.later(p, sink)
	}
	return s.Source.Run(ctx, p, sink)
}

// freedElsewhere has two allocations of query a, of which query b frees one.
var freedElsewhere = tsv(
	"timestamp_ns trace_type query_id thread_id size ptr symbols",
	"1700000001000000000 MemorySample a 1 100 8 ['kept']",
	"1700000002000000000 MemorySample a 1 30 16 ['freed']",
	"1700000003000000000 MemorySample b 2 -30 16 ['other']",
)

func TestEveryReadOfAHeapKeepsNoFlush(t *testing.T) {
	t.Parallel()
	for _, noFlush := range []bool{false, true} {
		src := &recordingSource{Source: fileOf(t, freedElsewhere)}
		sel := chtrace.Selection{QueryIDs: []string{"a"}, NoFlush: noFlush}
		if _, err := Read(t.Context(), src, sel, Options{Type: chtrace.MemorySample}); err != nil {
			t.Fatal(err)
		}
		if len(src.plans) != 2 {
			t.Fatalf("got %d reads, want one of the query and one of the frees", len(src.plans))
		}
		for i, p := range src.plans {
			if p.NoFlush != noFlush {
				t.Errorf("read %d has NoFlush %t, want %t", i+1, p.NoFlush, noFlush)
			}
		}
	}
}

func TestFreesOutsideTheSelectionArePaired(t *testing.T) {
	t.Parallel()
	for name, sel := range map[string]chtrace.Selection{
		"by id":      {QueryIDs: []string{"a"}},
		"by pattern": {IDMatch: regexp.MustCompile("^a$")},
		"by thread":  {Threads: []uint64{1}},
	} {
		for _, src := range []files.Source{fileOf(t, freedElsewhere), pipeOf(freedElsewhere)} {
			p, err := Read(t.Context(), src, sel, Options{Type: chtrace.MemorySample})
			if err != nil {
				t.Fatalf("%s from %v: %v", name, src.Paths, err)
			}
			if p.Total(allocSpace) != 130 || p.Total(inuseSpace) != 100 || !notice.Has(p.Notices, notice.FreedElsewhere) {
				t.Errorf("%s from %v: %d bytes allocated and %d in use, with %v",
					name, src.Paths, p.Total(allocSpace), p.Total(inuseSpace), p.Notices)
			}
			if len(p.Trace.Queries) != 1 || p.Trace.End.Unix() != 1700000002 {
				t.Errorf("%s from %v: the trace has %d queries until %v", name, src.Paths, len(p.Trace.Queries), p.Trace.End)
			}
		}
	}
}

func TestAPipeWithoutIDsCannotBeSelectedByID(t *testing.T) {
	t.Parallel()
	src := pipeOf(tsv("trace_type size ptr symbols", "MemorySample 1 8 ['f']"))
	_, err := Read(t.Context(), src, chtrace.Selection{QueryIDs: []string{"a"}}, Options{Type: chtrace.MemorySample})
	if err == nil || !strings.Contains(err.Error(), "needs the column query_id") {
		t.Errorf("got %v", err)
	}
}

func TestLaterReadsReportWhatIsMissing(t *testing.T) {
	t.Parallel()
	const header = "timestamp_ns trace_type query_id size ptr symbols"
	const cpu = "1700000001000000000 CPU a 0 0 ['wanted']"
	rows := tsv(header, cpu,
		"1700000002000000000 Real a 0 0 ['other']",
		"1700000003000000000 Memory a 5 0 ['other']",
		"1700000004000000000 MemorySample a 7 8 ['other']")
	lost := notice.New(notice.ReplicaLost, "Replica b was lost.")
	connectionLost := errors.New("the connection was lost")

	type read = func(plan.Plan, plan.Sink) (*chtrace.Trace, error)
	// reading gives a file's rows, with some more notices.
	reading := func(text string, notices ...chtrace.Notice) read {
		src := fileOf(t, text)
		return func(p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
			trace, err := src.Run(t.Context(), p, sink)
			if err == nil {
				trace.Notices = append(trace.Notices, notices...)
			}
			return trace, err
		}
	}
	failing := func(when func(plan.Plan) bool) read {
		return func(p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
			if when(p) {
				return nil, connectionLost
			}
			return reading(rows)(p, sink)
		}
	}
	removed := files.Source{Paths: []string{filepath.Join(t.TempDir(), "removed.tsv")}}

	for _, c := range []struct {
		name        string
		local       bool
		focus       bool
		later       read
		wantTypes   string
		wantMissing string // the codes of the first profile's notices about missing data
		wantLeftOut bool
	}{
		{name: "all is read", later: reading(rows), wantTypes: "CPU Real Memory MemorySample"},
		{
			name:      "the connection is lost",
			later:     failing(func(plan.Plan) bool { return true }),
			wantTypes: "CPU", wantMissing: "types-not-read",
		},
		{
			name:      "one type fails",
			later:     failing(func(p plan.Plan) bool { return slices.Contains(p.Types, chtrace.Real) }),
			wantTypes: "CPU Memory MemorySample", wantMissing: "types-not-read",
		},
		{
			name:      "a joint read fails and the single ones succeed",
			later:     failing(func(p plan.Plan) bool { return len(p.Types) > 1 }),
			wantTypes: "CPU Real Memory MemorySample",
		},
		{
			name:      "the types come back empty from a lost replica",
			later:     reading(tsv(header, cpu), lost),
			wantTypes: "CPU", wantMissing: "replica-lost", wantLeftOut: true,
		},
		{
			name: "what is left of the types is filtered away", focus: true,
			later:     reading(rows, lost),
			wantTypes: "CPU", wantMissing: "replica-lost",
		},
		{
			name: "the frees of a heap that is filtered away are not read", focus: true,
			later:     failing(func(p plan.Plan) bool { return len(p.QueryIDs) == 0 }),
			wantTypes: "CPU", wantMissing: "frees-not-read",
		},
		{
			name:      "a notice stays with the profiles that are kept",
			later:     reading(rows, lost),
			wantTypes: "CPU Real Memory MemorySample",
		},
		{
			name: "a file lacks a column", local: true,
			later:     reading(tsv("trace_type query_id symbols", "Real a ['f']", "Memory a ['f']", "MemorySample a ['f']")),
			wantTypes: "CPU Real", wantLeftOut: true,
		},
		{
			name: "a file is removed", local: true,
			later:     func(p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) { return removed.Run(t.Context(), p, sink) },
			wantTypes: "CPU", wantMissing: "types-not-read",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			src := &recordingSource{Source: fileOf(t, rows), traits: plan.Traits{Local: c.local}, later: c.later}
			var o Options
			if c.focus {
				o.Filter.Focus = regexp.MustCompile("wanted")
			}
			all, err := ReadAll(t.Context(), src, chtrace.Selection{QueryIDs: []string{"a"}}, o)
			if err != nil {
				t.Fatal(err)
			}
			var types []chtrace.Type
			for _, p := range all {
				types = append(types, p.Type)
			}
			if got := strings.Trim(fmt.Sprint(types), "[]"); got != c.wantTypes {
				t.Errorf("got the types %s, want %s", got, c.wantTypes)
			}
			if got := strings.Join(codesOf(all[0].Notices, true), " "); got != c.wantMissing {
				t.Errorf("got %q about missing data, want %q", got, c.wantMissing)
			}
			if got := notice.Has(all[0].Notices, notice.TypesLeftOut); got != c.wantLeftOut {
				t.Errorf("types-left-out is %t, want %t", got, c.wantLeftOut)
			}
		})
	}
}

func TestAServerIsNotAskedForManySingleRowsOfOtherTypes(t *testing.T) {
	t.Parallel()
	file := fileOf(t, tsv("trace_type symbols", "CPU ['f']"))
	many := resolverFunc(func(trace *chtrace.Trace) { trace.Rows[chtrace.MemorySample] = fewRows + 1 })
	src := &recordingSource{Source: plan.Resolved(file, many)}
	all, err := ReadAll(t.Context(), src, chtrace.Selection{}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	notices := all[0].Notices
	if len(src.plans) != 1 || !notice.Has(notices, notice.TypesLeftOut) || codesOf(notices, true) != nil {
		t.Errorf("got %d reads and %v", len(src.plans), notices)
	}
}

type resolverFunc func(*chtrace.Trace)

func (f resolverFunc) Resolve(_ context.Context, trace *chtrace.Trace) error {
	f(trace)
	return nil
}
