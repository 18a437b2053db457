package files

import (
	"bytes"
	"context"
	"fmt"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/rows"
)

func readFolded(_ context.Context, r *reader, in *input.Stream, name string) error {
	typ := chtrace.CPU
	if len(r.sel.Types) > 0 {
		typ = r.sel.Types[0]
	}
	if err := r.checkProfile(false, false); err != nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	} else if typ == chtrace.ProfileEvent || typ == chtrace.Instrumentation {
		return fmt.Errorf("%s: folded stacks count samples or bytes, not %s rows; pass "+option.Type+" CPU, Real or Memory", in.Name(), typ)
	}
	var f foldedFile
	var unended bool
	number, err := rows.EachLine(in.Text(), func(line []byte, last bool) error {
		err := f.addLine(line)
		if unended = last; err != nil && unended {
			return input.Cut(err)
		}
		return err
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s, line %d: %w", in.Name(), number, err)
	case len(f.stacks) == 0:
		return fmt.Errorf("%s has no folded stacks; %s", in.Name(), foldedShape)
	}
	if err := r.addSamples(typ, f.total); err != nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	}
	if unended {
		r.assume(notice.AssumedWholeFile, "The file %s does not end with a line break, so it may be cut. Its last count was taken to be whole.", name)
	}
	if f.titles > 0 {
		r.assume(notice.TitleSkipped, "The file %s has %s above its stacks, which chtrace took for a title and left out.", name, human.Count(f.titles, "line"))
	}
	if r.sel.OwnType {
		r.assume(notice.AssumedType, "Folded stacks have no type, so those in %s were taken to be %s samples. Pass "+option.Type+" Memory if they count bytes.", name, typ)
	}
	return r.visitFolded(&f, typ, name)
}

func (r *reader) visitFolded(f *foldedFile, typ chtrace.Type, name string) error {
	rep := r.fileReplica(name)
	if !rep.selected {
		return nil
	}
	leafFirst := f.leafFirst()
	if leafFirst {
		r.assume(notice.LeafFirst, "The stacks in %s seem to start at the leaf, unlike usual folded stacks, and were read in that order.", name)
	}
	scope := r.table.Scope(intern.Build{Replica: rep.Replica})
	for _, s := range f.stacks {
		frames := make([]*chtrace.Frame, len(s.frames))
		for i, frame := range s.frames {
			if !leafFirst {
				i = len(frames) - 1 - i
			}
			frames[i] = scope.Frame(frame.address, i == 0 && frame.address != 0 && intern.Sampled(typ), frame.symbol, frame.place)
		}
		e := chtrace.Event{Type: typ, Stack: scope.NewStack(frames), Query: r.table.Query(rep.Replica, ""), Thread: r.table.Thread(rep.Replica, 0), Count: s.weight}
		e.Query.NoID = true
		if !intern.Sampled(typ) {
			e.Count, e.Size, e.Weights = 1, s.weight, []chtrace.Weight{{Name: "space", Unit: human.UnitBytes, Value: s.weight, Default: true}}
		}
		r.table.CountRows(typ, e.Count)
		if err := r.visit(nil, &e); err != nil {
			return err
		}
	}
	return nil
}

// isFolded requires that most lines end in a count, and that some hold frames rather than prose.
func isFolded(head []byte) bool {
	text := input.Text(head)
	var counted, others, framed int
	for line := range bytes.Lines(text[:min(len(text), input.HeadSize)]) {
		for entry := range foldedEntries(line) {
			if stack, _, ok := cutCount(entry); ok {
				if counted++; looksLikeFrames(stack) {
					framed++
				}
			} else if counted > 0 {
				others++
			}
		}
	}
	return framed > 0 && counted >= others && framed*4 >= counted
}
