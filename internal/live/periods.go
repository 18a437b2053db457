package live

import (
	"context"
	"strconv"
	"time"

	"github.com/chtrace/chtrace/internal/conn"
	"github.com/chtrace/chtrace/internal/period"
)

// queryPeriod reads a period from query_log's Settings, which lists only those that were changed.
func queryPeriod(setting string) time.Duration {
	if setting == "" {
		return period.QueryDefault
	}
	return parsePeriod(setting)
}

// parsePeriod returns 0 for a profiler that is off: any samples then came from another timer.
func parsePeriod(setting string) time.Duration {
	n, err := strconv.ParseInt(setting, 10, 64)
	if err != nil || n <= 0 {
		return 0
	}
	return max(time.Duration(n), period.Shortest)
}

type periods struct{ real, cpu time.Duration }

// globalPeriods returns each node's periods for work outside queries, as far as it tells.
func (r *reading) globalPeriods(ctx context.Context) (map[uint64]periods, error) {
	byNode := map[uint64]periods{}
	var node uint64
	var name, value string
	err := r.holders.query(ctx, conn.Render("global_periods", nil, nil), []any{&node, &name, &value}, func() error {
		p := byNode[node]
		if name == "global_profiler_cpu_time_period_ns" {
			p.cpu = parsePeriod(value)
		} else {
			p.real = parsePeriod(value)
		}
		byNode[node] = p
		return nil
	})
	// Without the table or the grant the periods stay unknown, and a profile says what it assumed.
	if conn.Refused(err) {
		return nil, nil
	}
	return byNode, err
}
