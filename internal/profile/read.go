package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/notice"
)

// Options say what a profile weighs, and how it shows stacks.
type Options struct {
	Type chtrace.Type // the default is a finished profile's own, and else CPU
	// Labels keeps queries or threads apart.
	Labels chtrace.Detail
	// Period overrides the profiler's period for Real and CPU.
	Period time.Duration
	// Tracker chooses the memory_context of memory rows, in any letter case.
	Tracker string
	View    *frames.View // nil is the zero View
}

// A scale weighs the events of one family of trace types.
type scale interface {
	// detail says which rows the source must keep apart.
	detail() chtrace.Detail
	add(*chtrace.Event) error
	// finish describes the columns in p, adds its notices, and returns the weights.
	finish(p *Profile) (sums, error)
}

func newScale(o Options) (scale, error) {
	switch o.Type {
	case chtrace.CPU, chtrace.Real:
		return newTimeScale(o), nil
	case chtrace.Memory, chtrace.MemoryAllocatedWithoutCheck, chtrace.MemoryLargeAllocation:
		return newChargeScale(o), nil
	}
	return nil, fmt.Errorf("cannot make a profile of %s rows. Pass --type CPU, Real or Memory", o.Type)
}

// Read builds the profile of a selection, whose Types and Detail it overrides.
// A selection without rows of the type gives a [notice.EmptyError].
func Read(ctx context.Context, src chtrace.Source, sel chtrace.Selection, o Options) (*Profile, error) {
	sel.Detail = o.Labels | chtrace.Weighed
	if o.Type == "" {
		o.Type, sel.Detail = chtrace.CPU, sel.Detail|chtrace.OwnType
	}
	sel.Types = []chtrace.Type{o.Type}
	// A finished profile may be of a type whose rows cannot be weighed.
	s, noScale := newScale(o)
	if noScale == nil {
		sel.Detail |= s.detail()
	}
	finished, hasRows := newWeighedScale(o), false
	trace, err := src.Read(ctx, sel, func(e *chtrace.Event) error {
		switch {
		case e.Weights != nil:
			return finished.add(e)
		case noScale != nil:
			return noScale
		}
		hasRows = true
		return s.add(e)
	})
	if err != nil {
		return nil, err
	}
	if len(trace.Stacks) == 0 {
		return nil, cmp.Or[error](noScale, &notice.EmptyError{Type: o.Type, Trace: trace})
	}
	p := &Profile{Type: o.Type, Trace: trace, Notices: slices.Clone(trace.Notices)}
	var weights sums
	if hasRows {
		weights, err = s.finish(p)
	}
	if err == nil && finished.columns != nil {
		weights, err = finished.join(p, weights)
	}
	if err != nil {
		return nil, err
	}
	p.fill(weights, cmp.Or(o.View, &frames.View{}))
	p.Notices = append(p.Notices, frames.Doubts(trace)...)
	return p, nil
}

// A key tells samples apart.
type key struct {
	stack  *chtrace.Stack
	query  *chtrace.Query
	thread *chtrace.Thread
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
	p.Samples = make([]Sample, 0, len(weights))
	for k, values := range weights {
		if shown[k.stack.ID] == nil {
			shown[k.stack.ID] = view.Stack(p.Type, k.stack)
		}
		p.Samples = append(p.Samples, Sample{shown[k.stack.ID], values, k.stack.Run.Replica.Name, k.query, k.thread})
	}
	p.sort()
}
