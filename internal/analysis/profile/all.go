package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
)

// typeOrder lists the types, the one that people most often want first.
var typeOrder = []chtrace.Type{chtrace.CPU, chtrace.Real, chtrace.Memory, chtrace.MemorySample, chtrace.JemallocSample, chtrace.MemoryPeak,
	chtrace.MemoryAllocatedWithoutCheck, chtrace.MemoryLargeAllocation, chtrace.ProfileEvent, chtrace.Instrumentation}

// fewRows is how many rows of a type that nobody asked for a server may send one by one.
const fewRows = 100_000

// ReadAll returns what [Read] does, and then a profile of each other type that
// the selection has.
//
// Other types never cause a failure, except while a pipe is read. A notice of
// the first profile names those that are left out.
func ReadAll(ctx context.Context, src plan.Source, sel chtrace.Selection, o Options) ([]*Profile, error) {
	s := &set{src: src, sel: sel, Options: o, profiles: map[chtrace.Type]*Profile{}, failures: map[chtrace.Type]error{}}
	var first *Profile
	var err error
	if src.Traits().Once && o.Type == "" {
		first, err = s.readPipe(ctx)
	} else {
		first, err = Read(ctx, src, sel, o)
	}
	if err != nil {
		return nil, err
	}
	all, trace := []*Profile{first}, first.Trace

	others := slices.DeleteFunc(TypesIn(trace), func(t chtrace.Type) bool { return strings.EqualFold(string(t), string(first.Type)) })
	if !src.Traits().Once {
		s.pinLast(trace)
		s.readOthers(ctx, others, trace.Rows)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var left []string
	for _, t := range others {
		if p := s.profiles[t]; p != nil {
			all = append(all, p)
		} else if !errors.Is(s.failures[t], ErrAllFiltered) {
			left = append(left, fmt.Sprintf("%s (%s)", t, human.Count(trace.Rows[t], "row")))
		}
	}
	if len(left) > 0 {
		all[0].Notices = append(all[0].Notices, notice.New(notice.TypesLeftOut, "Not included: %s. Pass one with "+option.Type+" to read it.", strings.Join(left, ", ")))
	}
	return all, nil
}

// TypesIn lists the types that have rows, the one that people most often want first.
func TypesIn(trace *chtrace.Trace) []chtrace.Type {
	rank := func(t chtrace.Type) uint { return uint(slices.Index(typeOrder, t)) } // unknown types come last
	types := slices.SortedFunc(maps.Keys(trace.Rows), func(a, b chtrace.Type) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return slices.DeleteFunc(types, func(t chtrace.Type) bool { return trace.Rows[t] == 0 })
}

// A set collects the profiles that accompany the one that was asked for.
type set struct {
	Options
	src      plan.Source
	sel      chtrace.Selection
	profiles map[chtrace.Type]*Profile
	failures map[chtrace.Type]error
}

func (s *set) optionsFor(t chtrace.Type) Options {
	o := s.Options
	if o.Type = t; t != cmp.Or(s.Type, chtrace.CPU) && !(IsHeap(t) && IsHeap(s.Type)) {
		o.Weight = "" // it names a column of the type that was asked for
	}
	return o
}

func (s *set) needsEachRow(t chtrace.Type) bool {
	return newScale(s.optionsFor(t)).detail()&chtrace.EachRow != 0
}

// pinLast keeps later reads on the query that the first one found, though another may have finished since.
func (s *set) pinLast(trace *chtrace.Trace) {
	if s.sel.Last && len(trace.Queries) > 0 && trace.Queries[0].InitialID != "" {
		s.sel.Last, s.sel.QueryIDs = false, []string{trace.Queries[0].InitialID}
	}
}

func (s *set) readOthers(ctx context.Context, types []chtrace.Type, rows map[chtrace.Type]int64) {
	grouped := slices.DeleteFunc(slices.Clone(types), s.needsEachRow)
	together := len(grouped) > 1 && s.readGrouped(ctx, grouped) == nil
	for _, t := range types {
		if eachRow := s.needsEachRow(t); eachRow && (s.src.Traits().Local || rows[t] <= fewRows) || !eachRow && !together {
			s.profiles[t], s.failures[t] = Read(ctx, s.src, s.sel, s.optionsFor(t))
		}
	}
}

// readPipe weighs all that one pass can, and returns what [Read] would.
func (s *set) readPipe(ctx context.Context) (*Profile, error) {
	if err := s.readGrouped(ctx, nil); err != nil {
		return nil, err
	}
	return s.profiles[chtrace.CPU], s.failures[chtrace.CPU]
}

// readGrouped weighs some types in one pass: with none, CPU and all others whose rows need not stay apart.
func (s *set) readGrouped(ctx context.Context, types []chtrace.Type) error {
	p := plan.Plan{Selection: s.sel}
	p.Types = types
	p.Detail = s.Labels
	builders := map[chtrace.Type]*builder{}
	if types == nil {
		p.Detail |= chtrace.Weighed
		p.OwnType = true
		builders[chtrace.CPU] = newBuilder(s.optionsFor(chtrace.CPU))
	}
	add := func(e *chtrace.Event) error {
		t := e.Type
		if e.Weights != nil { // a finished profile takes the place of the default type
			t = chtrace.CPU
		}
		b, seen := builders[t]
		if !seen {
			if !s.needsEachRow(t) {
				b = newBuilder(s.optionsFor(t))
			}
			builders[t] = b
		}
		if b == nil {
			return nil
		}
		return b.add(e)
	}
	trace, err := s.src.Run(ctx, p, plan.Sink{Event: add})
	if err != nil {
		return err
	}
	for t, b := range builders {
		if b != nil {
			s.profiles[t], s.failures[t] = b.finish(trace)
		}
	}
	return nil
}
