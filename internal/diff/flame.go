package diff

import "github.com/chtrace/chtrace/internal/flame"

// Flame returns the diff's stacks for drawing.
func (d *Diff) Flame() flame.Diff {
	out := flame.Diff{Title: d.title, Summary: d.Summary(), Unit: d.Column.Unit, Notices: d.Notices}
	d.eachStack(func(names []string, base, changed int64) {
		out.Stacks = append(out.Stacks, flame.DiffStack{Names: names, Base: base, New: changed})
	})
	if d.test != nil {
		// A frame is known only by its totals, so its samples are taken to be like the whole profile's.
		out.Noise = func(base, changed int64) bool {
			var p pair
			for i, value := range [2]float64{float64(base), float64(changed) / d.scale} {
				if value > 0 {
					p[i] = amount{value, value * d.test.totals[i].grain()}
				}
			}
			return d.test.isNoise(p)
		}
	}
	return out
}
