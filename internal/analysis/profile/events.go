package profile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
)

// An eventScale sums the increments of one profile event. Events differ in unit, so they are never added together.
type eventScale struct {
	Options
	byEvent map[string]sums
	rows    map[string]int64
}

func (*eventScale) detail() chtrace.Detail { return 0 }

func (s *eventScale) add(e *chtrace.Event) error {
	if s.byEvent[e.Kind] == nil {
		s.byEvent[e.Kind] = sums{}
	}
	s.rows[e.Kind] += e.Count
	if s.Event == "" || strings.EqualFold(s.Event, e.Kind) {
		s.byEvent[e.Kind].add(keyOf(e, s.Labels), e.Size)
	}
	return nil
}

func (s *eventScale) finish(p *Profile) (sums, error) {
	present := slices.Sorted(maps.Keys(s.byEvent))
	i := slices.IndexFunc(present, func(name string) bool { return strings.EqualFold(name, s.Event) })
	switch {
	case s.Event == "" && len(present) == 1:
		i = 0
	case s.Event == "":
		return nil, fmt.Errorf("the selection has several profile events, which cannot be added up. Pass "+option.Event+" with one of: %s", strings.Join(present, ", "))
	case i < 0:
		return nil, fmt.Errorf("no rows of the profile event %s in the selection. Pass "+option.Event+" with one of: %s", s.Event, strings.Join(present, ", "))
	}
	name := present[i]
	p.Title = cmp.Or(name, "increments") // a dump may leave the name blank
	p.Columns, p.Rows = []Column{{p.Title, eventUnit(name)}}, s.rows[name]
	return s.byEvent[name], nil
}

// eventUnit goes by ClickHouse's habit of naming events after their unit. Increments
// are never converted, so coarser times are plain numbers beside a name that tells.
func eventUnit(name string) string {
	switch {
	case strings.HasSuffix(name, "Nanoseconds"):
		return human.UnitNanoseconds
	case strings.Contains(name, "Bytes") && !strings.HasSuffix(name, "seconds"):
		return human.UnitBytes
	}
	return human.UnitCount
}
