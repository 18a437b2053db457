// Package timeline lays a selection's XRay calls out on processes and threads,
// and writes them for trace viewers.
package timeline

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/calls"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/notice"
)

const (
	// maxDepth is how many levels of slices Perfetto keeps. It breaks deeper ones silently.
	maxDepth = 512
	// maxExactSpan is how long microseconds in a double still tell nanoseconds apart.
	maxExactSpan = 25 * 24 * time.Hour
)

// Options says how calls are shown.
type Options struct {
	View     *frames.View // nil is the zero View
	NoStacks bool         // leave out each call's stack
}

// A Timeline is the calls of one selection, ready to be written.
type Timeline struct {
	Trace *chtrace.Trace
	// Notices holds the trace's notices, then the timeline's own.
	Notices []chtrace.Notice
	// Calls counts the slices, and Instants the log and sleep rows.
	Calls, Instants int

	opts      Options
	forest    *calls.Forest
	processes []process
	origin    int64 // the earliest start, in nanoseconds since the epoch
}

// A process shows a replica.
type process struct {
	id     int
	name   string
	tracks []track
}

// A track shows a thread.
type track struct {
	id    uint64 // nonzero, within 32 bits, and unique in its process
	name  string
	calls []calls.Call
}

// Read builds the timeline of a selection, whose Types and Detail it overrides.
// A selection without calls is not an error: see [Timeline.Empty].
func Read(ctx context.Context, src chtrace.Source, sel chtrace.Selection, opts Options) (*Timeline, error) {
	sel.Types = []chtrace.Type{chtrace.Instrumentation}
	sel.Detail = chtrace.EachRow | chtrace.ByQuery | chtrace.ByThread
	var collector calls.Collector
	trace, err := src.Read(ctx, sel, func(e *chtrace.Event) error {
		collector.Add(e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if opts.View == nil {
		opts.View = &frames.View{}
	}
	t := &Timeline{Trace: trace, opts: opts, forest: collector.Finish()}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t.Notices = slices.Concat(trace.Notices, t.forest.Notices)
	t.layOut()
	t.measure()
	return t, nil
}

// Empty reports whether there is nothing to show.
func (t *Timeline) Empty() bool { return t.Calls+t.Instants == 0 }

func (t *Timeline) layOut() {
	for _, thread := range t.forest.Threads {
		if n := len(t.processes); n == 0 || t.processes[n-1].name != processName(thread.Replica) {
			t.processes = append(t.processes, process{id: n + 1, name: processName(thread.Replica)})
		}
		name := thread.Name
		if name == "" {
			name = fmt.Sprintf("thread %d", thread.ID)
		}
		p := &t.processes[len(t.processes)-1]
		p.tracks = append(p.tracks, track{thread.ID, name, thread.Calls})
	}
	for _, p := range t.processes {
		renumber(p.tracks)
	}
}

func processName(r *chtrace.Replica) string {
	if r.Name == "" {
		return "clickhouse" // Perfetto counts an empty name as an error
	}
	return r.Name
}

// renumber replaces the thread ids that Perfetto would merge with others.
func renumber(tracks []track) {
	owner := map[uint64]int{}
	for i, tr := range slices.Backward(tracks) {
		owner[tr.id] = i
	}
	spare := uint64(math.MaxInt32)
	for i := range tracks {
		if id := tracks[i].id; id != 0 && id <= math.MaxInt32 && owner[id] == i {
			continue
		}
		for _, taken := owner[spare]; taken; _, taken = owner[spare] {
			spare--
		}
		tracks[i].id, owner[spare] = spare, i
	}
}

// measure counts what will be shown and finds the origin.
func (t *Timeline) measure() {
	var total int
	var end int64
	for i, thread := range t.forest.Threads {
		total += len(thread.Calls)
		if start := thread.Calls[0].Start; i == 0 || start < t.origin {
			t.origin = start
		}
		walk(thread.Calls, func(c *calls.Call) {
			if c.Kind == calls.Instant {
				t.Instants++
			} else {
				t.Calls++
			}
		}, func(c *calls.Call) { end = max(end, c.End) })
	}
	if hidden := total - t.Calls - t.Instants; hidden > 0 {
		t.Notices = append(t.Notices, notice.Missing("calls-too-deep",
			"The timeline leaves out %s nested deeper than the %d levels that Perfetto shows. Their time stays in their callers.", notice.Count(hidden, "call"), maxDepth))
	}
	if span := time.Duration(end - t.origin); span > maxExactSpan {
		t.Notices = append(t.Notices, notice.Assumed("timeline-too-long",
			"The timeline spans %d days, so viewers round its times and may misplace the shortest calls. Narrow it with --since and --until.", span/(24*time.Hour)))
	}
}

// walk enters and leaves, in order of time, the calls that are shallow enough to show.
func walk(list []calls.Call, enter, leave func(*calls.Call)) {
	var open []int32
	closeTo := func(parent int32) {
		for len(open) > 0 && open[len(open)-1] > parent {
			leave(&list[open[len(open)-1]])
			open = open[:len(open)-1]
		}
	}
	for i := range list {
		closeTo(list[i].Parent)
		if len(open) < maxDepth {
			open = append(open, int32(i))
			enter(&list[i])
		}
	}
	closeTo(-1)
}
