package summary

import (
	"math"
	"slices"
)

// durations has one value for each request that has a phase.
type durations []int64

// Figures describe a phase's elapsed time in the requests that have it.
type Figures struct {
	Count int   `json:"count"`
	Mean  int64 `json:"mean"`
	P50   int64 `json:"p50"`
	P95   int64 `json:"p95"`
	P99   int64 `json:"p99"`
	Max   int64 `json:"max"`
	// Share is its fraction of the group's total time.
	Share float64 `json:"share"`
}

// sum adds the durations as floats, which is exact up to 104 days and cannot overflow.
func (d durations) sum() (sum float64) {
	for _, v := range d {
		sum += float64(v)
	}
	return sum
}

// figures sorts the durations and describes them, with part/whole as the share. It takes
// quantiles as ClickHouse's quantileExact does, so that users can check them in SQL.
func (d durations) figures(part, whole float64) Figures {
	slices.Sort(d)
	n := len(d)
	quantile := func(level float64) int64 { return d[int(level*float64(n))] }
	f := Figures{
		Count: n,
		Mean:  nanoseconds(d.sum() / float64(n)),
		P50:   quantile(0.5),
		P95:   quantile(0.95),
		P99:   quantile(0.99),
		Max:   d[n-1],
	}
	if whole > 0 {
		f.Share = part / whole
	}
	return f
}

// nanoseconds rounds a time, and caps it at the largest int64.
func nanoseconds(v float64) int64 {
	if v >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(math.Round(v))
}
