package naming

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/symbolize"
)

func named(f *chtrace.Frame) bool { return frames.Symbol(f) != "" }

// name gives the run's frames the names of its build.
func (j *job) name(ctx context.Context) error {
	j.run.BuildID = cmp.Or(j.run.BuildID, j.build.ID)
	found, err := j.lookup(ctx)
	if err != nil {
		return err
	}
	// Only names show which address a signal interrupted, and that changes what to look up.
	var view frames.View
	short := func(f *chtrace.Frame) string {
		if answer := found[f]; len(answer) > 0 {
			return view.Function(answer[len(answer)-1].Function).Short
		}
		return view.Function(frames.Symbol(f)).Short
	}
	moved := intern.MoveInterrupts(j.run, j.stacks, func(s *chtrace.Stack) int {
		return frames.InterruptedAt(len(s.Frames), func(i int) string { return short(s.Frames[i]) })
	})
	if moved {
		if found, err = j.lookup(ctx); err != nil {
			return err
		}
	}
	object := j.fileName()
	for f, answer := range found {
		if len(answer) > 0 && (j.given || !named(f)) {
			f.Lines, f.Object = lines(answer, f.Lines), object
		}
	}
	return nil
}

// lookup returns the build's answers for the frames that lie in it.
func (j *job) lookup(ctx context.Context) (map[*chtrace.Frame][]symbolize.Frame, error) {
	const doubtful = ^uint64(0)
	elfAddress := map[*chtrace.Frame]uint64{}
	for _, p := range j.placements {
		for _, stack := range p.Stacks {
			for _, f := range stack.Frames {
				if f.Address == 0 || !j.image.Holds(p.Base, intern.Instruction(f)) {
					continue
				}
				address := intern.Instruction(f) - p.Base
				if other, seen := elfAddress[f]; seen && other != address || slices.Contains(p.Misfits, f.Address) {
					address = doubtful
				}
				elfAddress[f] = address
			}
		}
	}
	maps.DeleteFunc(elfAddress, func(_ *chtrace.Frame, address uint64) bool { return address == doubtful })
	addresses := slices.Sorted(maps.Values(elfAddress))
	answers, err := j.build.Lookup(ctx, addresses)
	if err != nil {
		return nil, err
	}
	found := make(map[*chtrace.Frame][]symbolize.Frame, len(elfAddress))
	for f, address := range elfAddress {
		i, _ := slices.BinarySearch(addresses, address)
		found[f] = answers[i]
	}
	return found, nil
}

// lines turns an answer into a frame's lines. What the file does not know is kept from the row.
func lines(answer []symbolize.Frame, row []chtrace.Line) []chtrace.Line {
	result := make([]chtrace.Line, len(answer))
	for i, f := range answer {
		result[i] = chtrace.Line{Function: f.Function, File: f.File, Line: f.Line}
	}
	if len(row) > 0 {
		outer, known := &result[len(result)-1], row[len(row)-1]
		outer.Function = cmp.Or(outer.Function, known.Function)
		if len(result) == 1 && outer.File == "" {
			outer.File, outer.Line = known.File, known.Line
		}
	}
	return result
}
