package sampling

import (
	"encoding/hex"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/export/pattern"
	"github.com/chtrace/chtrace/internal/export/radar"
)

// A Comparison shows what each sampler keeps of one selection.
type Comparison struct {
	Budget Budget
	// Limit is the budget as a volume of this selection.
	Limit int
	All   Score
	Best  Bound
	// Ranked and Streaming are novelty's. BestSubset is Radar with the best fixed rules for the learned ones.
	Ranked, Streaming, Radar, BestSubset, Uniform Score

	Training radar.Result
	// RulesAlone and Predicted describe the traces that the learned rules match,
	// which a Collector keeps whatever the budget. The ids are in hex.
	RulesAlone Score
	Predicted  []string

	Notices []chtrace.Notice // of the ranking
}

// Compare runs every sampler, whichever the options name. It needs a budget and at least one item.
func Compare(items []Item, o Options) (*Comparison, error) {
	traces, _ := pattern.Traces(items)
	training, matched, err := train(traces, o)
	if err != nil {
		return nil, err
	}
	o.Sampler = Novelty
	streamed, err := Replay(traces, o)
	if err != nil {
		return nil, err
	}
	ranked, over := spend(traces, byNovelty(traces, o), nil, o.Budget)
	lots := byLot(traces, o)
	drawn := func(wanted []bool) Score {
		keep, _ := spend(traces, lots, wanted, o.Budget)
		return ScoreOf(traces, keep)
	}
	c := &Comparison{
		Budget: o.Budget, Limit: o.Budget.limit(traces), All: ScoreOf(traces, nil), Best: BestPossible(traces, o.Budget),
		Ranked: ScoreOf(traces, ranked), Streaming: ScoreOf(traces, streamed),
		Radar: drawn(matched), BestSubset: drawn(matching(traces, training.Best)), Uniform: drawn(nil),
		Training: training, RulesAlone: ScoreOf(traces, matched), Predicted: []string{},
		Notices: over.notices(o.Budget.Unit),
	}
	for i, t := range traces {
		if matched[i] {
			c.Predicted = append(c.Predicted, hex.EncodeToString(t.TraceID[:]))
		}
	}
	return c, nil
}
