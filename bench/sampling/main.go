// Command sampling evaluates the samplers on the Nezha data set's traces, and
// fails if one misses its target. docs/sampling.md describes the data folder.
//
//	go run ./bench/sampling FOLDER
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/export/pattern"
	"github.com/chtrace/chtrace/internal/export/sampling"
	"github.com/chtrace/chtrace/internal/source/otlpjson"
)

// A dataSet comes with the share of once-seen patterns that a first-seen sampler keeps of it.
type dataSet struct {
	name      string
	firstSeen float64
}

const budgetShare = 0.13

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: sampling FOLDER")
		os.Exit(2)
	}
	var failed error
	for _, set := range []dataSet{{"trainticket", 0.593}, {"onlineboutique", 0.568}} {
		failed = errors.Join(failed, set.evaluate(os.Args[1]))
	}
	if failed != nil {
		fmt.Fprintln(os.Stderr, failed)
		os.Exit(1)
	}
}

func load(path string) (traces []sampling.Item, err error) {
	in, out := io.Pipe()
	defer in.Close()
	go func() { out.CloseWithError(convert(path, out)) }()
	var reader otlpjson.Reader
	if err := reader.Add(in, path); err != nil {
		return nil, err
	}
	_, err = reader.Finish(func(*request.Request) bool { return true }, func(r *request.Request) error {
		// The targets were measured with siblings that start together in the file's
		// order, which the ids follow. chtrace would put the longer one first.
		for s := range r.Spans() {
			slices.SortFunc(s.Children, func(a, b *request.Span) int {
				return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID))
			})
		}
		traces = append(traces, pattern.Of(r, sampling.DefaultBucket))
		return nil
	})
	return traces, err
}

func (set dataSet) evaluate(folder string) (missed error) {
	traces, err := load(filepath.Join(folder, set.name+".csv.gz"))
	if err != nil {
		return err
	}
	all := sampling.ScoreOf(traces, nil)
	fmt.Printf("\n%s: %d traces, %d spans, %d patterns, %d seen once, %.2f bits\n", set.name, all.Traces, all.Spans, all.Patterns, all.OnceSeen, all.Entropy)
	for _, unit := range []sampling.Unit{sampling.Traces, sampling.Spans} {
		budget := sampling.Budget{Share: budgetShare, Unit: unit}
		best := sampling.BestPossible(traces, budget)
		fmt.Printf("\nAt %.0f%% of %ss\n\n| Sampler | Traces | Spans | Entropy | Once-seen kept |\n|---|--:|--:|--:|--:|\n", 100*budgetShare, unit)
		fmt.Printf("| best possible | | | %.2f | %.1f%% |\n", best.Entropy, percent(best.OnceSeen, all.OnceSeen))
		for _, c := range []struct {
			name    string
			sampler sampling.Sampler
			choose  func([]sampling.Item, sampling.Options) ([]bool, error)
			target  float64
		}{
			{"novelty, ranked", sampling.Novelty, whole, 0.95 * float64(best.OnceSeen)},
			{"novelty, streaming", sampling.Novelty, sampling.Replay, set.firstSeen * float64(all.OnceSeen)},
			{"radar", sampling.Radar, whole, 0},
			{"uniform", sampling.Uniform, whole, 0},
		} {
			keep, err := c.choose(traces, sampling.Options{Budget: budget, Sampler: c.sampler, Seed: 1})
			if err != nil {
				return err
			}
			got := sampling.ScoreOf(traces, keep)
			fmt.Printf("| %s | %.1f%% | %.1f%% | %.2f | %.1f%% |\n", c.name,
				percent(got.Traces, all.Traces), percent(got.Spans, all.Spans), got.Entropy, percent(got.OnceSeen, all.OnceSeen))
			if unit == sampling.Traces && float64(got.OnceSeen) < c.target {
				missed = errors.Join(missed, fmt.Errorf("%s: %s kept %d once-seen patterns, and the target is %.0f", set.name, c.name, got.OnceSeen, c.target))
			}
		}
	}
	return errors.Join(missed, evaluateRadar(traces))
}

func whole(traces []sampling.Item, o sampling.Options) ([]bool, error) {
	keep, _, err := sampling.Select(traces, o)
	return keep, err
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
