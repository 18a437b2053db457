package timeline

import (
	"fmt"
	"io"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/analysis/heap"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/render/perfetto"
)

// executable is the file that all frames are said to be in.
const executable = "clickhouse"

func (t *Timeline) writePerfetto(out io.Writer) error {
	w := &perfettoWriter{
		Timeline: t,
		out:      perfetto.NewWriter(out, t.start),
		sites:    make([]perfetto.Details, len(t.callSites)),
	}
	for i, n := range t.Notices {
		w.out.Metadata(fmt.Sprintf("chtrace-notice-%d", i+1), n.Code+": "+n.Message)
	}
	for _, p := range t.processes {
		w.writeProcess(p)
	}
	for _, set := range t.samples {
		w.writeSamples(set)
	}
	for _, h := range t.heaps {
		w.writeHeap(h)
	}
	return w.out.Flush()
}

type perfettoWriter struct {
	*Timeline
	out *perfetto.Writer

	sites   []perfetto.Details // caches the args that all calls of a site share
	track   perfetto.Track     // the one that is being walked
	details perfetto.Details   // the buffer for the current event
}

func (w *perfettoWriter) writeProcess(p *process) {
	parent := w.out.Process(p.id, p.name)
	for _, tr := range p.tracks {
		if tr.isLane {
			w.track = w.out.Lane(parent, tr.name)
		} else {
			w.track = w.out.Thread(p.id, tr.id, tr.name)
		}
		tr.walk(w)
	}
	for _, c := range p.counters {
		track := w.out.Counter(parent, c.name, c.isBytes)
		for _, point := range c.points {
			w.out.Value(track, point.time, point.value)
		}
	}
}

func (w *perfettoWriter) enterCall(call *calls.Call) {
	siteArgs := w.siteArgs(call.Site)
	context := w.forest.Contexts[call.Context]
	d := w.out.String(w.details[:0], "query_id", context.Query.ID)
	d = w.out.Int(d, "cpu_id", int64(context.CPU))
	if call.Duration >= 0 {
		d = w.out.Int(d, "duration_ns", call.Duration)
	}
	if call.Incomplete() {
		d = w.out.Bool(d, "incomplete", true)
	}
	w.details = append(d, siteArgs...)

	name := w.callSite(call.Site).name
	if call.Kind == calls.Instant {
		w.out.Instant(w.track, call.Start, name, w.details)
	} else {
		w.out.Begin(w.track, call.Start, name, w.details)
	}
}

// siteArgs returns the args of the call site with an index in the forest.
func (w *perfettoWriter) siteArgs(index uint32) perfetto.Details {
	if d := w.sites[index]; d != nil {
		return d
	}
	site := w.callSite(index)
	d := w.out.String(nil, "function", site.function)
	if site.handler != "" {
		d = w.out.String(d, "handler", site.handler)
	}
	if len(site.stack) > 0 {
		d = w.out.Strings(d, "stack", site.stack)
	}
	w.sites[index] = d
	return d
}

func (w *perfettoWriter) leaveCall(call *calls.Call) {
	if call.Kind != calls.Instant {
		w.out.End(w.track, call.End, nil)
	}
}

func (w *perfettoWriter) enterSpan(s *spanSlice) {
	d := w.flowEnds(s, atStart)
	for _, arg := range s.args() {
		switch v := arg.Value.(type) {
		case int64:
			d = w.out.Int(d, arg.Key, v)
		case float64:
			d = w.out.Float(d, arg.Key, v)
		case bool:
			d = w.out.Bool(d, arg.Key, v)
		case []string:
			d = w.out.Strings(d, arg.Key, v)
		default:
			d = w.out.String(d, arg.Key, fmt.Sprint(v))
		}
	}
	w.details = d
	w.out.Begin(w.track, s.start, s.label(), d)
}

func (w *perfettoWriter) leaveSpan(s *spanSlice) { w.out.End(w.track, s.end, w.flowEnds(s, atEnd)) }

