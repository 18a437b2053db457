package pattern

import (
	"maps"
	"math"
	"slices"
)

// Counts returns how many of the items have each fingerprint.
func Counts(items []Item) map[uint64]int {
	counts := map[uint64]int{}
	for _, it := range items {
		counts[it.Fingerprint]++
	}
	return counts
}

// Entropy returns the Shannon entropy, in bits, of the distribution that [Counts] gives.
func Entropy(counts map[uint64]int) (bits float64) {
	total := 0
	for _, n := range counts {
		total += n
	}
	// A fixed order of addition gives the same last digits every time.
	for _, n := range slices.Sorted(maps.Values(counts)) {
		if n > 0 {
			bits += float64(n) / float64(total) * math.Log2(float64(total)/float64(n))
		}
	}
	return bits
}
