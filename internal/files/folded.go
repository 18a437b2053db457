package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/content"
	"github.com/chtrace/chtrace/internal/hint"
	"github.com/chtrace/chtrace/internal/intern"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/period"
	"github.com/chtrace/chtrace/internal/units"
)

const maxFoldedLine = 32 << 20

// checkProfile fails when a finished profile cannot serve the read. Its
// samples have no times, and queries and threads only where they are labelled.
func (r *reader) checkProfile(hasQueries, hasThreads bool) error {
	var lacking string
	switch sel := r.sel; {
	case r.copying || sel.Detail&chtrace.Weighed == 0:
		return errors.New("it is a finished profile, without the rows and times that this command needs; draw it with flamegraph or pprof, or give a dump of trace_log")
	case !sel.Since.IsZero() || !sel.Until.IsZero():
		lacking = "time"
	case !hasQueries && (len(sel.QueryIDs) > 0 || sel.IDMatch != nil):
		lacking = "query id"
	case !hasThreads && len(sel.Threads) > 0:
		lacking = "thread"
	default:
		return nil
	}
	return fmt.Errorf("cannot select by %[1]s, because the samples of this profile have no %[1]s; read it whole, or give a dump of trace_log", lacking)
}

func readFolded(ctx context.Context, r *reader, in *content.Stream, name string) error {
	typ := chtrace.CPU
	if len(r.sel.Types) > 0 {
		typ = r.sel.Types[0]
	}
	if err := r.checkProfile(false, false); err != nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	} else if typ == chtrace.ProfileEvent || typ == chtrace.Instrumentation {
		return fmt.Errorf("%s: folded stacks count samples or bytes, not %s rows; pass --type CPU, Real or Memory", in.Name(), typ)
	}
	var f foldedFile
	lines, number, unended := bufio.NewScanner(in.Text()), 0, false
	lines.Buffer(nil, maxFoldedLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		if n > 0 {
			unended = data[n-1] != '\n'
		}
		return n, line, err
	})
	fail := func(err error) error { return fmt.Errorf("%s, line %d: %w", in.Name(), number, err) }
	for ctx.Err() == nil && lines.Scan() {
		number++
		if err := f.addLine(lines.Bytes()); err != nil && lines.Err() == nil {
			if unended {
				err = content.Cut(err)
			}
			return fail(err)
		}
	}
	switch err := lines.Err(); {
	case err == bufio.ErrTooLong:
		number++
		return fail(fmt.Errorf("the line is longer than the limit of %d MiB", maxFoldedLine>>20))
	case err != nil:
		return fail(err)
	case len(f.stacks) == 0:
		return fmt.Errorf("%s has no folded stacks; %s", in.Name(), foldedShape)
	case intern.Sampled(typ) && f.total > math.MaxInt64/int64(period.GlobalDefault):
		return fmt.Errorf("%s: its counts add up to %s, too many for samples; if they are bytes, pass --type Memory", in.Name(), units.Grouped(f.total))
	}
	if unended {
		r.assume("assumed-whole-file", "%s does not end with a line break; its last count was taken to be whole", name)
	}
	if f.titles > 0 {
		r.assume("title-skipped", "%s has %s above its stacks, taken to be a title", name, notice.Count(f.titles, "line"))
	}
	if r.sel.Detail&hint.OwnType != 0 {
		r.assume("assumed-type", "folded stacks have no type, so those of %s were taken to be %s samples; pass --type Memory if they count bytes", name, typ)
	}
	return r.visitFolded(&f, typ, name)
}

func (r *reader) visitFolded(f *foldedFile, typ chtrace.Type, name string) error {
	r.hostless = name
	rep := r.replica([]byte(name))
	if !rep.selected {
		return nil
	}
	leafFirst := f.leafFirst()
	if leafFirst {
		r.assume("leaf-first", "the stacks of %s seem to start at the leaf, unlike usual folded stacks, and were read in that order", name)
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
			e.Count, e.Size, e.Weights = 1, s.weight, []chtrace.Weight{{Name: "space", Unit: units.Bytes, Value: s.weight, Default: true}}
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
	text := content.Text(head)
	var counted, others, framed int
	for line := range bytes.Lines(text[:min(len(text), content.HeadSize)]) {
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