// flowEnds returns the flows at one edge of a slice, in the writer's buffer.
func (w *perfettoWriter) flowEnds(s *spanSlice, edge sliceEdge) perfetto.Details {
	d := w.details[:0]
	for _, flow := range s.flows {
		if flow.edge != edge {
			continue
		}
		if flow.isHead {
			d = d.EndFlow(flow.id)
		} else {
			d = d.StartFlow(flow.id)
		}
	}
	return d
}

func (w *perfettoWriter) writeSamples(set *sampleSet) {
	profile := w.out.Samples(string(set.typ)+" samples", executable)
	stacks := newStackTable(profile, w.options.View, set.typ)
	for _, s := range set.samples {
		thread := set.threads[s.thread]
		profile.Sample(s.time, thread.process.id, thread.track.id, stacks.id(s.stack))
	}
}

func (w *perfettoWriter) writeHeap(h heapProfile) {
	profile := w.out.Heap(string(h.typ), executable)
	stacks := newStackTable(profile, w.options.View, h.typ)
	freedBlocks := map[perfetto.Stack]int64{}
	for _, dump := range h.dumps {
		var samples []perfetto.HeapSample
		for _, sum := range sumByStack(dump, h.groups, stacks) {
			// Rounding can make this count fall between two dumps, which Perfetto refuses.
			freed := max(freedBlocks[sum.stack], sum.allocated.Objects()-sum.inUse.Objects())
			freedBlocks[sum.stack] = freed
			samples = append(samples, perfetto.HeapSample{
				Stack:       sum.stack,
				Bytes:       sum.allocated.Bytes,
				FreedBytes:  sum.allocated.Bytes - sum.inUse.Bytes,
				Blocks:      sum.allocated.Objects(),
				FreedBlocks: freed,
			})
		}
		profile.Dump(dump.time, h.process.id, samples)
	}
}

// A stackSum is what one stack has allocated, and how much of that is in use.
type stackSum struct {
	stack            perfetto.Stack
	allocated, inUse heap.Amount
}

// sumByStack adds up the groups whose stacks look the same. It leaves out those that have allocated nothing.
func sumByStack(dump heapDump, groups []heapGroup, stacks *stackTable) []*stackSum {
	var sums []*stackSum
	sumOf := map[perfetto.Stack]*stackSum{}
	for _, g := range groups {
		if dump.Allocated[g.index].Bytes <= 0 {
			continue
		}
		stack := stacks.id(g.stack)
		sum := sumOf[stack]
		if sum == nil {
			sum = &stackSum{stack: stack}
			sumOf[stack] = sum
			sums = append(sums, sum)
		}
		sum.allocated.Add(dump.Allocated[g.index])
		sum.inUse.Add(dump.InUse[g.index])
	}
	return sums
}

// A stackTable adds the stacks of one trace type to a profile, each once.
type stackTable struct {
	profile *perfetto.Profile
	view    *frames.View
	typ     chtrace.Type
	ids     map[*chtrace.Stack]perfetto.Stack
	buffer  []perfetto.Frame
}

func newStackTable(profile *perfetto.Profile, view *frames.View, typ chtrace.Type) *stackTable {
	return &stackTable{profile: profile, view: view, typ: typ, ids: map[*chtrace.Stack]perfetto.Stack{}}
}

// id returns a stack's id in the profile. Each inlined function is a frame of its own.
func (t *stackTable) id(s *chtrace.Stack) perfetto.Stack {
	if id, found := t.ids[s]; found {
		return id
	}
	t.buffer = t.buffer[:0]
	for _, location := range t.view.Stack(t.typ, s) {
		for _, line := range location.Lines {
			t.buffer = append(t.buffer, perfetto.Frame{Function: line.Function.Name, File: line.File, Line: line.Line})
		}
	}
	id := t.profile.Stack(t.buffer)
	t.ids[s] = id
	return id
}
