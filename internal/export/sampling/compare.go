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
	// Limit is the volume that the budget allows of this selection.
	Limit int
	// All describes the whole selection, and Best the most that any sampler could reach.
	All  Score
	Best Bound

	// Ranked is the novelty sampler as [Select] runs it, and Streaming as a [Stream] does.
	Ranked, Streaming Score
	// Radar is RADAR with the rules that it learned, and BestSubset with the best subset of its catalogue.
	Radar, BestSubset Score
	Uniform           Score

	Training radar.Result
	// RulesAlone describes the traces that the learned rules match, which a
	// Collector keeps whatever the budget. Predicted has their ids, in hex.
	RulesAlone Score
	Predicted  []string

	// Notices are those that [Select] gives for the novelty sampler.
	Notices []chtrace.Notice
}

// Compare runs every sampler, whichever the options name. It needs a budget and at least one item.
func Compare(items []Item, o Options) (*Comparison, error) {
	traces, _ := pattern.Traces(items)
	training, err := radar.Train(traces, o.RadarOptions(), o.Rules)
	if err != nil {
		return nil, err
	}
	matched := matching(traces, training.Learned)
	predicted := []string{} // not null in JSON
	for i, t := range traces {
		if matched[i] {
			predicted = append(predicted, hex.EncodeToString(t.TraceID[:]))
		}
	}

	o.Sampler = Novelty
	streamed, err := Replay(traces, o)
	if err != nil {
		return nil, err
	}
	ranked, short := fillBudget(traces, noveltyOrder(traces, o), nil, o.Budget)

	shuffled := randomOrder(traces, o.Seed)
	scoreAtRandom := func(wanted []bool) Score {
		keep, _ := fillBudget(traces, shuffled, wanted, o.Budget)
		return ScoreOf(traces, keep)
	}
	return &Comparison{
		Budget:     o.Budget,
		Limit:      o.Budget.limit(traces),
		All:        ScoreOf(traces, nil),
		Best:       BestPossible(traces, o.Budget),
		Ranked:     ScoreOf(traces, ranked),
		Streaming:  ScoreOf(traces, streamed),
		Radar:      scoreAtRandom(matched),
		BestSubset: scoreAtRandom(matching(traces, training.Best)),
		Uniform:    scoreAtRandom(nil),
		Training:   training,
		RulesAlone: ScoreOf(traces, matched),
		Predicted:  predicted,
		Notices:    short.notices(o.Budget.Unit),
	}, nil
}
