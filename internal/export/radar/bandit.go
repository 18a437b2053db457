package radar

import (
	"math/rand/v2"
	"slices"
)

// A bandit has one Bernoulli probability for each rule.
type bandit struct {
	Probabilities []float64 `json:"probabilities"`
	Baseline      float64   `json:"baseline"`
	// Episodes counts the updates. With the seed it is the whole random state.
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

// learn ends an episode with REINFORCE's update.
func (b *bandit) learn(action subset, reward float64, o Options) {
	if b.Episodes == 0 {
		// From 0, the baseline would reinforce the first draws whatever they were.
		b.Baseline = reward
	}
	b.Episodes++
	b.Baseline = o.BaselineDecay*b.Baseline + (1-o.BaselineDecay)*reward
	for i, p := range b.Probabilities {
		p += o.LearningRate * (reward - b.Baseline) * (float64(action>>i&1) - p)
		b.Probabilities[i] = min(max(p, o.Clip), 1-o.Clip)
	}
}

// likeliest returns the subset that draw is most likely to.
func (b *bandit) likeliest() subset {
	s := subset(1) << slices.Index(b.Probabilities, slices.Max(b.Probabilities))
	for i, p := range b.Probabilities {
		if p > 0.5 {
			s |= 1 << i
		}
	}
	return s
}
