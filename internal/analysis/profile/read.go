package profile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/heap"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
)

// Options say what a profile weighs, and how it shows stacks.
type Options struct {
	Type chtrace.Type // the default is a finished profile's own, and else CPU
	// Labels keeps queries or threads apart.
	Labels chtrace.Detail
	Weights
	Filter Filter
	View   *frames.View // nil is the zero View
}

// Weights say what a row weighs. The zero value takes all of it from the source.
type Weights struct {
	// Period overrides the profiler's period for Real and CPU.
	Period time.Duration
	// Tracker chooses the memory_context of memory rows, in any letter case.
	Tracker string
	// Event chooses among ProfileEvent rows, in any letter case. It may be empty if they have only one.
	Event string
	// At is the moment at which a heap is shown. Nil is the end, with what was allocated drawn rather than what is in use.
	At *heap.Moment
	// SampleProbability and JemallocInterval override a heap's rate. The first wins.
	SampleProbability float64
	JemallocInterval  int64
	// Weight names the column to draw, in place of the type's usual one.
	Weight string
}

// A scale weighs the events of one family of trace types.
type scale interface {
	// detail says which rows the source must keep apart.
	detail() chtrace.Detail
	add(*chtrace.Event) error
	// finish describes the columns in p, adds its notices, and returns the weights.
	finish(p *Profile) (sums, error)
}

func newScale(o Options) scale {
	switch o.Type {
	case chtrace.CPU, chtrace.Real:
		return newTimeScale(o)
	case chtrace.Memory, chtrace.MemoryAllocatedWithoutCheck, chtrace.MemoryLargeAllocation:
		return newChargeScale(o)
	case chtrace.MemoryPeak:
		return newPeakScale(o)
	case chtrace.MemorySample, chtrace.JemallocSample:
		return &heapScale{Options: o, numbers: map[holder]uint32{}}
	case chtrace.ProfileEvent:
		return &eventScale{o, map[string]sums{}, map[string]int64{}}
	case chtrace.Instrumentation:
		return &callScale{Options: o}
	}
	return &rowScale{o, sums{}}
}

// Read builds the profile of a selection, whose Types and Detail it overrides.
// A selection without rows of the type gives a [notice.EmptyError].
func Read(ctx context.Context, src plan.Source, sel chtrace.Selection, o Options) (*Profile, error) {
	sel.Detail = o.Labels | chtrace.Weighed
	ownType := o.Type == ""
	if ownType {
		o.Type = chtrace.CPU
	}
	b := newBuilder(o)
	sel.Types, sel.Detail = []chtrace.Type{o.Type}, sel.Detail|b.rows.detail()
	var trace *chtrace.Trace
	var err error
	if s, ok := b.rows.(*heapScale); ok {
		trace, err = s.read(ctx, src, sel, b)
	} else {
		trace, err = src.Run(ctx, plan.Plan{Selection: sel, OwnType: ownType}, plan.Sink{Event: b.add})
	}
	if err != nil {
		return nil, err
	}
	return b.finish(trace)
}

// A builder makes one profile, from rows and from the samples of finished profiles.
type builder struct {
	Options
	rows     scale
	hasRows  bool
	finished *weighedScale
}

func newBuilder(o Options) *builder {
	o.View = cmp.Or(o.View, &frames.View{})
	return &builder{Options: o, rows: newScale(o), finished: newWeighedScale(o)}
}

func (b *builder) add(e *chtrace.Event) error {
	if e.Weights != nil {
		return b.finished.add(e)
	}
	b.hasRows = true
	return b.rows.add(e)
}

func (b *builder) finish(trace *chtrace.Trace) (p *Profile, err error) {
	if !b.hasRows && b.finished.columns == nil {
		return nil, &notice.EmptyError{Type: b.Type, Trace: trace}
	}
	p = &Profile{Type: b.Type, Trace: trace, Notices: slices.Clone(trace.Notices)}
	var weights sums
	if b.hasRows {
		weights, err = b.rows.finish(p)
	}
	if err == nil && b.finished.columns != nil {
		weights, err = b.finished.join(p, weights)
	}
	if err = cmp.Or(err, p.draw(b.Weight)); err != nil {
		return nil, err
	}
	p.fill(weights, b.View)
	p.Notices = append(p.Notices, frames.Notices(p.Trace)...)

	unfiltered := len(p.Samples)
	if err := p.filter(b.Filter); err != nil {
		return nil, err
	}
	if i := slices.Index(p.Columns, samplesColumn); i >= 0 && len(p.Samples) < unfiltered {
		p.Rows = p.Total(i)
	} else {
		p.thinned = len(p.Samples) < unfiltered
	}
	return p, nil
}

// A key tells samples apart.
type key struct {
	stack  *chtrace.Stack
	query  *chtrace.Query
	thread *chtrace.Thread
	probe  *chtrace.Probe // the function that must be the leaf, or nil
}

func keyOf(e *chtrace.Event, labels chtrace.Detail) key {
	k := key{stack: e.Stack}
	if labels&chtrace.ByQuery != 0 {
		k.query = e.Query
	}
	if labels&chtrace.ByThread != 0 {
		k.thread = e.Thread
	}
	return k
}

// sums holds a value for each column of each sample.
type sums map[key][]int64

func (s sums) add(k key, values ...int64) {
	sum := s[k]
	if sum == nil {
		sum = make([]int64, len(values))
		s[k] = sum
	}
	for i, v := range values {
		sum[i] += v
	}
}

func (p *Profile) fill(weights sums, view *frames.View) {
	shown := make([][]*frames.Location, len(p.Trace.Stacks))
	leaves := probeLeaves{view, map[leafKey]*frames.Location{}}
	p.Samples = make([]Sample, 0, len(weights))
	for k, values := range weights {
		if shown[k.stack.ID] == nil {
			shown[k.stack.ID] = view.Stack(p.Type, k.stack)
		}
		stack := shown[k.stack.ID]
		if k.probe != nil {
			stack = leaves.onto(stack, k.probe)
		}
		p.Samples = append(p.Samples, Sample{stack, values, k.stack.Run.Replica.Name, k.query, k.thread})
	}
	p.sort()
}
