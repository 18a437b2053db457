package flame

import (
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/diff"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A Diff is two profiles whose stacks are matched by name. A frame is as wide as
// its two weights together, so that what vanished is as visible as what appeared.
type Diff struct {
	Title, Summary string
	Unit           string // of Base and New, such as [human.UnitBytes]
	Notices        []chtrace.Notice
	Stacks         []DiffStack // in any order; equal stacks add up
	// Noise reports whether the change in a frame's total could be chance.
	// Such a frame stays grey. If nil, every change counts.
	Noise func(base, new int64) bool
}

// A DiffStack is a stack with its weight on each side. A negative weight counts as none.
type DiffStack struct {
	Names     []string // root first
	Base, New int64
}

// DiffOf returns a diff's stacks for drawing.
func DiffOf(d *diff.Diff) Diff {
	drawn := Diff{Title: d.Title, Summary: d.Summary(), Unit: d.Column.Unit, Notices: d.Notices}
	d.EachStack(func(names []string, base, changed int64) {
		drawn.Stacks = append(drawn.Stacks, DiffStack{Names: names, Base: base, New: changed})
	})
	if d.Tested() {
		drawn.Noise = d.TotalIsNoise
	}
	return drawn
}

const diffWidths = "Widths are base plus new."

// A change is how a frame's total moved. It indexes changes.
type change int

const (
	vanished change = iota
	halved
	shrank
	same
	noise
	grew
	doubled
	appeared
)

type swatch struct{ Label, Colour string }

var changes = []swatch{
	vanished: {"vanished", "#5b9bf0"}, halved: {"half or less", "#8dbaf5"}, shrank: {"less", "#c3dbfa"},
	same: {"unchanged", "#e6e6e6"}, noise: {"within noise", "#d0d0d0"},
	grew: {"more", "#fbcbc4"}, doubled: {"double or more", "#f79c90"}, appeared: {"appeared", "#f06f62"},
}

func (d Diff) legend() []swatch {
	if d.Noise == nil {
		return slices.Concat(changes[:noise], changes[noise+1:])
	}
	return changes
}

func (d Diff) change(n *node) change {
	switch base, now := n.base, n.total-n.base; {
	case base == now:
		return same
	case d.Noise != nil && d.Noise(base, now):
		return noise
	case now == 0:
		return vanished
	case base == 0:
		return appeared
	case now <= base/2:
		return halved
	case now/2 >= base:
		return doubled
	case now < base:
		return shrank
	}
	return grew
}

// names returns the stack's frames. An empty stack is one unknown frame, so that it keeps its weight.
func (s DiffStack) names() []string {
	if len(s.Names) == 0 {
		return []string{"[unknown]"}
	}
	return s.Names
}

// tree merges the stacks from their roots or, if inverted, from their leaves.
func (d Diff) tree(inverted bool) *node {
	root := &node{name: "all", named: true}
	shown := map[string]string{}
	for _, s := range d.Stacks {
		base := max(s.Base, 0)
		both := base + max(s.New, 0)
		if both == 0 {
			continue
		}
		n, names := root, s.names()
		n.total, n.base = n.total+both, n.base+base
		for i, name := range names {
			if inverted {
				name = names[len(names)-1-i]
			}
			if _, ok := shown[name]; !ok {
				shown[name] = safetext.Line(name)
			}
			n = n.child(shown[name], true)
			n.total, n.base = n.total+both, n.base+base
		}
		n.self, n.baseSelf = n.self+both, n.baseSelf+base
	}
	return root
}
