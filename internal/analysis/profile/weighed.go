package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A weighedScale adds up the samples of finished profiles, whatever their columns.
type weighedScale struct {
	Options
	typ     chtrace.Type
	columns []Column
	main    int
	sums    sums
	rows    int64
	periods map[time.Duration]int64 // counts samples
}

func newWeighedScale(o Options) *weighedScale {
	return &weighedScale{Options: o, sums: sums{}, periods: map[time.Duration]int64{}}
}

var samplesColumn = Column{"samples", human.UnitCount}

func (s *weighedScale) add(e *chtrace.Event) error {
	columns, values := make([]Column, len(e.Weights)), make([]int64, len(e.Weights))
	for i, w := range e.Weights {
		columns[i], values[i] = Column{w.Name, w.Unit}, w.Value
		if w.Default && s.columns == nil {
			s.main = i
		}
	}
	if s.columns == nil {
		s.typ, s.columns = e.Type, columns
	} else if e.Type != s.typ || !slices.Equal(columns, s.columns) {
		return unlike(s.columns, columns)
	}
	if s.Tracker != "" {
		return errors.New("a finished profile does not say which memory tracker it counts. Leave out " + option.MemoryContext)
	}
	if s.At != nil || s.SampleProbability != 0 || s.JemallocInterval != 0 {
		return errors.New("a finished profile has no single allocations to pair or scale. Leave out " + option.At + ", " + option.SampleProbability + " and " + option.JemallocInterval + ", and choose a column with " + option.Weight)
	}
	period := max(e.Query.CPUPeriod, e.Query.RealPeriod)
	if s.Period != 0 && intern.Sampled(e.Type) {
		if !slices.Contains(columns, samplesColumn) {
			return errors.New("the profile has no sample counts to apply a period to. Leave out " + option.Period)
		}
		period = s.Period
		for i, c := range columns {
			if c.Unit == human.UnitNanoseconds {
				values[i] = e.Count * int64(period)
			}
		}
	}
	s.rows += e.Count
	s.periods[period] += e.Count
	s.sums.add(keyOf(e, s.Labels), values...)
	return nil
}

// join adds the samples to the weights of the rows, which are nil unless p already describes some.
func (s *weighedScale) join(p *Profile, weights sums) (sums, error) {
	if weights != nil && (p.Type != s.typ || !slices.Equal(p.Columns, s.columns)) {
		return nil, unlike(p.Columns, s.columns)
	}
	if weights == nil && p.Trace.Rows[s.typ] > s.rows {
		return nil, fmt.Errorf("the inputs hold both a %[1]s profile and %[1]s rows. Pass "+option.Type+" %[1]s to add them up", s.typ)
	}
	p.Rows += s.rows
	if weights != nil {
		for k, values := range weights {
			s.sums.add(k, values...)
		}
		return s.sums, nil
	}
	p.Type, p.Columns, p.Default, p.Drawn = s.typ, s.columns, s.main, s.main
	if !intern.Sampled(s.typ) {
		return s.sums, nil
	}
	if i := slices.Index(s.columns, samplesColumn); i >= 0 {
		p.Drawn = i
	}
	for _, d := range slices.Sorted(maps.Keys(s.periods)) {
		if s.periods[d] > s.periods[p.Period] {
			p.Period = d
		}
	}
	if s.Period != 0 { // the profile's doubts about its periods no longer apply
		p.Notices = slices.DeleteFunc(p.Notices, func(n chtrace.Notice) bool { return notice.Is(n, notice.AssumedPeriod, notice.MixedPeriods) })
	}
	return s.sums, nil
}

func unlike(a, b []Column) error {
	list := func(columns []Column) string {
		var names []string
		for _, c := range columns {
			names = append(names, c.Name)
		}
		return strings.Join(names, ", ")
	}
	return fmt.Errorf("the inputs measure different things, (%s) and (%s), which cannot be added up. Read them one at a time", list(a), list(b))
}
