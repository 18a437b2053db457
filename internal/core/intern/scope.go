package intern

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
)

// A Scope holds the stacks of one [Build], which may span several runs.
type Scope struct {
	table  *Table
	build  Build
	frames map[frameKey]*chtrace.Frame
	stacks []*chtrace.Stack
}

type frameKey struct {
	address      uint64
	interrupted  bool
	symbol, line string
}

// addressKey identifies a frame by its address alone, whatever it is called.
func addressKey(f *chtrace.Frame) frameKey {
	return frameKey{address: f.Address, interrupted: f.Interrupted}
}

// Sampled reports whether stacks of a type begin at an interrupted pc.
// Such a stack is distinct from one of another type with the same addresses.
func Sampled(t chtrace.Type) bool { return t == chtrace.Real || t == chtrace.CPU }

// Instruction returns an address inside the instruction that a frame was
// executing. A return address already belongs to the next line or function.
func Instruction(f *chtrace.Frame) uint64 {
	if f.Interrupted || f.Address == 0 {
		return f.Address
	}
	return f.Address - 1
}

// Frame returns the frame for an address with its entries of the symbols and
// lines columns. Any of the three may be empty.
func (s *Scope) Frame(address uint64, interrupted bool, symbol, line string) *chtrace.Frame {
	key := frameKey{address: address, interrupted: interrupted, symbol: symbol, line: line}
	f := s.frames[key]
	if f == nil {
		f = &chtrace.Frame{Address: address, Interrupted: interrupted}
		Name(f, symbol, line)
		s.frames[key] = f
	}
	return f
}

// NewStack adds a stack that keeps the slice of frames. Its Frames may also be set later, before [Table.Finish].
// It does not look for an equal stack: the caller, which has a cheaper key for that, must add each once.
func (s *Scope) NewStack(frames []*chtrace.Frame) *chtrace.Stack {
	t := s.table
	stack := &chtrace.Stack{ID: len(t.trace.Stacks), Frames: frames}
	t.trace.Stacks = append(t.trace.Stacks, stack)
	t.stackTimes = append(t.stackTimes, timeRange{})
	s.stacks = append(s.stacks, stack)
	return stack
}

// Name names a frame from the server's text for its symbol and its line.
func Name(f *chtrace.Frame, symbol, line string) {
	file, number, object := parseLine(line)
	f.Object = object
	if symbol != "" || file != "" {
		f.Lines = []chtrace.Line{{Function: symbol, File: file, Line: number}}
	}
}

// parseLine reads an entry of the lines column: file:line, file:line:column,
// or the executable's path where the server found no line.
func parseLine(s string) (file string, line int, object string) {
	file, line, ok := cutNumber(s)
	if !ok {
		return "", 0, s
	}
	if before, number, ok := cutNumber(file); ok {
		return before, number, ""
	}
	return file, line, ""
}

// cutNumber splits "text:123" at its last colon.
func cutNumber(s string) (before string, n int, ok bool) {
	i := strings.LastIndexByte(s, ':')
	n, err := strconv.Atoi(s[i+1:])
	return s[:max(i, 0)], n, i >= 0 && err == nil
}

// newRun gives a group of stacks its run, and copies of their frames that belong to that run alone.
// A frame that its row left unnamed takes the name that another row gave its address.
func (s *Scope) newRun(g *group) *chtrace.Run {
	run := &chtrace.Run{Replica: s.build.Replica, BuildID: s.build.BuildID, Revision: s.build.Revision}
	run.Start, run.End = g.times.bounds()

	copies := map[*chtrace.Frame]*chtrace.Frame{} // nil for a frame that was seen and is not copied yet
	named := map[frameKey]*chtrace.Frame{}
	for _, stack := range g.stacks {
		for _, f := range stack.Frames {
			if _, seen := copies[f]; seen {
				continue
			}
			copies[f] = nil
			if f.Address != 0 && hasText(f) {
				named[addressKey(f)] = f
			}
		}
	}
	for _, stack := range g.stacks {
		stack.Run = run
		for i, f := range stack.Frames {
			if !hasText(f) {
				f = cmp.Or(named[addressKey(f)], f)
			}
			copied := copies[f]
			if copied == nil {
				copied = new(*f)
				copied.Run = run
				copies[f] = copied
				run.Frames = append(run.Frames, copied)
			}
			stack.Frames[i] = copied
		}
	}
	slices.SortStableFunc(run.Frames, compareAddresses)
	return run
}

func hasText(f *chtrace.Frame) bool { return f.Lines != nil || f.Object != "" }
