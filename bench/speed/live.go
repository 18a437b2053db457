//go:build unix

package main

import (
	"net/url"
	"path/filepath"
)

const liveRows = 2_000_000

// foldSQL groups by the joined names, as the usual recipes do.
func foldSQL(table, traceType string) string {
	return "SELECT arrayStringConcat(arrayReverse(symbols), ';') AS stack, count() FROM " + table +
		" WHERE trace_type = '" + traceType + "' GROUP BY stack FORMAT TSVRaw"
}

// repeatRows adds nine copies of the rows, under other query ids. Attaching parts takes seconds, where inserting takes minutes.
func (s server) repeatRows() error {
	statements := []string{
		"CREATE TABLE bench_copy AS system.trace_log",
		"ALTER TABLE bench_copy MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1",
		"ALTER TABLE bench_copy ATTACH PARTITION ALL FROM system.trace_log",
	}
	for range 9 {
		statements = append(statements,
			"ALTER TABLE bench_copy UPDATE query_id = concat('c', query_id) WHERE 1 SETTINGS mutations_sync = 1",
			"ALTER TABLE system.trace_log ATTACH PARTITION ALL FROM bench_copy")
	}
	return s.exec(nil, statements...)
}

func (b *bench) live() error {
	theirs, ours := filepath.Join(b.scratch, "live.tsv"), filepath.Join(b.scratch, "live.pb.gz")
	return b.withServer(liveRows, func(s server) error {
		all := s.chtrace("chtrace pprof", ours, "pprof", "--since", "24h", "--names", "full", "--raw-frames")
		if *tenfold {
			return b.liveTenfold(s, all, ours)
		}
		c, err := medians("2 million live rows", s.sql(theirs, foldSQL("system.trace_log", "CPU"), url.Values{}), all)
		if err != nil {
			return err
		}
		b.atLeast("live, times faster", c[0].wall/c[1].wall, 5)
		b.atLeast("live, times less server CPU", c[0].serverCPU/c[1].serverCPU, 8)
		b.atMost("live, client MiB", c[1].peak, 300)
		return equal("stacks", foldedStacks(theirs), pprofStacks(ours))
	})
}

func (b *bench) liveTenfold(s server, all job, out string) error {
	small, err := medians("2 million live rows", all)
	if err != nil {
		return err
	}
	if err := s.repeatRows(); err != nil {
		return err
	}
	large, err := medians("20 million live rows", all, s.chtrace("chtrace pprof, one query id", out+".one", "pprof", "q50"))
	if err != nil {
		return err
	}
	b.atMost("live tenfold, times the wall time", large[0].wall/small[0].wall, 10)
	b.atMost("live tenfold, client MiB", large[0].peak, 300)
	b.atMost("one query id, per cent of rows in one statement", 100*large[1].serverRows/(10*liveRows), 5)
	return total(pprofStacks(out), 10*liveRows)
}
