package radar

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

// A window is one episode's traffic, reduced so that any subset is quick to score.
type window struct {
	all    period
	groups []group // in order of fingerprint
}

// A group is the traces that have one fingerprint and match the same rules.
type group struct {
	fingerprint    uint64
	matches        subset
	traces, volume int
}

// A replay is a finite selection, cut into the windows that episodes go through in turn.
type replay struct {
	o       Options
	windows []window
	nLogN   []float64 // n·log₂n for any count in a window
}

func newReplay(items []pattern.Item, rules []Rule, o Options) replay {
	r := replay{o: o}
	parts := cut(items, o)
	// With more windows than episodes, those used are spread over the whole selection.
	used := min(len(parts), o.Episodes)
	for i := range used {
		part := parts[i*len(parts)/used]
		r.windows = append(r.windows, newWindow(part, rules, o))
		for n := float64(len(r.nLogN)); n <= float64(len(part)); n++ {
			r.nLogN = append(r.nLogN, n*math.Log2(max(n, 1)))
		}
	}
	return r
}

// cut divides traces into episodes, and joins a short rest to the last. Episodes
// of a length follow time. Episodes of a size are each a fair sample, because the
// budget of a finite selection holds for the whole of it, and not for each burst.
func cut(items []pattern.Item, o Options) (parts [][]pattern.Item) {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b pattern.Item) int { return cmp.Compare(a.Start, b.Start) })
	if o.EpisodeLength == 0 {
		// The same for every seed, so that their rewards can be compared.
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	var p period
	previous, from := 0, 0
	for i, it := range items {
		if p.add(it, o); p.over(o) {
			parts = append(parts, items[from:i+1])
			previous, from, p = from, i+1, period{}
		}
	}
	return append(parts[:max(len(parts)-1, 0)], items[previous:])
}

func newWindow(items []pattern.Item, rules []Rule, o Options) (w window) {
	w.all = periodOf(items, o)
	index := map[group]int{}
	for _, it := range items {
		key := group{fingerprint: it.Fingerprint}
		for i, r := range rules {
			if r.Matches(it) {
				key.matches |= 1 << i
			}
		}
		if key.matches == 0 {
			continue
		}
		at, found := index[key]
		if !found {
			at, w.groups = len(w.groups), append(w.groups, key)
			index[key] = at
		}
		w.groups[at].traces++
		w.groups[at].volume += o.volume(it)
	}
	slices.SortStableFunc(w.groups, func(a, b group) int { return cmp.Compare(a.fingerprint, b.fingerprint) })
	return w
}

// reward computes [pattern.Entropy] without its map, as (N·log N − Σ n·log n) / N.
func (r replay) reward(w window, s subset) float64 {
	var total, run, volume int
	var sum, bits float64
	for i, g := range w.groups {
		if g.matches&s != 0 {
			run, volume = run+g.traces, volume+g.volume
		}
		if i+1 == len(w.groups) || w.groups[i+1].fingerprint != g.fingerprint {
			sum, total, run = sum+r.nLogN[run], total+run, 0
		}
	}
	if total > 0 {
		bits = (r.nLogN[total] - sum) / float64(total)
	}
	return r.o.reward(bits, volume, w.all)
}

func (r replay) meanReward(s subset) (sum float64) {
	for _, w := range r.windows {
		sum += r.reward(w, s)
	}
	return sum / float64(len(r.windows))
}

// best tries every subset but the empty one. Of equals it takes the first, which has no idle rule.
func (r replay) best(rules int) (best subset, reward float64) {
	reward = math.Inf(-1)
	for s := subset(1); s < 1<<rules; s++ {
		if mean := r.meanReward(s); mean > reward {
			best, reward = s, mean
		}
	}
	return best, reward
}
