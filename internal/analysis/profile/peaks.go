package profile

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A peakScale keeps the highest MemoryPeak row of each query. Such a row holds a tracker's total, not a change.
type peakScale struct {
	Options
	peaks map[tracked]*peak
}

type tracked struct {
	tracker string
	query   *chtrace.Query
}

type peak struct {
	level, time, rows int64
	keys              []key // of the first rows at that level; stacks cannot be compared until the read ends
}

func newPeakScale(o Options) *peakScale { return &peakScale{o, map[tracked]*peak{}} }

func (*peakScale) detail() chtrace.Detail { return chtrace.EachRow }

func (s *peakScale) add(e *chtrace.Event) error {
	top, k := s.peaks[tracked{e.Kind, e.Query}], keyOf(e, s.Labels|chtrace.ByQuery)
	switch {
	case top == nil:
		top = &peak{level: e.Size, time: e.Time, keys: []key{k}}
		s.peaks[tracked{e.Kind, e.Query}] = top
	case e.Size > top.level || e.Size == top.level && e.Time < top.time:
		top.level, top.time, top.keys = e.Size, e.Time, append(top.keys[:0], k)
	case e.Size == top.level && e.Time == top.time && !slices.Contains(top.keys, k):
		top.keys = append(top.keys, k)
	}
	top.rows++
	return nil
}

func (s *peakScale) finish(p *Profile) (sums, error) {
	p.Columns = []Column{{"space", human.UnitBytes}}
	byTracker := map[string]sums{}
	for of, top := range s.peaks {
		if byTracker[of.tracker] == nil {
			byTracker[of.tracker] = sums{}
		}
		byTracker[of.tracker].add(slices.MinFunc(top.keys, compareKeys), top.level, top.rows)
	}
	kept, err := oneTracker(p, byTracker, s.Tracker)
	if err != nil {
		return nil, err
	}
	// Each sample keeps its query whatever the labels, so that no two peaks become one value.
	for k, values := range kept {
		p.Rows += values[1]
		kept[k] = values[:1]
	}
	title := "highest level"
	if len(kept) > 1 {
		title = "each query's highest level"
		p.Notices = append(p.Notices, notice.New(notice.SeparatePeaks, "These are %s, one for each query and replica, reached at different moments. "+
			"Their total is no amount that was ever in use: compare them with top "+option.By+" query, or select one query.", human.Count(len(kept), "separate peak")))
	}
	if p.Title != "" {
		title += " of the " + p.Title
	}
	p.Title = title
	return kept, nil
}

// compareKeys settles ties without regard to the order of the rows. Frames must be settled.
func compareKeys(a, b key) int {
	c := frames.CompareStacks(a.stack, b.stack)
	if c == 0 && a.query != nil {
		c = cmp.Compare(a.query.ID, b.query.ID)
	}
	if c == 0 && a.thread != nil {
		c = cmp.Compare(a.thread.ID, b.thread.ID)
	}
	return c
}
