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

// A samplerRow is one sampler in the report. Its name is for scripts, and its label for people.
type samplerRow struct {
	Name  string `json:"name"`
	label string
	Score
	// OnceSeenShare is null if no pattern was seen just once.
	OnceSeenShare *float64 `json:"once_seen_share"`
}

// A ruleRow is one rule of RADAR's catalogue, and whether it is in the learned subset and in the best one.
type ruleRow struct {
	radar.Rule
	Probability float64 `json:"probability"`
	Learned     bool    `json:"learned"`
	Best        bool    `json:"best"`
}

// Report returns the comparison as tables for people, and as data for scripts.
func (c *Comparison) Report() *report.Report {
	samplers := c.samplerRows()
	rules := c.ruleRows()
	return &report.Report{
		Tables:  []report.Table{c.samplerTable(samplers), c.ruleTable(rules), curveTable(c.Training.Curve)},
		Notices: c.Notices,
		Data: map[string]any{
			"budget":        map[string]any{"unit": c.Budget.Unit.String() + "s", "limit": c.Limit},
			"all":           c.All,
			"best_possible": c.Best,
			"samplers":      samplers,
			"radar": map[string]any{
				"rules":               rules,
				"reward":              c.Training.LearnedReward,
				"best_reward":         c.Training.BestReward,
				"curve":               c.Training.Curve,
				"predicted_trace_ids": c.Predicted,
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

func (c *Comparison) ruleRows() []ruleRow {
	var rows []ruleRow
	for i, rule := range c.Training.Rules {
		sameName := func(other radar.Rule) bool { return other.Name == rule.Name }
		rows = append(rows, ruleRow{
			Rule:        rule,
			Probability: c.Training.Probabilities[i],
			Learned:     slices.ContainsFunc(c.Training.Learned, sameName),
			Best:        slices.ContainsFunc(c.Training.Best, sameName),
		})
	}
	return rows
}

func (c *Comparison) samplerTable(rows []samplerRow) report.Table {
	t := report.Table{
		Title:   "Kept with a budget of " + human.Count(c.Limit, c.Budget.Unit.String()),
		Columns: []report.Column{{Name: "Sampler"}},
	}
	for _, name := range []string{"Traces", "Spans", "Errors", "Patterns", "Entropy", "Once-seen"} {
		t.Columns = append(t.Columns, report.Column{Name: name, Right: true})
	}
	t.Rows = append(t.Rows, c.scoreCells("everything", c.All))
	t.Rows = append(t.Rows, append([]string{"best possible", "", ""}, c.boundCells(c.Best)...))
	for _, row := range rows {
		t.Rows = append(t.Rows, c.scoreCells(row.label, row.Score))
	}
	return t
}

// scoreCells returns a row of the sampler table.
func (c *Comparison) scoreCells(label string, s Score) []string {
	cells := []string{label, countAndShare(s.Traces, c.All.Traces), countAndShare(s.Spans, c.All.Spans)}
	figures := Bound{Errors: s.Errors, Patterns: s.Patterns, Entropy: s.Entropy, OnceSeen: s.OnceSeen}
	return append(cells, c.boundCells(figures)...)
}

// boundCells returns the last four cells of a row of the sampler table.
func (c *Comparison) boundCells(b Bound) []string {
	return []string{
		strconv.Itoa(b.Errors),
		strconv.Itoa(b.Patterns),
		fmt.Sprintf("%.2f", b.Entropy),
		countAndShare(b.OnceSeen, c.All.OnceSeen),
	}
}

func countAndShare(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	percent := fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
	return fmt.Sprintf("%d %6s", part, percent)
}

func (c *Comparison) ruleTable(rows []ruleRow) report.Table {
	t := report.Table{
		Title: fmt.Sprintf("RADAR's rules: reward %.3f as learned, %.3f for the best fixed subset",
			c.Training.LearnedReward, c.Training.BestReward),
		Columns: []report.Column{
			{Name: "Rule"},
			{Name: "Probability", Right: true},
			{Name: "Learned"},
			{Name: "Best"},
			{Name: "Keeps", Fit: report.Wrap},
		},
	}
	onOff := map[bool]string{true: "on", false: "off"}
	for _, row := range rows {
		probability := fmt.Sprintf("%.2f", row.Probability)
		t.Rows = append(t.Rows, []string{row.Name, probability, onOff[row.Learned], onOff[row.Best], row.Rule.String()})
	}
	return t
}

// curveTable shows the mean reward in each of up to curveSteps runs of episodes.
func curveTable(curve []float64) report.Table {
	t := report.Table{
		Title:   "RADAR's learning curve",
		Columns: []report.Column{{Name: "Episodes"}, {Name: "Mean reward", Right: true}},
	}
	episodesPerRow := (len(curve) + curveSteps - 1) / curveSteps
	done := 0
	for rewards := range slices.Chunk(curve, episodesPerRow) {
		sum := 0.0
		for _, reward := range rewards {
			sum += reward
		}
		episodes := fmt.Sprintf("%d-%d", done+1, done+len(rewards))
		t.Rows = append(t.Rows, []string{episodes, fmt.Sprintf("%.3f", sum/float64(len(rewards)))})
		done += len(rewards)
	}
	return t
}
