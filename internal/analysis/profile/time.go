package profile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// A timeScale weighs each Real or CPU sample by its query's period.
type timeScale struct {
	Options
	sums sums
	// samples counts by period, and assumed those whose period is a guess.
	samples, assumed map[time.Duration]int64
	// global holds the server-wide period of stacks sampled at it. Their runs are known only after the read.
	global map[*chtrace.Stack]time.Duration
}

func newTimeScale(o Options) *timeScale {
	return &timeScale{o, sums{}, map[time.Duration]int64{}, map[time.Duration]int64{}, map[*chtrace.Stack]time.Duration{}}
}

func (*timeScale) detail() chtrace.Detail { return 0 }

func (s *timeScale) add(e *chtrace.Event) error {
	logged := e.Query.CPUPeriod
	if s.Type == chtrace.Real {
		logged = e.Query.RealPeriod
	}
	d := cmp.Or(s.Period, logged)
	if d == 0 {
		if d = tracelog.DefaultQueryPeriod; tracelog.UsesGlobalPeriod(e.Query.ID) && !e.Query.NoID {
			d = tracelog.DefaultGlobalPeriod
		}
		s.assumed[d] += e.Count
	}
	if s.Period == 0 && tracelog.UsesGlobalPeriod(e.Query.ID) {
		s.global[e.Stack] = d
	}
	s.samples[d] += e.Count
	s.sums.add(keyOf(e, s.Labels), e.Count, e.Count*int64(d))
	return nil
}

func (s *timeScale) finish(p *Profile) (sums, error) {
	name := "cpu"
	if s.Type == chtrace.Real {
		name = "wall"
	}
	p.Columns, p.Default = []Column{{"samples", human.UnitCount}, {name, human.UnitNanoseconds}}, 1

	for _, d := range slices.Sorted(maps.Keys(s.samples)) {
		if p.Rows += s.samples[d]; s.samples[d] > s.samples[p.Period] {
			p.Period = d
		}
	}
	p.Notices = append(p.Notices, s.periodDoubts(name)...)
	var lost int64
	for _, q := range p.Trace.Queries {
		lost += q.LostSamples
	}
	if lost > 0 {
		p.Notices = append(p.Notices, notice.New(notice.LostSamples, "The server dropped %s of the selected queries, Real and CPU together, "+
			"so their times are too low. A longer profiler period drops fewer.", human.Count(lost, "sample")))
	}
	return s.sums, nil
}

// PeriodAssumed reports whether the profile has that notice, which a finished profile may bring along.
func (p *Profile) PeriodAssumed() bool {
	return slices.ContainsFunc(p.Notices, func(n chtrace.Notice) bool { return notice.Is(n, notice.AssumedPeriod) })
}

// periodDoubts tells of guessed periods in one notice, and in others of those that a server may have cut short and of recorded ones that differ.
func (s *timeScale) periodDoubts(column string) (notices []chtrace.Notice) {
	var all, guesses []string
	recorded := 0
	for _, d := range slices.Sorted(maps.Keys(s.samples)) {
		all = append(all, human.Count(s.samples[d], "sample")+" of "+d.String())
		if s.samples[d] > s.assumed[d] {
			recorded++
		}
		if n := s.assumed[d]; n > 0 && d == tracelog.DefaultGlobalPeriod {
			guesses = append(guesses, d.String()+" for "+human.Count(n, "sample")+" outside queries")
		} else if n > 0 {
			guesses = append(guesses, d.String()+" for "+human.Count(n, "sample")+" of queries")
		}
	}
	if len(guesses) > 0 {
		advice := "Sample counts are exact; to correct the times, pass " + option.Period + ", such as " + option.Period + " 10ms."
		if len(all) > 1 {
			advice = "Flame graphs count all samples alike; for true times, select one query and pass its " + option.Period + ", such as " + option.Period + " 10ms."
		}
		notices = append(notices, notice.New(notice.AssumedPeriod, "The profiler's period is not recorded, so ClickHouse's default was assumed: %s. %s", strings.Join(guesses, ", "), advice))
	}
	truncated := map[time.Duration]time.Duration{}
	for stack, d := range s.global {
		if cut := tracelog.TruncatedPeriod(d, stack.Run.Revision); cut != 0 {
			truncated[d] = cut
		}
	}
	for _, d := range slices.Sorted(maps.Keys(truncated)) {
		cut := truncated[d]
		notices = append(notices, notice.New(notice.TruncatedPeriod, "Times outside queries may be %.1f times too high: builds before %s sample every %s when their global period is %s. "+
			"For such a server, pass "+option.IDMatch+" '^$|^Bg' "+option.Period+" %[3]s.", float64(d)/float64(cut), tracelog.TruncationFixedIn, cut.Round(time.Millisecond), d))
	}
	if recorded > 1 {
		notices = append(notices, notice.New(notice.MixedPeriods, "The samples stand for different times: %s. "+
			"Flame graphs count them alike; pprof's %s values weigh each by its period.", human.List(all), column))
	}
	return notices
}
