// Package diff compares two profiles by the names of their functions.
package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A Diff is what changed from a base profile to a new one.
type Diff struct {
	Title  string // names the two sides
	Type   chtrace.Type
	Column profile.Column
	// Total compares the whole profiles, and Rows each function's self value, largest change first.
	Total Row
	Rows  []Row
	// Normalized says that the new side's values are scaled to the base's total.
	Normalized bool
	Notices    []chtrace.Notice

	stacks []stack // in order of names
	scale  float64 // of the new side
	test   *noiseTest
}

// A Row is one value on both sides.
type Row struct {
	Name  string `json:"name"`
	Base  int64  `json:"base"`
	New   int64  `json:"new"`
	Delta int64  `json:"delta"`
	// Noise says that chance in sampling could explain Delta.
	Noise bool `json:"noise"`
}

type stack struct {
	names   []string // from the root
	amounts pair     // as measured, never scaled
}

var sideNames = [2]string{"base", "new"}

func compare(base, changed *profile.Profile, normalize bool) (*Diff, error) {
	if len(base.Samples)+len(changed.Samples) == 0 {
		return nil, profile.ErrAllFiltered
	}
	sides, measures := [2]*profile.Profile{base, changed}, [2]measure{measureOf(base), measureOf(changed)}
	if base.Type != changed.Type {
		return nil, fmt.Errorf("the base is a %s profile and the new side a %s profile. Pass "+option.Type+" to read the same type from both", base.Type, changed.Type)
	}
	if a, b := measures[0], measures[1]; !a.comparesWith(b, base.Type) {
		return nil, fmt.Errorf("the base measures %s (%s) and the new side %s (%s), which do not compare. Make both profiles the same way", a.Name, a.Unit, b.Name, b.Unit)
	}
	m := &matcher{names: map[*frames.Function]string{}}
	m.dropInlined = m.inlinesDiffer(base, changed)
	d := &Diff{Type: base.Type, Column: measures[0].Column, Normalized: normalize, scale: 1, stacks: join(sides, measures, m)}

	var totals pair
	var unnamed, named [2]float64
	self := map[string]pair{}
	for _, s := range d.stacks {
		leaf := selfName(s.names)
		sum := self[leaf]
		for i, a := range s.amounts {
			sum[i].add(a)
			totals[i].add(a)
			if s.names[len(s.names)-1] == unknown {
				unnamed[i] += a.value
			}
			if leaf != unknown {
				named[i] += a.value
			}
		}
		self[leaf] = sum
	}
	for i := range sides {
		if totals[i].value > 0 && named[i] == 0 && named[1-i] > 0 {
			return nil, fmt.Errorf("the %s side has no function names, so nothing in it can be matched. Pass its build's debug file with "+option.Binary, sideNames[i])
		}
		if normalize && totals[i].value <= 0 {
			return nil, errors.New("the " + sideNames[i] + " side is empty, so it has no shares. Leave out " + option.Normalize)
		}
	}
	if normalize {
		d.scale = totals[0].value / totals[1].value
	}
	if measures[0].count != nil && measures[1].count != nil {
		d.test = &noiseTest{totals, normalize}
	}
	d.Total = d.row("Total", totals)
	for name, amounts := range self {
		d.Rows = append(d.Rows, d.row(name, amounts))
	}
	slices.SortFunc(d.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(max(b.Delta, -b.Delta), max(a.Delta, -a.Delta)), cmp.Compare(a.Name, b.Name))
	})
	d.Notices = slices.Concat(d.doubts(sides, m.dropInlined, totals, unnamed), labelled(sides))
	return d, nil
}

// join adds up both sides by matching stack.
func join(sides [2]*profile.Profile, measures [2]measure, m *matcher) []stack {
	byKey := map[string]*stack{}
	for i, p := range sides {
		for _, s := range p.Samples {
			a := measures[i].amount(s)
			if a.value == 0 {
				continue
			}
			names := m.stack(s.Stack)
			key := strings.Join(names, "\x00")
			if byKey[key] == nil {
				byKey[key] = &stack{names: names}
			}
			byKey[key].amounts[i].add(a)
		}
	}
	stacks := make([]stack, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		stacks = append(stacks, *byKey[key])
	}
	return stacks
}

func (d *Diff) row(name string, p pair) Row {
	base, changed := int64(math.Round(p[0].value)), int64(math.Round(p[1].value*d.scale))
	return Row{name, base, changed, changed - base, d.test != nil && d.test.isNoise(p)}
}

// EachStack visits the stacks with their values as shown. Rounding errors are
// carried over, so that the values add up to the totals.
func (d *Diff) EachStack(visit func(names []string, base, changed int64)) {
	var sum float64
	var given int64
	for _, s := range d.stacks {
		sum += s.amounts[1].value
		changed := int64(math.Round(sum*d.scale)) - given
		given += changed
		visit(s.names, int64(s.amounts[0].value), changed)
	}
}
