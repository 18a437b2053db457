package timeline

import (
	"fmt"
	"io"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/analysis/heap"
	"github.com/chtrace/chtrace/internal/render/perfetto"
)

const executable = "clickhouse"

func (t *Timeline) writePerfetto(out io.Writer) error {
	w := &perfettoWriter{Timeline: t, out: perfetto.NewWriter(out, t.origin), siteArgs: make([]perfetto.Details, len(t.sites))}
	for i, n := range t.Notices {
		w.out.Metadata(fmt.Sprintf("chtrace-notice-%d", i+1), n.Code+": "+n.Message)
	}
	for _, p := range t.processes {
		parent := w.out.Process(p.id, p.name)
		for _, tr := range p.tracks {
			if tr.lane {
				w.track = w.out.Lane(parent, tr.name)
			} else {
				w.track = w.out.Thread(p.id, tr.id, tr.name)
			}
			tr.walk(w)
		}
		for _, c := range p.counters {
			track := w.out.Counter(parent, c.name, c.bytes)
			for _, point := range c.points {
				w.out.Value(track, point.time, point.value)
			}
		}
	}
	for _, set := range t.samples {
		profile := w.out.Samples(string(set.typ)+" samples", executable)
		stackOf := w.stacks(profile, set.typ)
		for _, s := range set.rows {
			at := set.threads[s.thread]
			profile.Sample(s.time, at.process.id, at.track.id, stackOf(s.stack))
		}
	}
	for _, h := range t.heaps {
		w.writeHeap(h)
	}
	return w.out.Flush()
}

type perfettoWriter struct {
	*Timeline
	out      *perfetto.Writer
	track    perfetto.Track
	siteArgs []perfetto.Details
	details  perfetto.Details
}

func (w *perfettoWriter) enterCall(call *calls.Call) {
	s, context := w.site(call.Site), w.forest.Contexts[call.Context]
	if w.siteArgs[call.Site] == nil {
		d := w.out.String(nil, "function", s.function)
		if s.handler != "" {
			d = w.out.String(d, "handler", s.handler)
		}
		if s.stack != nil {
			d = w.out.Strings(d, "stack", s.stack)
		}
		w.siteArgs[call.Site] = d
	}
	d := w.out.String(w.details[:0], "query_id", context.Query.ID)
	d = w.out.Int(d, "cpu_id", int64(context.CPU))
	if call.Duration >= 0 {
		d = w.out.Int(d, "duration_ns", call.Duration)
	}
	if call.Incomplete() {
		d = w.out.Bool(d, "incomplete", true)
	}
	if w.details = append(d, w.siteArgs[call.Site]...); call.Kind == calls.Instant {
		w.out.Instant(w.track, call.Start, s.name, w.details)
	} else {
		w.out.Begin(w.track, call.Start, s.name, w.details)
	}
}

func (w *perfettoWriter) leaveCall(call *calls.Call) {
	if call.Kind != calls.Instant {
		w.out.End(w.track, call.End, nil)
	}
}

func (w *perfettoWriter) enterSpan(b *bar) {
	d := w.arrowEnds(b, false)
	for _, a := range b.args() {
		switch v := a.Value.(type) {
		case int64:
			d = w.out.Int(d, a.Key, v)
		case float64:
			d = w.out.Float(d, a.Key, v)
		case bool:
			d = w.out.Bool(d, a.Key, v)
		case []string:
			d = w.out.Strings(d, a.Key, v)
		default:
			d = w.out.String(d, a.Key, fmt.Sprint(v))
		}
	}
	w.details = d
	w.out.Begin(w.track, b.start, b.label(), d)
}

func (w *perfettoWriter) leaveSpan(b *bar) { w.out.End(w.track, b.end, w.arrowEnds(b, true)) }

func (w *perfettoWriter) arrowEnds(b *bar, atEnd bool) perfetto.Details {
	d := w.details[:0]
	for _, a := range b.arrows {
		if a.atEnd == atEnd && a.head {
			d = d.ArrowTo(a.id)
		} else if a.atEnd == atEnd {
			d = d.ArrowFrom(a.id)
		}
	}
	return d
}

// stacks returns a function that interns each stack once, with a frame for each inlined function.
func (w *perfettoWriter) stacks(profile *perfetto.Profile, typ chtrace.Type) func(*chtrace.Stack) perfetto.Stack {
	known := map[*chtrace.Stack]perfetto.Stack{}
	var list []perfetto.Frame
	return func(s *chtrace.Stack) perfetto.Stack {
		if known[s] == 0 {
			list = list[:0]
			for _, location := range w.opts.View.Stack(typ, s) {
				for _, line := range location.Lines {
					list = append(list, perfetto.Frame{Function: line.Function.Name, File: line.File, Line: line.Line})
				}
			}
			known[s] = profile.Stack(list)
		}
		return known[s]
	}
}

func (w *perfettoWriter) writeHeap(h heapProfile) {
	profile := w.out.Heap(string(h.typ), executable)
	stackOf := w.stacks(profile, h.typ)
	freed := map[perfetto.Stack]int64{} // Perfetto refuses a count that falls, as rounding can make it
	for _, dump := range h.dumps {
		var order []perfetto.Stack
		sums := map[perfetto.Stack]*[2]heap.Amount{}
		for _, i := range h.order {
			if dump.Allocated[i].Bytes > 0 {
				stack := stackOf(h.stacks[i])
				if sums[stack] == nil {
					sums[stack], order = new([2]heap.Amount), append(order, stack)
				}
				sums[stack][0].Add(dump.Allocated[i])
				sums[stack][1].Add(dump.InUse[i])
			}
		}
		samples := make([]perfetto.HeapSample, len(order))
		for i, stack := range order {
			all, inUse := sums[stack][0], sums[stack][1]
			freed[stack] = max(freed[stack], all.Objects()-inUse.Objects())
			samples[i] = perfetto.HeapSample{Stack: stack, Bytes: all.Bytes, FreedBytes: all.Bytes - inUse.Bytes, Blocks: all.Objects(), FreedBlocks: freed[stack]}
		}
		profile.Dump(dump.time, h.process.id, samples)
	}
}
