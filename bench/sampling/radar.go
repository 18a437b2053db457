package main

import (
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/internal/export/radar"
	"github.com/chtrace/chtrace/internal/export/sampling"
)

const (
	seeds   = 10
	stretch = 30 // episodes
)

// evaluateRadar shows whether the reward rises and settles, and how near it ends to the best fixed subset's.
func evaluateRadar(traces []sampling.Item) (missed error) {
	o := sampling.Options{Budget: sampling.Budget{Share: budgetShare, Unit: sampling.Traces}, Seed: 1}.RadarOptions()
	counts := []int{3, 6, 9, 12}
	all, err := radar.Evaluate(traces, o, nil, counts, seeds)
	if err != nil {
		return err
	}
	fmt.Printf("\nRADAR over %d seeds, in stretches of %d episodes\n\n", seeds, stretch)
	fmt.Println("| Rules | First | Next to last | Last | Learned subset | Best subset | Mean gap | Worst gap |\n|--:|--:|--:|--:|--:|--:|--:|--:|")
	for i, runs := range all {
		var first, before, last, learned, gaps []float64
		for _, run := range runs {
			end := len(run.Curve)
			first = append(first, run.Curve[:stretch]...)
			before = append(before, run.Curve[end-2*stretch:end-stretch]...)
			last = append(last, run.Curve[end-stretch:]...)
			learned, gaps = append(learned, run.LearnedReward), append(gaps, 100*run.Gap())
		}
		fmt.Printf("| %d | %.3f | %.3f | %.3f | %.3f | %.3f | %.1f%% | %.1f%% |\n",
			counts[i], mean(first), mean(before), mean(last), mean(learned), runs[0].BestReward, mean(gaps), slices.Max(gaps))
		if mean(last) <= mean(first) {
			missed = fmt.Errorf("with %d rules, RADAR's reward did not rise", counts[i])
		}
	}
	return missed
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}
