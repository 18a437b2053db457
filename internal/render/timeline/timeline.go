// Package timeline lays a selection's spans, XRay calls, samples and counters
// out on processes and tracks, and writes them for trace viewers.
package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A Format is a kind of trace file.
type Format uint8

// The formats.
const (
	Chrome Format = iota
	Perfetto
)

// stackTypes are the types that only Perfetto's own format can show.
var stackTypes = []chtrace.Type{chtrace.CPU, chtrace.Real, chtrace.MemorySample, chtrace.JemallocSample}

// Types lists the trace types that the format can show.
func (f Format) Types() []chtrace.Type {
	types := []chtrace.Type{chtrace.Instrumentation, chtrace.MemoryPeak, chtrace.ProfileEvent}
	if f == Perfetto {
		return slices.Concat(stackTypes, types)
	}
	return types
}

// Options say what a timeline shows, and how.
type Options struct {
	Format Format
	// Types narrows the format's own. Spans are shown whatever it says.
	Types []chtrace.Type
	// SampleProbability overrides the share of allocations that were sampled.
	SampleProbability float64
	View              *frames.View // nil is the zero View
	NoStacks          bool         // leave out each call's stack
}

// A Timeline is one selection, ready to be written.
type Timeline struct {
	Trace *chtrace.Trace
	// Notices holds the trace's notices, then the timeline's own.
	Notices []chtrace.Notice
	// Calls counts the slices of XRay calls, and Instants the log and sleep rows.
	Calls, Instants int

	opts      Options
	narrowed  bool // whether the types were chosen
	forest    *calls.Forest
	sites     []site // as forest.Sites
	processes []*process
	samples   []sampleSet
	heaps     []heapProfile

	spans, arrows, points int
	// origin and end bound all times, in nanoseconds.
	origin, end int64
}

// Read builds the timeline of a selection, whose Types and Detail it overrides.
// Having nothing to show is not an error: see [Timeline.WhyEmpty].
func Read(ctx context.Context, src request.Source, sel chtrace.Selection, opts Options) (*Timeline, error) {
	t := &Timeline{opts: opts, narrowed: len(opts.Types) > 0}
	t.opts.View = cmp.Or(opts.View, &frames.View{})
	t.opts.Types = slices.DeleteFunc(opts.Format.Types(), func(typ chtrace.Type) bool { return t.narrowed && !slices.Contains(opts.Types, typ) })
	if len(t.opts.Types) == 0 {
		return nil, fmt.Errorf("a timeline in this format cannot show %s rows", opts.Types[0])
	}
	sel.Types, sel.Detail = t.opts.Types, chtrace.EachRow|chtrace.ByQuery|chtrace.ByThread
	if t.shows(chtrace.MemoryPeak) || t.shows(chtrace.ProfileEvent) {
		sel.Detail |= chtrace.QueryMetrics
	}

	var (
		collector calls.Collector
		samples   = sampleRows{}
		counters  = counterRows{}
		heaps     = heapRows{probability: opts.SampleProbability}
		kept      []*request.Request
		timeless  int64
		synthetic int
	)
	defer heaps.close()
	onEvent := func(e *chtrace.Event) error {
		switch {
		case !t.shows(e.Type):
		case e.Type == chtrace.Instrumentation:
			collector.Add(e)
		case e.Time <= 0:
			timeless++
		case e.Type == chtrace.CPU || e.Type == chtrace.Real:
			samples.add(e)
		case e.Type == chtrace.MemoryPeak || e.Type == chtrace.ProfileEvent:
			counters.add(e)
		default:
			return heaps.add(e)
		}
		return nil
	}
	var err error
	t.Trace, err = src.Read(ctx, sel, request.Options{OnEvent: onEvent}, func(r *request.Request) error {
		// Without query_log, a query's span would only repeat the extent of its rows.
		if madeUp := countSynthetic(r); madeUp < r.Size() {
			kept, synthetic = append(kept, r), synthetic+madeUp
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.forest = collector.Finish()
	t.sites = make([]site, len(t.forest.Sites))
	t.Notices = slices.Concat(t.Trace.Notices, t.forest.Notices)
	if synthetic == 0 {
		t.Notices = slices.DeleteFunc(t.Notices, func(n chtrace.Notice) bool { return notice.Is(n, notice.TimesFromRows) })
	}
	if timeless > 0 {
		t.say(notice.New(notice.RowsWithoutTime, "The timeline leaves out %s without a time. Export timestamp_ns too.", human.Count(timeless, "row")))
	}

	l := &layout{Timeline: t, byName: map[string]*process{}}
	l.placeCalls()
	l.placeSamples(samples)
	l.placeCounters(counters)
	if err := cmp.Or(l.placeHeaps(ctx, &heaps), ctx.Err()); err != nil {
		return nil, err
	}
	l.placeSpans(kept)
	l.finish()
	t.review()
	return t, nil
}

func (t *Timeline) shows(typ chtrace.Type) bool { return slices.Contains(t.opts.Types, typ) }

func (t *Timeline) say(n chtrace.Notice) { t.Notices = append(t.Notices, n) }

// Write writes the timeline in the format that it was read for.
// The same input gives the same bytes, in whatever order its rows came.
func (t *Timeline) Write(w io.Writer) error {
	if t.opts.Format == Perfetto {
		return t.writePerfetto(w)
	}
	return t.writeChrome(w)
}

// WhyEmpty returns nil if the timeline is worth writing, and otherwise says what to try.
func (t *Timeline) WhyEmpty() error {
	drawn := t.spans + t.Calls + t.Instants
	if left := t.leftOut(); drawn == 0 && left != "" {
		return errors.New("the selection has no spans or XRay calls, and Chrome JSON cannot hold its " + left +
			". Write a .pftrace file, as with " + option.OutputShort + " trace.pftrace, or use the flamegraph command")
	}
	if drawn+t.points+len(t.samples)+len(t.heaps) > 0 {
		return nil
	}
	if !t.narrowed {
		return &notice.EmptyError{Type: chtrace.Instrumentation, Trace: t.Trace}
	}
	return &notice.EmptyError{Type: t.opts.Types[0], Trace: t.Trace}
}

// Summary says in one line what the timeline holds.
func (t *Timeline) Summary() string {
	var parts []string
	add := func(n int, noun string) {
		if n > 0 {
			parts = append(parts, human.Count(n, noun))
		}
	}
	add(t.spans, "span")
	add(t.Calls, "call")
	add(t.Instants, "instant")
	for _, set := range t.samples {
		add(len(set.rows), string(set.typ)+" sample")
	}
	add(len(t.heaps), "heap profile")
	counters := 0
	for _, p := range t.processes {
		counters += len(p.counters)
	}
	add(counters, "counter")
	return strings.Join(parts, ", ")
}
