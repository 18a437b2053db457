package server

import (
	"context"
	"strconv"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// rates say what a sample stands for. Each is 0 when its profiler is off or the logs do not tell.
type rates struct {
	real, cpu   time.Duration
	probability float64
	jemalloc    int64
}

func ratesOf(q *chtrace.Query) rates {
	return rates{real: q.RealPeriod, cpu: q.CPUPeriod, probability: q.SampleProbability, jemalloc: q.JemallocInterval}
}

func (r rates) apply(q *chtrace.Query) {
	q.RealPeriod = r.real
	q.CPUPeriod = r.cpu
	q.SampleProbability = r.probability
	q.JemallocInterval = r.jemalloc
}

// hasRate reports whether rows of a type are samples, whose weight depends on a setting.
func hasRate(t chtrace.Type) bool {
	return t == chtrace.Real || t == chtrace.CPU || t == chtrace.MemorySample || t == chtrace.JemallocSample
}

// queryRates parses a query's real period, CPU period and probability, in that order.
// Each is empty if it was not changed, because query_log's Settings lists only changes.
func queryRates(settings []string) rates {
	r := rates{real: tracelog.DefaultQueryPeriod, cpu: tracelog.DefaultQueryPeriod}
	if settings[0] != "" {
		r.real = parsePeriod(settings[0])
	}
	if settings[1] != "" {
		r.cpu = parsePeriod(settings[1])
	}
	r.probability = parseProbability(settings[2])
	return r
}

// parsePeriod returns the period that a setting leads to. It returns 0 for a
// profiler that is off: any samples then came from another timer.
func parsePeriod(setting string) time.Duration {
	n, err := strconv.ParseInt(setting, 10, 64)
	if err != nil || n <= 0 {
		return 0
	}
	return max(time.Duration(n), tracelog.ShortestPeriod)
}

func parseProbability(setting string) float64 {
	p, err := strconv.ParseFloat(setting, 64)
	if err != nil || !(p > 0) {
		return 0
	}
	return min(p, 1)
}

type serverSettingRow struct {
	Node  uint64 `column:"node"`
	Name  string `column:"name"`
	Value string `column:"value"`
}

// readServerRates returns each node's rates for work outside queries. It is empty
// without the table or the grant, and a profile then says what it assumed.
func readServerRates(ctx context.Context, servers *dispatcher) (map[uint64]rates, error) {
	byNode := map[uint64]rates{}
	err := queryTraceNodes(ctx, servers, plain("server_settings"), func(row *serverSettingRow) error {
		r := byNode[row.Node]
		switch value := row.Value; row.Name {
		case "global_profiler_real_time_period_ns":
			r.real = parsePeriod(value)
		case "global_profiler_cpu_time_period_ns":
			r.cpu = parsePeriod(value)
		case "total_memory_tracker_sample_probability":
			r.probability = parseProbability(value)
		case "jemalloc_profiler_sampling_rate":
			if exponent, err := strconv.ParseUint(value, 10, 6); err == nil && exponent < 63 {
				r.jemalloc = 1 << exponent
			}
		}
		byNode[row.Node] = r
		return nil
	})
	if declined(err) {
		return nil, nil
	}
	return byNode, err
}
