package radar

import (
	"math/rand/v2"
	"slices"
)

// A subset is a set of a catalogue's rules. Bit i is set if it has rule i.
type subset uint32

func (s subset) has(rule int) bool { return s>>rule&1 == 1 }

// of returns the subset's rules, in the catalogue's order.
func (s subset) of(catalogue []Rule) []Rule {
	var rules []Rule
	for i, r := range catalogue {
		if s.has(i) {
			rules = append(rules, r)
		}
	}
	return rules
}

// A bandit draws subsets of a catalogue, and learns from their rewards. State files hold its JSON form.
type bandit struct {
	// Probabilities has the chance that each rule is drawn.
	Probabilities []float64 `json:"probabilities"`
	// Baseline is a moving average of the rewards.
	Baseline float64 `json:"baseline"`
	// Episodes counts the updates. A draw depends only on it and the seed, so no random state need be saved.
	Episodes uint64 `json:"episodes"`
}

func newBandit(rules int) bandit {
	return bandit{Probabilities: slices.Repeat([]float64{0.5}, rules)}
}

// draw returns the subset of the current episode, which is never empty.
func (b *bandit) draw(seed uint64) (action subset) {
	// An odd multiplier spreads consecutive episodes over the generator's states.
	random := rand.New(rand.NewPCG(seed, (b.Episodes+1)*0x9e3779b97f4a7c15))
	for i, p := range b.Probabilities {
		if random.Float64() < p {
			action |= 1 << i
		}
	}
	if action == 0 {
		action = 1 << random.IntN(len(b.Probabilities))
	}
	return action
}

// learn ends an episode with REINFORCE's update: a reward above the baseline moves each
// probability towards what was drawn, and one below it moves each away.
func (b *bandit) learn(action subset, reward float64, o Options) {
	if b.Episodes == 0 {
		// From 0, the baseline would reinforce the first draws whatever they were.
		b.Baseline = reward
	}
	b.Episodes++
	b.Baseline = o.BaselineDecay*b.Baseline + (1-o.BaselineDecay)*reward
	advantage := reward - b.Baseline
	for i, p := range b.Probabilities {
		drawn := 0.0
		if action.has(i) {
			drawn = 1
		}
		p += o.LearningRate * advantage * (drawn - p)
		b.Probabilities[i] = min(max(p, o.Clip), 1-o.Clip)
	}
}

// likeliest returns the rules that are more likely on than off. It always includes the likeliest of all.
func (b *bandit) likeliest() subset {
	top := slices.Index(b.Probabilities, slices.Max(b.Probabilities))
	s := subset(1) << top
	for i, p := range b.Probabilities {
		if p > 0.5 {
			s |= 1 << i
		}
	}
	return s
}
