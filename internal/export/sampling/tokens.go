package sampling

import (
	"math"
	"time"
)

const (
	// capacityInTraces is the number of average traces whose share of the budget can be saved up.
	capacityInTraces = 10000
	// maxErrorsInReserve is the most failed traces for which credit is held back.
	maxErrorsInReserve = 4
)

// A tokenBucket holds a stream to its budget. Its amounts are in the budget's unit.
type tokenBucket struct {
	// Credit is what may be spent now. It is negative after a trace that had to be kept and did not fit.
	Credit float64 `json:"credit"`
	// Earned is all the credit that was ever added, and Seen the volume of all requests.
	Earned float64 `json:"earned"`
	Seen   float64 `json:"seen"`
	// Traces counts all requests, and Errors the failed ones.
	Traces float64 `json:"traces"`
	Errors float64 `json:"errors"`
	// LatestStart is the bucket's clock: the latest start of any request, in nanoseconds.
	LatestStart int64 `json:"clock"`
}

// capacity returns the most credit that can be saved up. For a rate, that is a minute's worth.
func (t *tokenBucket) capacity(b Budget) float64 {
	return b.PerMinute + b.Share*capacityInTraces*t.Seen/t.Traces
}

// refill counts a request, and adds the credit that its arrival brings: the budget's
// share of its cost, or the budget's rate for the time since the latest request.
func (t *tokenBucket) refill(b Budget, start int64, cost float64) {
	if t.Traces == 0 { // a rate starts with a full bucket
		t.Credit = b.PerMinute
		t.Earned = b.PerMinute
		t.LatestStart = start
	}
	t.Traces++
	t.Seen += cost
	minutes := max(0, time.Duration(start-t.LatestStart).Minutes())
	t.LatestStart = max(t.LatestStart, start)

	capacity := t.capacity(b)
	added := min(capacity, b.Share*cost+b.PerMinute*minutes)
	t.Earned += added
	t.Credit = min(capacity, t.Credit+added)
}

// spend takes the cost of a kept request from the credit. The debt is limited,
// so that a burst of propagated traces does not stop all others for ever.
func (t *tokenBucket) spend(b Budget, cost float64) {
	maxDebt := max(t.capacity(b), cost)
	t.Credit = max(t.Credit-cost, -maxDebt)
}

// reserve returns the credit that must remain after keeping a trace whose pattern has been
// seen timesSeen times before. One part of it is for failed traces to come. The other grows
// with timesSeen, so when credit is short, only the rarest patterns get through.
func (t *tokenBucket) reserve(b Budget, timesSeen int) float64 {
	capacity := t.capacity(b)
	errors := min(t.Errors, maxErrorsInReserve)
	forErrors := min(errors*t.Seen/t.Traces, capacity/4)
	forRarer := min(t.Earned/4, capacity/2)
	return forErrors + forRarer*(1-1/math.Sqrt(float64(timesSeen+1)))
}
