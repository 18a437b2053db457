package heap

import (
	"cmp"
	"math"

	"github.com/chtrace/chtrace/chtrace"
)

// DefaultJemallocInterval is the mean number of bytes between jemalloc's samples,
// unless the server sets another.
const DefaultJemallocInterval = 512 << 10

// A Rate says how likely an allocation was to be sampled. The zero value leaves samples unscaled.
type Rate struct {
	// Probability is the same for every allocation.
	Probability float64
	// Interval is the mean number of bytes between samples, which favours large allocations.
	Interval int64
}

// RateOf returns the rate at which a query's rows of a type were sampled. A rate that the user
// has given wins over the query's. If neither has one, it returns the default, with known false.
func RateOf(t chtrace.Type, q *chtrace.Query, given Rate) (rate Rate, known bool) {
	if t == chtrace.JemallocSample && given.Probability == 0 {
		interval := cmp.Or(given.Interval, q.JemallocInterval)
		return Rate{Interval: cmp.Or(interval, DefaultJemallocInterval)}, interval != 0
	}
	p := cmp.Or(given.Probability, q.SampleProbability)
	return Rate{Probability: p}, p != 0
}

// An Amount estimates the allocations that some samples stand for.
type Amount struct {
	Bytes int64
	parts int64 // fractions of objects, in fixed point so that a free undoes its allocation exactly
}

const partsPerObject = 1 << 16

// Objects returns the number of allocations.
func (a Amount) Objects() int64 { return (a.parts + partsPerObject/2) / partsPerObject }

// Add adds b to a.
func (a *Amount) Add(b Amount) {
	a.Bytes += b.Bytes
	a.parts += b.parts
}

func (a Amount) negated() Amount { return Amount{-a.Bytes, -a.parts} }

// weigh returns what one sampled allocation of a size stands for.
func (r Rate) weigh(size int64) Amount {
	p := r.Probability
	if r.Interval > 0 {
		p = -math.Expm1(-float64(size) / float64(r.Interval))
	}
	if p == 0 || p == 1 {
		return Amount{size, partsPerObject}
	}
	return Amount{
		Bytes: int64(math.Round(float64(size) / p)),
		parts: int64(math.Round(partsPerObject / p)),
	}
}
