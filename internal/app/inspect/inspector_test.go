package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/heap"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/analysis/querylist"
	"github.com/chtrace/chtrace/internal/analysis/top"
	"github.com/chtrace/chtrace/internal/app/inspect"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/files"
	"github.com/chtrace/chtrace/internal/symbols/naming"
)

const dump = "../../../testdata/named.tsv.zst"

func inspectorOn(t *testing.T, src plan.Source) *inspect.Inspector {
	in := inspect.New(inspect.Input{Name: "the dump", Source: src}, inspect.Options{
		DebugFiles: &naming.Options{},
		Wording:    option.GoAPI,
	})
	t.Cleanup(in.Close)
	return in
}

// answer asks one of several kinds of question, and returns the answer as text.
func answer(ctx context.Context, in *inspect.Inspector, kind int) (string, error) {
	var text strings.Builder
	spec := inspect.Spec{FullNames: kind%2 == 0}
	switch kind % 3 {
	case 0:
		p, err := in.Profile(ctx, spec)
		if err != nil {
			return "", err
		}
		return p.Pprof().String(), nil
	case 1:
		ranking, _, err := in.Top(ctx, spec, top.Options{By: top.ByStack})
		if err != nil {
			return "", err
		}
		err = ranking.Report().WriteJSON(&text)
		return text.String(), err
	}
	list, err := in.Queries(ctx, spec, querylist.Options{})
	if err != nil {
		return "", err
	}
	err = list.Report(time.UTC).WriteJSON(&text)
	return text.String(), err
}

func TestConcurrentQuestionsGetTheAnswersOfAFreshInspector(t *testing.T) {
	t.Parallel()
	src := files.Source{Paths: []string{dump}}
	shared := inspectorOn(t, src)
	wanted := make([]string, 6)
	for kind := range wanted {
		var err error
		if wanted[kind], err = answer(t.Context(), inspectorOn(t, src), kind); err != nil {
			t.Fatal(err)
		}
	}
	var questions sync.WaitGroup
	defer questions.Wait()
	for kind, want := range wanted {
		questions.Go(func() {
			shared.Refresh()
			if got, err := answer(t.Context(), shared, kind); err != nil || got != want {
				t.Errorf("question %d: got another answer, with the error %v", kind, err)
			}
		})
	}
}

// snapshots is a source that notes which snapshot each read used. The source itself has the number 0.
type snapshots struct {
	files.Source
	number int
	taken  *int
	reads  *[]int
}

func (s snapshots) Snapshot() plan.Source {
	*s.taken++
	s.number = *s.taken
	return s
}

func (s snapshots) Run(ctx context.Context, p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
	*s.reads = append(*s.reads, s.number)
	return s.Source.Run(ctx, p, sink)
}

func TestAllAnswersShareASnapshotUntilRefresh(t *testing.T) {
	t.Parallel()
	var reads []int
	in := inspectorOn(t, snapshots{Source: files.Source{Paths: []string{dump}}, taken: new(0), reads: &reads})
	for kind := range 3 {
		if kind == 2 {
			in.Refresh()
		}
		if _, err := answer(t.Context(), in, kind); err != nil {
			t.Fatal(err)
		}
	}
	if want := []int{1, 1, 2}; !slices.Equal(reads, want) {
		t.Errorf("the reads used the snapshots %v, want %v", reads, want)
	}
}

// rowless is a source that has only a notice.
type rowless struct{}

func (rowless) Read(context.Context, chtrace.Selection, func(*chtrace.Event) error) (*chtrace.Trace, error) {
	return &chtrace.Trace{Notices: []chtrace.Notice{notice.New(notice.AssumedType, "Pass "+option.Type+".")}}, nil
}

func TestAnEmptyAnswerCarriesItsNoticesInTheFrontEndsWords(t *testing.T) {
	t.Parallel()
	in := inspectorOn(t, plan.Adapt(rowless{}))
	_, err := in.Profile(t.Context(), inspect.Spec{})
	noMatch, ok := errors.AsType[*inspect.NoMatchError](err)
	if !ok || !strings.Contains(fmt.Sprint(noMatch.Notices), "Pass Options.Type") {
		t.Errorf("got %#v, want a NoMatchError whose notice names Options.Type", err)
	}
}

func TestValidateRefusesWhatWouldBeIgnored(t *testing.T) {
	t.Parallel()
	ofType := func(t chtrace.Type) chtrace.Selection { return chtrace.Selection{Types: []chtrace.Type{t}} }
	now := time.Now()
	for _, c := range []struct {
		name string
		spec inspect.Spec
		want string // the option that the error mentions; empty if the spec is valid
	}{
		{"nothing", inspect.Spec{}, ""},
		{"an event alone", inspect.Spec{Weights: profile.Weights{Event: "E"}}, ""},
		{"an event of CPU", inspect.Spec{Selection: ofType(chtrace.CPU), Weights: profile.Weights{Event: "E"}}, option.Event},
		{"a moment of CPU", inspect.Spec{Weights: profile.Weights{At: &heap.Moment{}}}, option.At},
		{"a heap's tracker", inspect.Spec{Selection: ofType(chtrace.MemorySample), Weights: profile.Weights{Tracker: "User"}}, option.MemoryContext},
		{"an empty id", inspect.Spec{Selection: chtrace.Selection{QueryIDs: []string{""}}}, option.IDMatch},
		{"last and an id", inspect.Spec{Selection: chtrace.Selection{QueryIDs: []string{"q"}, Last: true}}, option.Last},
		{"reversed times", inspect.Spec{Selection: chtrace.Selection{Since: now, Until: now.Add(-1)}}, option.Until},
	} {
		err := c.spec.Validate()
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestARankingOfWaitsRefusesAnEvent(t *testing.T) {
	t.Parallel()
	_, err := inspect.Spec{Weights: profile.Weights{Event: "E"}}.ForRanking(top.ByWait)
	if !strings.Contains(fmt.Sprint(err), "ProfileEvent, not Real") {
		t.Errorf("got %v", err)
	}
}
