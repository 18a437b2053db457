package sampling

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A Unit is what a budget counts.
type Unit uint8

// The units. State files hold their numbers.
const (
	Spans Unit = iota
	Traces
)

func (u Unit) String() string { return [...]string{"span", "trace"}[u] }

// A Budget is a share of the volume or a number per minute. With neither there is no limit.
type Budget struct {
	Share     float64 `json:"share"`      // at most 1
	PerMinute float64 `json:"per_minute"` // of the requests' own time
	Unit      Unit    `json:"unit"`
}

// Set reads "13%" or "5000/min". A bare number could be either, and is refused.
func (b *Budget) Set(text string) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number, per, _ := strings.Cut(number, "/")
	per = strings.TrimSpace(per)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch valid := err == nil && n > 0 && !math.IsInf(n, 0); {
	case valid && percent && per == "" && n <= 100:
		b.Share, b.PerMinute = n/100, 0
	case valid && !percent && (per == "m" || per == "min" || per == "minute"):
		b.Share, b.PerMinute = 0, n
	default:
		return errors.New("it must be a share above 0% and up to 100%, such as 13%, or a number per minute, such as 5000/min")
	}
	return nil
}

func (b Budget) cost(it Item) int {
	if b.Unit == Traces {
		return 1
	}
	return it.Spans
}

func (b Budget) volume(traces []Item) (n int) {
	for _, t := range traces {
		n += b.cost(t)
	}
	return n
}

// limit is the volume that may be kept of a finite selection, which counts as a minute at least.
func (b Budget) limit(traces []Item) int {
	total := float64(b.volume(traces))
	if b.PerMinute == 0 || len(traces) == 0 {
		return int(b.Share*total + 1e-9) // 29% of 100 must not round down to 28
	}
	first, last := traces[0].Start, traces[0].Start
	for _, t := range traces {
		first, last = min(first, t.Start), max(last, t.Start)
	}
	return int(min(total, b.PerMinute*max(1, time.Duration(last-first).Minutes())))
}

// strain counts what a budget could not hold.
type strain struct {
	excess      int // volume of propagated traces beyond the budget
	lostErrors  int // traces
	nothingFits bool
}

func (s strain) notices(unit Unit) (all []chtrace.Notice) {
	if s.excess > 0 {
		all = append(all, notice.New(notice.BudgetExceeded,
			"Requests that brought their own trace context are always kept, and exceeded the budget by %s. Raise "+option.Budget+", or have the callers trace fewer.",
			human.Count(s.excess, unit.String())))
	}
	if s.lostErrors > 0 {
		all = append(all, notice.New(notice.BudgetDroppedErrors,
			"The budget had no room for %s. Raise "+option.Budget+" to keep every error.", human.Count(s.lostErrors, "failed trace")))
	}
	if s.nothingFits {
		all = append(all, notice.New(notice.BudgetTooSmall, "Every trace is larger than the whole budget. Select more requests, or raise "+option.Budget+"."))
	}
	return all
}
