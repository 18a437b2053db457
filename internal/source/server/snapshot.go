package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/plan"
)

// A snapshot is a view of the replicas in which all reads agree with each other.
// It is safe for concurrent use.
type snapshot struct {
	client *Client

	// lock guards the fields below. A read that is to set one holds the lock
	// until it has counted its rows, so that other reads wait for the value.
	lock lock
	// flushes holds the one flush of each log, by the log's name.
	flushes map[string]flushResult
	// presents holds what "now" meant to the first read of each selection that has no Until.
	presents map[openSelection]*present
	// lastQueries holds the id that each search for the last query found.
	lastQueries map[querySearch]string
}

// An openSelection is a comparable form of a selection without an Until, apart from its types and detail.
// All selections that use the default window share the zero value, so "the last 15 minutes" has one meaning.
type openSelection string

func openSelectionOf(sel chtrace.Selection) openSelection {
	if usesDefaultWindow(sel) {
		return ""
	}
	return openSelection(fmt.Sprintf("%v %q %q %v %v",
		searchOf(sel), serverPattern(sel.IDMatch), sel.Replicas, sel.Threads, sel.Children))
}

// A present says what "now" means to the reads of one selection. Both times are by the servers' clocks.
type present struct {
	// now is the time that the default window is measured back from.
	now time.Time
	// lastRow is the time of the last row that an open-ended window includes. It is later than
	// now if the first read counted a later row, as it may where a replica's clock is ahead.
	lastRow time.Time
	// unflushed is the notice that the flush gave the first read, if any.
	unflushed *chtrace.Notice
}

// snapshotState is what a snapshot passes to one read.
type snapshotState struct {
	// unflushed is set if the newest rows may not be in the tables yet.
	unflushed *chtrace.Notice
	// present is nil unless an earlier read has set it.
	present *present
	// lastQuery is the id of the last query, if an earlier read has found it.
	lastQuery string
}

// Snapshot implements [plan.Source]. It sends no statement: the first read decides what the snapshot shows.
//
// Each log is flushed by the first read that needs it, and never again. Later reads with no
// Until of their own keep the first one's default window, and a selection that is read
// again gets no newer rows, even of a query that still runs. A selection's last query stays the one that was first found.
func (c *Client) Snapshot() plan.Source {
	return &snapshot{
		client:      c,
		lock:        newLock(),
		flushes:     map[string]flushResult{},
		presents:    map[openSelection]*present{},
		lastQueries: map[querySearch]string{},
	}
}

func (s *snapshot) Traits() plan.Traits   { return s.client.Traits() }
func (s *snapshot) Snapshot() plan.Source { return s }

func (s *snapshot) Run(ctx context.Context, p plan.Plan, sink plan.Sink) (*chtrace.Trace, error) {
	r, err := s.selectRows(ctx, p)
	if err != nil {
		return nil, err
	}
	trace, err := r.fetch(ctx, sink.Event)
	if err != nil {
		return nil, err
	}
	s.client.nodeOf.add(r.counts.nodeOf)
	return trace, nil
}

// selectRows takes a read as far as [reading.selectRows], and keeps what later reads must agree on.
func (s *snapshot) selectRows(ctx context.Context, p plan.Plan) (*reading, error) {
	unlock, err := s.lock.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	unflushed, err := s.flush(ctx, p)
	if err != nil {
		return nil, err
	}
	search := searchOf(p.Selection)
	state := snapshotState{unflushed: unflushed, present: s.presentOf(p), lastQuery: s.lastQueries[search]}
	setsPresent := p.Until.IsZero() && state.present == nil
	setsLastQuery := p.Last && state.lastQuery == ""
	if !setsPresent && !setsLastQuery {
		unlock()
	}

	var r *reading
	err = s.client.withLogs(ctx, func(servers *dispatcher, logs logSchemas) error {
		r = newReading(servers, logs, p, state)
		return r.selectRows(ctx)
	})
	if err != nil {
		return nil, err
	}
	if setsPresent {
		s.presents[openSelectionOf(p.Selection)] = &present{
			now:       r.now,
			lastRow:   later(r.now, r.counts.lastRowTime()),
			unflushed: unflushed,
		}
	}
	if setsLastQuery {
		s.lastQueries[search] = r.sel.lastQuery
	}
	return r, nil
}

// flush flushes the logs that a read needs and that no earlier read has flushed.
// It returns a notice if the read may still lack the newest rows.
func (s *snapshot) flush(ctx context.Context, p plan.Plan) (*chtrace.Notice, error) {
	top, err := s.client.currentTopology(ctx)
	if err != nil {
		return nil, err
	}
	endedLongAgo := !p.Until.IsZero() && top.isWritten(p.Until)
	if p.NoFlush || endedLongAgo {
		return nil, nil
	}
	logs := logsFor(p.Detail)
	if pending := slices.DeleteFunc(slices.Clone(logs), s.wasFlushed); len(pending) > 0 {
		result, err := top.flush(ctx, pending)
		if err != nil {
			return nil, err
		}
		for _, log := range result.logs {
			if !s.wasFlushed(log) {
				s.flushes[log] = result
			}
		}
	}

	flushedLongAgo := false
	for _, log := range logs {
		result := s.flushes[log]
		if result.failure != nil {
			return result.failure, nil
		}
		flushedLongAgo = flushedLongAgo || time.Since(result.at) > writtenAfter
	}
	// A read that ends at the snapshot's present needs nothing newer than the flush.
	// A read that ends where an earlier one did lacks no more than that one.
	if earlier := s.presentOf(p); earlier != nil {
		return earlier.unflushed, nil
	}
	if flushedLongAgo {
		return notFlushed("The logs were last flushed over a minute ago."), nil
	}
	return nil, nil
}

// presentOf returns where an earlier read has ended a plan's selection, or nil.
func (s *snapshot) presentOf(p plan.Plan) *present {
	if !p.Until.IsZero() {
		return nil
	}
	return s.presents[openSelectionOf(p.Selection)]
}

func (s *snapshot) wasFlushed(log string) bool {
	_, found := s.flushes[log]
	return found
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
