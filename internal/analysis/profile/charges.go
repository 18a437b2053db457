package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A chargeScale weighs the rows that a memory tracker writes when it is
// charged. Several trackers may log one charge, so only one of them counts.
type chargeScale struct {
	Options
	byTracker map[string]sums
}

func newChargeScale(o Options) *chargeScale { return &chargeScale{o, map[string]sums{}} }

func (*chargeScale) detail() chtrace.Detail { return 0 }

func (s *chargeScale) add(e *chtrace.Event) error {
	if s.byTracker[e.Kind] == nil {
		s.byTracker[e.Kind] = sums{}
	}
	s.byTracker[e.Kind].add(keyOf(e, s.Labels), e.Count, e.Size)
	return nil
}

func (s *chargeScale) finish(p *Profile) (sums, error) {
	p.Columns, p.Drawn, p.Default = []Column{{"samples", human.UnitCount}, {"space", human.UnitBytes}}, 1, 1
	kept, err := oneTracker(p, s.byTracker, s.Tracker)
	for _, values := range kept {
		p.Rows += values[0]
	}
	return kept, err
}

// Trackers lists the values of memory_context, the one that says most about a query first.
var Trackers = []string{"Process", "Global", "User", "Thread"}

// oneTracker returns the weights of the wanted tracker, or else of the best one.
// The empty name stands for rows that do not say which tracker wrote them.
func oneTracker(p *Profile, byTracker map[string]sums, wanted string) (sums, error) {
	present := slices.Sorted(maps.Keys(byTracker))
	shown := slices.Clone(present)
	if shown[0] == "" {
		shown[0] = "Unknown"
	}
	if wanted != "" {
		i := slices.IndexFunc(shown, func(name string) bool { return strings.EqualFold(name, wanted) })
		if i < 0 {
			return nil, fmt.Errorf("no %s rows of the %s tracker in the selection. Pass "+option.MemoryContext+" with one of: %s", p.Type, wanted, strings.Join(shown, ", "))
		}
		if present[0] == "" && i > 0 {
			p.Notices = append(p.Notices, notice.New(notice.TrackerUnknown, "Some rows do not say which memory tracker wrote them, "+
				"and are not counted. Pass "+option.MemoryContext+" Unknown to see them."))
		}
		p.Title = shown[i] + " tracker"
		return byTracker[present[i]], nil
	}

	chosen := present[len(present)-1]
	if i := slices.IndexFunc(Trackers, func(name string) bool { return byTracker[name] != nil }); i >= 0 {
		chosen = Trackers[i]
	}
	if chosen != "" {
		p.Title = chosen + " tracker"
	}
	kept, left := sums{}, map[string]bool{}
	recorded := map[*chtrace.Run]bool{}
	for name, weights := range byTracker {
		for k := range weights {
			recorded[k.stack.Run] = recorded[k.stack.Run] || name != ""
		}
	}
	unrecorded := false
	for i, name := range present {
		for k, values := range byTracker[name] {
			// A run from before memory_context existed keeps its rows, whatever the others have.
			if old := !recorded[k.stack.Run]; old || name == chosen {
				kept.add(k, values...)
				unrecorded = unrecorded || old
			} else {
				left[shown[i]] = true
			}
		}
	}
	if len(left) > 0 {
		p.Notices = append(p.Notices, notice.New(notice.OneTracker, "Only the %s tracker's rows are counted, because trackers log the same memory. "+
			"Pass "+option.MemoryContext+" for another: %s.", chosen, strings.Join(slices.Sorted(maps.Keys(left)), ", ")))
	}
	if unrecorded {
		p.Notices = append(p.Notices, notice.New(notice.TrackerUnknown, "Some rows do not say which memory tracker wrote them, "+
			"so memory that both the query's and the server's tracker logged counts twice."))
	}
	return kept, nil
}
