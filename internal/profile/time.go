package profile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/period"
	"github.com/chtrace/chtrace/internal/units"
)

// A timeScale weighs each Real or CPU sample by its query's period.
type timeScale struct {
	Options
	sums sums
	// samples counts by period, and assumed those whose period is a guess.
	samples, assumed map[time.Duration]int64
}

func newTimeScale(o Options) *timeScale {
	return &timeScale{o, sums{}, map[time.Duration]int64{}, map[time.Duration]int64{}}
}

func (*timeScale) detail() chtrace.Detail { return 0 }

func (s *timeScale) add(e *chtrace.Event) error {
	logged := e.Query.CPUPeriod
	if s.Type == chtrace.Real {
		logged = e.Query.RealPeriod
	}
	d := cmp.Or(s.Period, logged)
	if d == 0 {
		if d = period.QueryDefault; period.Global(e.Query.ID) && !e.Query.NoID {
			d = period.GlobalDefault
		}
		s.assumed[d] += e.Count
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
	p.Columns, p.Default = []Column{{"samples", units.Count}, {name, units.Nanoseconds}}, 1

	var periods []string
	for _, d := range slices.Sorted(maps.Keys(s.samples)) {
		p.Rows += s.samples[d]
		periods = append(periods, notice.Count(s.samples[d], "sample")+" of "+d.String())
		if s.samples[d] > s.samples[p.Period] {
			p.Period = d
		}
	}
	for _, d := range slices.Sorted(maps.Keys(s.assumed)) {
		whose := "queries"
		if d == period.GlobalDefault {
			whose = "work outside queries"
		}
		p.Notices = append(p.Notices, notice.Assumed("assumed-period", "The profiler's period is not recorded for %s, so the default for %s, %s, was assumed. "+
			"Sample counts are exact; pass --period to correct the times.", notice.Count(s.assumed[d], "sample"), whose, d))
	}
	var lost int64
	for _, q := range p.Trace.Queries {
		lost += q.LostSamples
	}
	if lost > 0 {
		p.Notices = append(p.Notices, notice.Assumed("lost-samples", "The server dropped %s of the selected queries, Real and CPU together, "+
			"so their times are too low. A longer profiler period drops fewer.", notice.Count(lost, "sample")))
	}
	if len(periods) > 1 {
		p.Notices = append(p.Notices, notice.Assumed("mixed-periods", "The samples stand for different times: %s. "+
			"Flame graphs count them alike; pprof's %s values weigh each by its period.", notice.List(periods), name))
	}
	return s.sums, nil
}
