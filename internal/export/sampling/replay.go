package sampling

import (
	"cmp"
	"slices"
)

// Replay says which items a new [Stream] would keep, if they arrived in order of start.
func Replay(items []Item, o Options) ([]bool, error) {
	stream, err := NewStream(o, nil)
	if err != nil {
		return nil, err
	}
	order := make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(items[a].Start, items[b].Start) })
	keep := make([]bool, len(items))
	for _, i := range order {
		keep[i] = stream.Keep(items[i])
	}
	return keep, nil
}
