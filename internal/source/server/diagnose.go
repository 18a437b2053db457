package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// enablers say how to get rows of the types that a stock server does not write.
var enablers = map[chtrace.Type]string{
	chtrace.MemorySample:    "Allocations are sampled only with SETTINGS memory_profiler_sample_probability = 0.01, max_untracked_memory = 0.",
	chtrace.JemallocSample:  "They are written only with SETTINGS jemalloc_enable_profiler = 1, jemalloc_collect_profile_samples_in_trace_log = 1.",
	chtrace.ProfileEvent:    "They are written only with SETTINGS trace_profile_events = 1.",
	chtrace.Instrumentation: "Calls are recorded only after SYSTEM INSTRUMENT ADD 'function' PROFILE.",
}

const (
	defaultMemoryStep = 4 << 20
)

// whyEmpty gives the likeliest cause of a selection without rows, and its remedy.
func (r *reading) whyEmpty(ctx context.Context) (string, error) {
	switch {
	case r.wantsRequests() && len(r.requested) == 0 && len(r.tallies) == 0 && len(r.log.tables) > 0:
		return "query_log has no query that fits the selection. Check the time range and the other filters, and that log_queries = 1.", nil
	case r.withoutRows():
		return "", nil
	}
	typ := chtrace.Real
	if len(r.sel.Types) > 0 {
		typ = r.sel.Types[0]
	}
	if len(r.elsewhere) > 0 {
		slices.Sort(r.elsewhere)
		return fmt.Sprintf("The rows are on another replica: %s. Change "+option.Replica+".", human.List(slices.Compact(r.elsewhere))), nil
	}
	accounts := r.selectedAccounts()
	if r.chosen == nil {
		accounts = nil
	}
	if why := cmp.Or(enablers[typ], whyUnsampled(typ, accounts)); why != "" {
		return why, nil
	}
	if r.unflushed != nil && (r.chosen != nil || !r.settled(r.sel.Since)) {
		return "The rows may not be flushed yet. Try again in 10 seconds.", nil
	}
	if len(r.otherClusters) > 0 && r.chosen != nil {
		return fmt.Sprintf("The work may have run on another replica. Pass "+option.Cluster+" with one of: %s.", human.List(r.otherClusters)), nil
	}

	var count, rows uint64
	var at, oldest int64
	err := r.holders.query(ctx, r.statement("oldest_row", nil), []any{&count, &at}, func() error {
		if count > 0 && (rows == 0 || at < oldest) {
			oldest = at
		}
		rows += count
		return nil
	})
	switch {
	case err != nil:
		return "", err
	case rows == 0:
		return "trace_log is empty, so the profiler is off on this server, or cannot run, as on macOS, FreeBSD and sanitizer builds. See chtrace doctor.", nil
	case len(accounts) > 0 && accounts[len(accounts)-1].last < oldest:
		return fmt.Sprintf("The query is older than trace_log's first row, of %s, so its rows have expired.", time.Unix(oldest, 0).Local().Format(time.DateTime)), nil
	case r.chosen == nil:
		return "Check the time range and the other filters; chtrace queries lists what has rows.", nil
	}
	return "The query's settings should have given rows. Check the other filters, and see chtrace doctor.", nil
}

// whyUnsampled looks for the cause in the settings and the size of the selected queries.
func whyUnsampled(typ chtrace.Type, accounts []*loggedQuery) string {
	if len(accounts) == 0 || slices.ContainsFunc(accounts, func(q *loggedQuery) bool { return q.log.Running || !q.ratesKnown }) {
		return ""
	}
	var every, elapsed, cpuTime time.Duration
	var memory int64
	setting := "query_profiler_real_time_period_ns"
	for _, q := range accounts {
		d := q.real
		if typ == chtrace.CPU {
			d, setting = q.cpu, "query_profiler_cpu_time_period_ns"
		}
		if every == 0 || d != 0 && d < every {
			every = d
		}
		elapsed, cpuTime, memory = max(elapsed, q.log.End.Sub(q.log.Start)), max(cpuTime, q.cpuTime), max(memory, q.log.Memory)
	}
	show := func(d time.Duration) string { return human.Quantity(int64(d), human.UnitNanoseconds) }
	switch {
	case typ == chtrace.Memory || typ == chtrace.MemoryPeak:
		if memory < defaultMemoryStep {
			return fmt.Sprintf("The query's peak of %s is below the default memory_profiler_step of 4 MiB. Run it again with "+
				"SETTINGS memory_profiler_step = 65536, max_untracked_memory = 0.", human.Quantity(memory, human.UnitBytes))
		}
	case typ != chtrace.Real && typ != chtrace.CPU:
	case every == 0:
		return fmt.Sprintf("The profiler was off for the query (%s = 0). %s", setting, profileAgain(elapsed, 0, setting))
	case elapsed < every:
		return fmt.Sprintf("The query took %s, which is shorter than the profiler's period of %s. %s", show(elapsed), show(every), profileAgain(elapsed, every, setting))
	case typ == chtrace.CPU && cpuTime < every:
		return fmt.Sprintf("The query used %s of CPU, which is shorter than the profiler's period of %s. Try "+option.Type+" real. %s", show(cpuTime), show(every), profileAgain(cpuTime, every, setting))
	}
	return ""
}

// profileAgain advises a period at which work of this length would leave samples.
func profileAgain(work, tried time.Duration, setting string) string {
	const usual = 10 * time.Millisecond
	switch {
	case work >= 10*usual:
		return fmt.Sprintf("Run it again with chtrace record, or with SETTINGS %s = %d.", setting, usual)
	case tried == 0 || tried > tracelog.ShortestPeriod:
		return fmt.Sprintf("Run it again with chtrace record "+option.Period+" %s, or with SETTINGS %s = %d.", tracelog.ShortestPeriod, setting, tracelog.ShortestPeriod)
	}
	return "Give it more data, or run it many times and select the runs with " + option.Match + "."
}

// whyUnknown gives the likeliest cause of an id that neither log has.
func (r *reading) whyUnknown() string {
	why := "Check the id"
	if !r.sel.Since.IsZero() || !r.sel.Until.IsZero() {
		why += " and the time range"
	}
	if r.unflushed != nil {
		why += ". A query of the last few seconds may not be flushed yet"
	}
	if len(r.otherClusters) > 0 {
		why += ". It may have run on another replica: pass " + option.Cluster + " with one of: " + human.List(r.otherClusters)
	} else if r.replicas.cluster == "" {
		why += ". If it ran on another replica, connect to that one"
	}
	return why
}
