package record

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/source/server"
)

// Options say what the server collects.
type Options struct {
	Period time.Duration
	// MemoryProbability is the share of allocations that are sampled.
	MemoryProbability float64
	// AllEvents traces every profile event, and Events the named ones.
	AllEvents bool
	Events    []string
	// Processors adds a span for each step of each processor, to a query that is part of a trace.
	Processors bool
}

func (o Options) settings() conn.Settings {
	s := server.LogEverything()
	s["query_profiler_real_time_period_ns"] = o.Period.Nanoseconds()
	s["query_profiler_cpu_time_period_ns"] = o.Period.Nanoseconds()
	if o.MemoryProbability > 0 {
		s["memory_profiler_sample_probability"] = o.MemoryProbability
		// Allocations that a thread has not yet reported are never sampled.
		s["max_untracked_memory"] = 0
	}
	if o.AllEvents || len(o.Events) > 0 {
		s["trace_profile_events"] = 1
	}
	if len(o.Events) > 0 {
		s["trace_profile_events_list"] = strings.Join(o.Events, ",")
	}
	if o.Processors {
		s["opentelemetry_trace_processors"] = 1
	}
	return s
}

// check tries the settings on a trivial query.
func (o Options) check(ctx context.Context, c *conn.Pinned) ([]chtrace.Notice, error) {
	s := conn.Render("record_settings", nil, conn.Params{"period": o.Period.Nanoseconds()})
	s.Settings = o.settings()
	switch err := c.Exec(ctx, s); {
	case conn.HasCode(err, conn.ThrownByQuery):
		return []chtrace.Notice{notice.New(notice.SettingsDropped, "The profiler's settings do not reach the server, "+
			"so a proxy must drop them. "+
			"Put them in the query's own SETTINGS clause, or connect directly.")}, nil
	case conn.HasCode(err, conn.ReadOnly, conn.SettingConstrained):
		return nil, fmt.Errorf("this user may not change the profiler's settings (%s), so the query was not run. "+
			"Use one with readonly = 0 or 2, "+
			"or run the query yourself and read what the default period gives with: "+
			"chtrace flamegraph --last", conn.Reason(err))
	case err != nil:
		return nil, fmt.Errorf("trying the profiler's settings: %w", err)
	}
	return nil, nil
}
