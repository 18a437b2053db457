//go:build unix

package main

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
)

const timelineRows = 1_000_000

// callsSQL has 8 threads call 200 functions, four deep, a row each 10 µs. The 2,000 stacks are cut to
// four frames, at which the baseline already needs several GiB.
const callsSQL = `
	INSERT INTO system.trace_log
		(hostname, event_date, event_time, event_time_microseconds, timestamp_ns, trace_type, thread_id, query_id, trace, symbols, lines,
		function_id, function_name, handler, entry_type, duration_nanoseconds)
	WITH toUInt64(now() - 60) * 1000000000 + step * 10000 AS ns, fromUnixTimestamp64Nano(toInt64(ns)) AS at
	SELECT hostName(), at, at, at, ns, 'Instrumentation', 1000 + thread, {query_id:String}, trace, symbols, lines,
		k % 200, concat('DB::function', toString(k % 200)), 'profile', if(leaving, 'Exit', 'Entry'), if(leaving, (7 - 2 * depth) * 10000, NULL)
	FROM (
		SELECT number % 8 AS thread, intDiv(number, 8) AS step, step % 8 > 3 AS leaving, toUInt8(if(leaving, 7 - step % 8, step % 8)) AS depth,
			toUInt64(cityHash64(thread, intDiv(step, 8)) % 500 * 4 + depth) AS k
		FROM numbers({rows:UInt64})
	) AS calls
	JOIN (
		SELECT k, arraySlice(trace, 1, 4) AS trace, arraySlice(symbols, 1, 4) AS symbols, arraySlice(lines, 1, 4) AS lines
		FROM bench_distinct WHERE k < 2000
	) AS stacks USING k
	SETTINGS max_block_size = 8192, min_insert_block_size_rows = 100000, query_plan_join_swap_table = 0`

func (b *bench) timeline() error {
	baseline, err := os.ReadFile(filepath.Join(b.data, "tools", "timeline-baseline.sql"))
	if err != nil {
		return err
	}
	theirs, ours := filepath.Join(b.scratch, "baseline.json"), filepath.Join(b.scratch, "timeline.json")
	return b.withServer(1, func(s server) error {
		fill := func(rows int) error {
			return s.exec(url.Values{"param_query_id": {"calls"}, "param_rows": {strconv.Itoa(rows)}}, "TRUNCATE TABLE system.trace_log", callsSQL)
		}
		if err := fill(timelineRows); err != nil {
			return err
		}
		write := s.chtrace("chtrace timeline", ours, "timeline", "calls", "--format", "json")
		if *tenfold {
			small, err := medians("1 million Instrumentation rows", write)
			if err != nil {
				return err
			}
			if err := fill(10 * timelineRows); err != nil {
				return err
			}
			large, err := medians("10 million Instrumentation rows", write)
			if err != nil {
				return err
			}
			b.atMost("timeline tenfold, times the wall time", large[0].wall/small[0].wall, 10)
			b.atMost("timeline tenfold, bytes for each further row", (large[0].peak-small[0].peak)*(1<<20)/(9*timelineRows), 64)
			return nil
		}
		c, err := medians("1 million Instrumentation rows", s.sql(theirs, string(baseline), url.Values{"param_query_id": {"calls"}}), write)
		if err != nil {
			return err
		}
		b.atLeast("timeline, times faster", c[0].wall/c[1].wall, 3)
		b.atMost("timeline, client MiB", c[1].peak, 200)
		b.atMost("timeline, server MiB", c[1].serverPeak, 500)
		return equal("begins and ends", baselineEvents(theirs), chromeEvents(ours))
	})
}
