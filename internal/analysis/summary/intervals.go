package summary

import (
	"cmp"
	"slices"
)

// An interval runs from start up to end, in nanoseconds.
type interval struct{ start, end int64 }

func byStart(a, b interval) int { return cmp.Compare(a.start, b.start) }

// union returns the same moments as disjoint intervals in order. It reuses the slice.
func union(all []interval) []interval {
	slices.SortFunc(all, byStart)
	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.start <= merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func length(all []interval) (sum int64) {
	for _, i := range all {
		sum += i.end - i.start
	}
	return sum
}

// shared measures the time that two unions have in common.
func shared(a, b []interval) (sum int64) {
	for len(a) > 0 && len(b) > 0 {
		sum += max(0, min(a[0].end, b[0].end)-max(a[0].start, b[0].start))
		if a[0].end < b[0].end {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return sum
}

// movedInto shifts i by the least that puts it within bounds, or at their start if it is longer.
func (i interval) movedInto(bounds interval) interval {
	by := max(min(0, bounds.end-i.end), bounds.start-i.start)
	return interval{i.start + by, i.end + by}
}

// without returns the moments of one union that are not in another.
func without(from, gone []interval) (left []interval) {
	for _, i := range from {
		for len(gone) > 0 && gone[0].start < i.end {
			if gone[0].start > i.start {
				left = append(left, interval{i.start, gone[0].start})
			}
			i.start = max(i.start, gone[0].end)
			if i.start >= i.end {
				break
			}
			gone = gone[1:]
		}
		if i.start < i.end {
			left = append(left, i)
		}
	}
	return left
}
