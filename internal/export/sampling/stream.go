package sampling

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/export/radar"
)

const (
	rememberedPatterns = 1 << 14
	rememberedTraces   = 1 << 12
	// A share that goes unspent is saved up for this many traces, and a rate for a minute.
	savedTraces = 10000
	// Each error so far, up to this many, sets aside the credit for a trace of average size.
	errorsInReserve = 4
)

// A Stream decides on each request as it arrives, in bounded memory. Traffic,
// or time, earns it credit, which the traces that it keeps use up.
type Stream struct {
	o     Options
	state streamState
	over  strain
	radar *radar.Learner // nil for other samplers
}

type streamState struct {
	// Budget is the one under which the account was kept.
	Budget   Budget               `json:"budget"`
	Account  account              `json:"account"`
	Patterns recent[uint64, int]  `json:"patterns"`
	Decided  recent[string, bool] `json:"decided"`
	Radar    json.RawMessage      `json:"radar,omitempty"`
}

// An account is in the budget's unit.
type account struct {
	Credit float64 `json:"credit"`
	Earned float64 `json:"earned"`
	Seen   float64 `json:"seen"`
	Traces float64 `json:"traces"`
	Errors float64 `json:"errors"`
	Clock  int64   `json:"clock"` // the latest start so far
}

// NewStream starts a stream, or continues the one whose [Stream.State] is given.
func NewStream(o Options, saved json.RawMessage) (*Stream, error) {
	s := &Stream{o: o}
	if len(saved) > 0 {
		if err := json.Unmarshal(saved, &s.state); err != nil {
			return nil, fmt.Errorf("the sampler's saved state is damaged: %w", err)
		}
	}
	if s.state.Budget != o.Budget {
		s.state.Budget, s.state.Account = o.Budget, account{}
	}
	if o.Sampler == Radar && o.Limited() {
		var err error
		if s.radar, err = radar.New(o.RadarOptions(), o.Rules, s.state.Radar); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Keep decides on a request. A later request of a recent trace follows the first.
func (s *Stream) Keep(it Item) bool {
	if !s.o.Limited() {
		return true
	}
	a, id := &s.state.Account, hex.EncodeToString(it.TraceID[:])
	cost := float64(s.o.Budget.cost(it))
	keep, decided := s.state.Decided.get(id)
	if decided && s.o.Budget.Unit == Traces {
		cost = 0
	}
	most := a.earn(s.o.Budget, it.Start, cost)
	count, _ := s.state.Patterns.get(it.Fingerprint)
	s.state.Patterns.set(it.Fingerprint, count+1, rememberedPatterns)

	switch {
	case it.Propagated:
		keep = true
		s.over.excess += int(math.Round(max(0, cost-max(0, a.Credit))))
	case s.o.Budget.Share == 1: // nothing need be held back for rarer traces
		keep = true
	case decided:
	case it.Failed:
		// An error may borrow, or one larger than the credit would never be kept.
		keep = a.Credit > 0
		a.Errors++
	case s.o.Sampler == Uniform:
		keep = a.Credit > a.reserve(0, most) && it.Lot(s.o.Seed) < a.Earned/a.Seen
	case s.o.Sampler == Radar:
		keep = a.Credit-cost >= a.reserve(0, most) && s.radar.Wants(it)
	default:
		keep = a.Credit-cost >= a.reserve(count, most)
	}
	if keep {
		// Debt is forgiven beyond what could be saved, so that a burst of propagated traces is not paid off for ever.
		a.Credit = max(a.Credit-cost, -max(most, cost))
	} else if it.Failed {
		s.over.lostErrors++
	}
	if s.radar != nil && !decided {
		s.radar.Observe(it, keep)
	}
	s.state.Decided.set(id, keep, rememberedTraces)
	return keep
}

// earn credits a request's arrival, and returns the most that can be saved up.
func (a *account) earn(b Budget, start int64, cost float64) (most float64) {
	if a.Traces == 0 {
		a.Credit, a.Earned, a.Clock = b.PerMinute, b.PerMinute, start
	}
	a.Traces++
	a.Seen += cost
	most = b.PerMinute + b.Share*savedTraces*a.Seen/a.Traces
	income := min(most, b.Share*cost+b.PerMinute*max(0, time.Duration(start-a.Clock).Minutes()))
	a.Clock = max(a.Clock, start)
	a.Earned += income
	a.Credit = min(most, a.Credit+income)
	return most
}

// reserve is the credit that must remain after keeping a pattern that was seen
// so many times before. It grows with the count, so the credit settles at the
// level where the rarest patterns that the budget affords get through.
func (a *account) reserve(count int, most float64) float64 {
	forErrors := min(min(a.Errors, errorsInReserve)*a.Seen/a.Traces, most/4)
	forRarer := min(a.Earned/4, most/2)
	return forErrors + forRarer*(1-1/math.Sqrt(float64(count+1)))
}

// State is all that [NewStream] needs to decide as this stream would.
func (s *Stream) State() (state json.RawMessage, err error) {
	if s.radar != nil {
		if s.state.Radar, err = s.radar.State(); err != nil {
			return nil, err
		}
	}
	return json.Marshal(s.state)
}

// Notices tell what the budget could not hold since the stream was made.
func (s *Stream) Notices() []chtrace.Notice { return s.over.notices(s.o.Budget.Unit) }
