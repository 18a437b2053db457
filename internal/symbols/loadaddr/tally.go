package loadaddr

import "math"

// The highest chance of a false fit that is accepted: after a search of every
// page, and for an address that was likely before any row was looked at.
const (
	searchChance = 1e-6
	likelyChance = 1e-3
)

// A tally is what a witness says of some sites at one base.
type tally struct {
	fit, tried int
	missed     []*site // without those that may be an interrupted pc
	// logChance sums the logarithms of the chances of the fits. Sites that fit
	// by lying in one function count once, and repeats counts the rest.
	logChance float64
	repeats   int
	// support is the log of how much likelier the outcome is at the right base than at a wrong one.
	support float64
	// probed says that an XRay probe's function lies right under the hook.
	probed bool
}

func uniform(fit, tried int, chance float64) tally {
	return tally{fit: fit, tried: tried, logChance: float64(fit) * math.Log(chance)}
}

func (im *Image) count(w witness, sites []*site, base uint64) tally {
	var t tally
	expected, _ := w.share()
	byName, _ := w.(*names)
	seen := map[string]bool{}
	for _, s := range im.within(sites, base) {
		fits, chance := w.test(s, base)
		// Under a library's trampoline lies a pc. Hits go too, or the count would flatter.
		if chance == 0 || byName == nil && s.shallow && !im.Holds(base, s.callee) {
			continue
		}
		t.tried++
		if !fits {
			if !underTrampoline(w, s, base) {
				t.missed = append(t.missed, s)
				t.support += min(0, math.Log((1-expected)/(1-chance)))
			}
			continue
		}
		t.fit++
		t.support += max(0, math.Log(expected/chance))
		if byName != nil {
			t.probed = t.probed || s.probe != "" && byName.calledXRay(s, base)
			if seen[s.name] && s.name != "" {
				t.repeats++
				continue
			}
			seen[s.name] = true
		}
		t.logChance += math.Log(chance)
	}
	return t
}

// underTrampoline reports whether a site may be a pc that a signal interrupted
// in a static build: the address above it is no return address either.
func underTrampoline(w witness, s *site, base uint64) bool {
	if _, ok := w.(*code); !ok || !s.shallow {
		return false
	}
	fits, _ := w.test(&site{address: s.callee}, base)
	return !fits
}

// chance bounds the probability that as many sites fit at one of several wrong
// bases, by the union of all the ways to choose the base and the sites.
func (t tally) chance(bases float64) float64 { return math.Exp(min(0, t.logBound()+math.Log(bases))) }

func (t tally) logBound() float64 {
	logFactorial := func(n int) float64 {
		v, _ := math.Lgamma(float64(n + 1))
		return v
	}
	n, k := t.tried-t.repeats, t.fit-t.repeats
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k) + t.logChance
}

// believable reports whether as many sites fit as do for the right build at the right base.
func (t tally) believable(w witness, base uint64) bool {
	if c, ok := w.(*callSites); ok && c.shifted(t.missed, base) {
		return false
	}
	_, least := w.share()
	return float64(t.fit) >= least*float64(t.fit+len(t.missed))
}
