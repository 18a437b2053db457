package sampling

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/report"
	"github.com/chtrace/chtrace/internal/export/radar"
)

// curveSteps is how many rows the learning curve has in a table.
const curveSteps = 6

type samplerRow struct {
	Name  string `json:"name"`
	label string
	Score
	// OnceSeenShare is null if no pattern was seen just once.
	OnceSeenShare *float64 `json:"once_seen_share"`
}

type ruleRow struct {
	radar.Rule
	Probability float64 `json:"probability"`
	Learned     bool    `json:"learned"`
	Best        bool    `json:"best"`
}

// Report lays the comparison out for people and scripts.
func (c *Comparison) Report() *report.Report {
	samplers, rules := c.samplerRows(), c.ruleRows()
	return &report.Report{
		Tables:  []report.Table{c.samplerTable(samplers), c.ruleTable(rules), curveTable(c.Training.Curve)},
		Notices: c.Notices,
		Data: map[string]any{
			"budget":        map[string]any{"unit": c.Budget.Unit.String() + "s", "limit": c.Limit},
			"all":           c.All,
			"best_possible": c.Best,
			"samplers":      samplers,
			"radar": map[string]any{
				"rules": rules, "reward": c.Training.LearnedReward, "best_reward": c.Training.BestReward,
				"curve": c.Training.Curve, "predicted_trace_ids": c.Predicted,
			},
		},
	}
}

func (c *Comparison) samplerRows() []samplerRow {
	rows := []samplerRow{
		{Name: "novelty", label: "novelty, ranked", Score: c.Ranked},
		{Name: "novelty-streaming", label: "novelty, streaming", Score: c.Streaming},
		{Name: "radar", label: "radar", Score: c.Radar},
		{Name: "radar-best-subset", label: "radar, best fixed subset", Score: c.BestSubset},
		{Name: "radar-rules-alone", label: "radar's rules alone", Score: c.RulesAlone},
		{Name: "uniform", label: "uniform", Score: c.Uniform},
	}
	for i, row := range rows {
		if c.All.OnceSeen > 0 {
			rows[i].OnceSeenShare = new(float64(row.OnceSeen) / float64(c.All.OnceSeen))
		}
	}
	return rows
}

func (c *Comparison) ruleRows() (rows []ruleRow) {
	t := c.Training
	for i, rule := range t.Rules {
		same := func(other radar.Rule) bool { return other.Name == rule.Name }
		rows = append(rows, ruleRow{rule, t.Probabilities[i], slices.ContainsFunc(t.Learned, same), slices.ContainsFunc(t.Best, same)})
	}
	return rows
}

func (c *Comparison) samplerTable(rows []samplerRow) report.Table {
	t := report.Table{Title: "Kept with a budget of " + human.Count(c.Limit, c.Budget.Unit.String()), Columns: []report.Column{{Name: "Sampler"}}}
	for _, name := range []string{"Traces", "Spans", "Errors", "Patterns", "Entropy", "Once-seen"} {
		t.Columns = append(t.Columns, report.Column{Name: name, Right: true})
	}
	add := func(label, traces, spans string, b Bound) {
		t.Rows = append(t.Rows, []string{label, traces, spans, strconv.Itoa(b.Errors), strconv.Itoa(b.Patterns),
			fmt.Sprintf("%.2f", b.Entropy), share(b.OnceSeen, c.All.OnceSeen)})
	}
	scored := func(label string, s Score) {
		add(label, share(s.Traces, c.All.Traces), share(s.Spans, c.All.Spans), Bound{s.Errors, s.Patterns, s.Entropy, s.OnceSeen})
	}
	scored("everything", c.All)
	add("best possible", "", "", c.Best)
	for _, row := range rows {
		scored(row.label, row.Score)
	}
	return t
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%d %6s", part, fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole)))
}

func (c *Comparison) ruleTable(rows []ruleRow) report.Table {
	t := report.Table{
		Title: fmt.Sprintf("RADAR's rules: reward %.3f as learned, %.3f for the best fixed subset", c.Training.LearnedReward, c.Training.BestReward),
		Columns: []report.Column{
			{Name: "Rule"}, {Name: "Probability", Right: true}, {Name: "Learned"}, {Name: "Best"}, {Name: "Keeps", Fit: report.Wrap},
		},
	}
	onOff := map[bool]string{true: "on", false: "off"}
	for _, row := range rows {
		t.Rows = append(t.Rows, []string{row.Name, fmt.Sprintf("%.2f", row.Probability), onOff[row.Learned], onOff[row.Best], row.Rule.String()})
	}
	return t
}

func curveTable(curve []float64) report.Table {
	t := report.Table{Title: "RADAR's learning curve", Columns: []report.Column{{Name: "Episodes"}, {Name: "Mean reward", Right: true}}}
	done := 0
	for step := range slices.Chunk(curve, (len(curve)+curveSteps-1)/curveSteps) {
		sum := 0.0
		for _, reward := range step {
			sum += reward
		}
		t.Rows = append(t.Rows, []string{fmt.Sprintf("%d-%d", done+1, done+len(step)), fmt.Sprintf("%.3f", sum/float64(len(step)))})
		done += len(step)
	}
	return t
}
