package profile

import (
	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// A rowScale counts the rows of a type that is newer than chtrace.
type rowScale struct {
	Options
	sums sums
}

func (*rowScale) detail() chtrace.Detail { return 0 }

func (s *rowScale) add(e *chtrace.Event) error {
	s.sums.add(keyOf(e, s.Labels), e.Count)
	return nil
}

func (s *rowScale) finish(p *Profile) (sums, error) {
	p.Columns, p.Title = []Column{samplesColumn}, "rows"
	for _, values := range s.sums {
		p.Rows += values[0]
	}
	p.Notices = append(p.Notices, notice.New(notice.UnknownType, "chtrace does not know what a %s row weighs, so each counts as one.", s.Type))
	return s.sums, nil
}
