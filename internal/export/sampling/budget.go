package sampling

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A Unit is what a budget counts. An amount in that unit is called a volume.
type Unit uint8

// The units. State files hold their numbers.
const (
	Spans Unit = iota
	Traces
)

// String returns the unit's name in the singular.
func (u Unit) String() string { return [...]string{Spans: "span", Traces: "trace"}[u] }

// A Budget is a share of the volume or a volume per minute. With neither there is no limit.
type Budget struct {
	Share     float64 `json:"share"`      // at most 1
	PerMinute float64 `json:"per_minute"` // by the requests' own times
	Unit      Unit    `json:"unit"`
}

// Set parses "13%" or "5000/min", and leaves the unit as it is. A bare number could be either, and is refused.
func (b *Budget) Set(text string) error {
	rest, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number, period, _ := strings.Cut(rest, "/")
	period = strings.TrimSpace(period)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	isPositive := err == nil && n > 0 && !math.IsInf(n, 0)
	isShare := isPercent && period == "" && n <= 100
	isRate := !isPercent && slices.Contains([]string{"m", "min", "minute"}, period)
	switch {
	case isPositive && isShare:
		*b = Budget{Share: n / 100, Unit: b.Unit}
	case isPositive && isRate:
		*b = Budget{PerMinute: n, Unit: b.Unit}
	default:
		return errors.New("it must be a share above 0% and up to 100%, such as 13%, " +
			"or a number per minute, such as 5000/min")
	}
	return nil
}

// cost returns the volume of one item.
func (b Budget) cost(it Item) int {
	if b.Unit == Traces {
		return 1
	}
	return it.Spans
}

// limit returns the volume that may be kept of a finite selection. One that lasts under a minute counts as a minute.
func (b Budget) limit(traces []Item) int {
	total := 0
	for _, t := range traces {
		total += b.cost(t)
	}
	if b.PerMinute == 0 || len(traces) == 0 {
		return int(b.Share*float64(total) + 1e-9) // 29% of 100 must not round down to 28
	}
	first, last := traces[0].Start, traces[0].Start
	for _, t := range traces {
		first = min(first, t.Start)
		last = max(last, t.Start)
	}
	minutes := max(1, time.Duration(last-first).Minutes())
	return int(min(float64(total), b.PerMinute*minutes))
}

// A shortfall records the ways in which a budget was too small.
type shortfall struct {
	excess        int  // the volume by which propagated traces exceeded it
	droppedErrors int  // the number of failed traces that did not fit
	nothingFits   bool // whether every trace is larger than the budget
}

func (s shortfall) notices(unit Unit) []chtrace.Notice {
	var all []chtrace.Notice
	if s.excess > 0 {
		all = append(all, notice.New(notice.BudgetExceeded,
			"Requests that brought their own trace context are always kept, and exceeded the budget by %s. "+
				"Raise "+option.Budget+", or have the callers trace fewer.",
			human.Count(s.excess, unit.String())))
	}
	if s.droppedErrors > 0 {
		all = append(all, notice.New(notice.BudgetDroppedErrors,
			"The budget had no room for %s. Raise "+option.Budget+" to keep every error.",
			human.Count(s.droppedErrors, "failed trace")))
	}
	if s.nothingFits {
		all = append(all, notice.New(notice.BudgetTooSmall,
			"Every trace is larger than the whole budget. Select more requests, or raise "+option.Budget+"."))
	}
	return all
}
