package server

import (
	"strings"
	"testing"
	"time"
)

func TestTheAdvisedPeriodWouldLeaveSamples(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		work, tried time.Duration
		want        string
	}{
		{300 * time.Millisecond, time.Second, "s = 10000000."},
		{5 * time.Millisecond, time.Second, "s = 1000000."},
		{5 * time.Millisecond, 10 * time.Millisecond, "record --period 1ms"},
		{500 * time.Microsecond, time.Millisecond, "more data"},
	} {
		if got := profileAgain(c.work, c.tried, "s"); !strings.Contains(got, c.want) {
			t.Errorf("%v sampled every %v: got %q, want %q in it", c.work, c.tried, got, c.want)
		}
	}
}
