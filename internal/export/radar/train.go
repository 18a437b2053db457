package radar

import (
	"errors"
	"math"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

// A Result is what a training run learned.
type Result struct {
	// Rules is the catalogue, and Probabilities has one entry for each.
	Rules         []Rule
	Probabilities []float64
	// Learned holds the rules more likely on than off, and Best the subset with the highest reward.
	Learned, Best []Rule
	// LearnedReward and BestReward are means over the same episodes, with the subset held fixed.
	LearnedReward, BestReward float64
	// Curve is the reward of each episode.
	Curve []float64
}

// Gap is how far the learned subset's reward falls short of the best, as a share of that.
func (r Result) Gap() float64 {
	if r.LearnedReward == r.BestReward {
		return 0
	}
	return (r.BestReward - r.LearnedReward) / math.Abs(r.BestReward)
}

// Train learns from whole traces, going through them again when they run out.
// Without rules it takes [DefaultRules] of all the traces.
func Train(items []pattern.Item, o Options, rules []Rule) (Result, error) {
	all, err := Evaluate(items, o, rules, []int{o.Rules}, 1)
	if err != nil {
		return Result{}, err
	}
	return all[0][0], nil
}

// Evaluate trains with each number of rules, and with so many seeds from the options' upwards.
// It returns the runs by number of rules, then by seed.
func Evaluate(items []pattern.Item, o Options, catalogue []Rule, ruleCounts []int, seeds int) ([][]Result, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, errors.New("RADAR has no traces to learn from. Select more")
	}
	if o.PerMinute > 0 && o.EpisodeLength == 0 {
		// An episode drawn from the whole selection has no duration of its own.
		whole := periodOf(items, o)
		o.Share, o.PerMinute = max(o.PerMinute, o.budget(whole))/float64(whole.Volume), 0
	}
	if len(catalogue) == 0 {
		catalogue = DefaultRules(items, o)
	}
	all := make([][]Result, len(ruleCounts))
	for i, count := range ruleCounts {
		o.Rules = count
		rules, err := firstRules(catalogue, o)
		if err != nil {
			return nil, err
		}
		r := newReplay(items, rules, o)
		best, bestReward := r.best(len(rules))
		for n := range seeds {
			result := r.train(rules, o.Seed+uint64(n))
			result.Best, result.BestReward = best.of(rules), bestReward
			all[i] = append(all[i], result)
		}
	}
	return all, nil
}

func (r replay) train(rules []Rule, seed uint64) Result {
	b := newBandit(len(rules))
	curve := make([]float64, r.o.Episodes)
	for i := range curve {
		action := b.draw(seed)
		curve[i] = r.reward(r.windows[i%len(r.windows)], action)
		b.learn(action, curve[i], r.o)
	}
	learned := b.likeliest()
	return Result{
		Rules: rules, Probabilities: b.Probabilities, Curve: curve,
		Learned: learned.of(rules), LearnedReward: r.meanReward(learned),
	}
}
