package diff

import "math"

// critical is the value that chi-squared with one degree of freedom exceeds once in 1,000 draws.
const critical = 10.828

// An amount is a sum of samples' weights.
type amount struct {
	value float64
	// squares sums the squared weights, which estimates the variance of value.
	squares float64
}

func (a *amount) add(b amount) { a.value, a.squares = a.value+b.value, a.squares+b.squares }

// grain is the weight that equal samples would need to give the same sum and
// variance. With one period it is the period, and value/grain the sample count.
func (a amount) grain() float64 { return a.squares / a.value }

// A pair is the amounts of the base and the new side.
type pair [2]amount

// A noiseTest tells whether chance explains the difference within a pair.
type noiseTest struct {
	totals pair
	shares bool // compare shares of the totals
}

// isNoise is a G-test with continuity correction on the sample counts: against
// the split that the periods predict, or for shares on the table of part and rest.
func (t noiseTest) isNoise(part pair) bool {
	if part[0].value <= 0 && part[1].value <= 0 {
		return true
	}
	grains := t.grains(part)
	if !t.shares {
		counts := [2]float64{part[0].value / grains[0], part[1].value / grains[1]}
		split := grains[1] / (grains[0] + grains[1])
		return deviance(counts, split) < critical
	}

	var rest pair
	for i, total := range t.totals {
		rest[i] = amount{total.value - part[i].value, total.squares - part[i].squares}
	}
	restGrains := t.grains(rest)
	share := (part[0].value/t.totals[0].value + part[1].value/t.totals[1].value) / 2
	var in, out [2]float64
	for i := range part {
		// This grain gives a binomial share the variance that the real one has.
		grain := (1-share)*grains[i] + share*restGrains[i]
		in[i], out[i] = part[i].value/grain, max(rest[i].value, 0)/grain
	}
	split := (in[0] + out[0]) / (in[0] + out[0] + in[1] + out[1])
	return deviance(in, split)+deviance(out, split) < critical
}

// grains estimates each side's grain. A side without samples borrows the
// other's, in the proportion of the two profiles' grains.
func (t noiseTest) grains(p pair) (grains [2]float64) {
	has := func(a amount) bool { return a.value > 0 && a.squares > 0 }
	for i := range p {
		switch other := 1 - i; {
		case has(p[i]):
			grains[i] = p[i].grain()
		case !has(t.totals[i]):
			grains[i] = p[other].grain()
		case has(p[other]):
			grains[i] = p[other].grain() * t.totals[i].grain() / t.totals[other].grain()
		default:
			grains[i] = t.totals[i].grain()
		}
	}
	return grains
}

// deviance is G for two counts, of which the first is expected to hold the share split.
func deviance(counts [2]float64, split float64) float64 {
	n := counts[0] + counts[1]
	expected := n * split
	excess := math.Abs(counts[0]-expected) - 0.5
	if excess <= 0 {
		return 0
	}
	first := expected + math.Copysign(excess, counts[0]-expected)
	return 2 * (first*math.Log(first/expected) + (n-first)*math.Log((n-first)/(n-expected)))
}

// TotalIsNoise reports whether chance in sampling could explain the change in a frame's total.
// A frame is known only by its totals, so its samples are taken to be like the whole profile's.
func (d *Diff) TotalIsNoise(base, changed int64) bool {
	if d.test == nil {
		return false
	}
	var p pair
	for i, value := range [2]float64{float64(base), float64(changed) / d.scale} {
		if value > 0 {
			p[i] = amount{value, value * d.test.totals[i].grain()}
		}
	}
	return d.test.isNoise(p)
}

// Tested reports whether both sides have the sample counts that tell a change from noise.
func (d *Diff) Tested() bool { return d.test != nil }
