package calls

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/frames"
)

// maxFrames is the most that the server records of a stack. It drops the root end.
const maxFrames = 45

// A place is what a site's stack says about its position among other calls.
type place struct {
	Site
	// shape is shared by the sites that have one probe and equal frames,
	// whatever their runs: an Entry and its Exit may be in different files.
	shape uint32
	// path numbers each suffix of the callers, from the empty one up.
	// It is nil when the stack is cut or absent.
	path []uint32
}

func (p *place) whole() bool { return p.path != nil }

// depth orders any call before those that it holds. Cut stacks come last.
func (p *place) depth() int {
	if !p.whole() {
		return maxFrames + 1
	}
	return len(p.path)
}

// holds reports whether the stacks allow a call at c to be inside one at p.
func (p *place) holds(c *place) bool {
	if !c.whole() {
		return true
	}
	if !p.whole() {
		return len(p.Stack.Frames) == 0
	}
	n := len(p.path)
	if n >= len(c.path) || p.path[n-1] != c.path[n-1] {
		return false
	}
	// A tail call or a virtual call reaches several functions from one address.
	own, other := function(p.Stack, n), function(c.Stack, n)
	return own == "" || other == "" || own == other
}

// function names the nth frame from the root, counting from 1, if it can.
func function(s *chtrace.Stack, n int) string {
	if n > len(s.Frames) {
		return ""
	}
	lines := s.Frames[len(s.Frames)-n].Lines
	if len(lines) == 0 {
		return ""
	}
	return lines[len(lines)-1].Function
}

// A frameKey identifies a frame by its address or, without one, by its text.
type frameKey struct {
	address uint64
	line    chtrace.Line
}

func keyOf(f *chtrace.Frame) frameKey {
	if f.Address != 0 || len(f.Lines) == 0 {
		return frameKey{address: f.Address}
	}
	return frameKey{line: f.Lines[0]}
}

func compareFrames(a, b *chtrace.Frame) int {
	if a.Address != 0 || b.Address != 0 {
		return cmp.Compare(a.Address, b.Address)
	}
	return frames.CompareLines(keyOf(a).line, keyOf(b).line)
}

func compareShapes(a, b Site) int {
	if c := cmp.Or(cmp.Compare(a.Probe.Function, b.Probe.Function), cmp.Compare(a.Probe.Handler, b.Probe.Handler)); c != 0 {
		return c
	}
	return slices.CompareFunc(a.Stack.Frames, b.Stack.Frames, compareFrames)
}

// compareSites orders sites by content, because ids follow the rows' order.
func compareSites(a, b Site) int {
	if c := compareShapes(a, b); c != 0 {
		return c
	}
	x, y := a.Stack.Run, b.Stack.Run
	return cmp.Or(x.Start.Compare(y.Start), x.End.Compare(y.End), cmp.Compare(x.BuildID, y.BuildID), cmp.Compare(x.Revision, y.Revision),
		frames.CompareStacks(a.Stack, b.Stack))
}

// locate returns the place of each site. The sites must be sorted.
func locate(sites []Site) []place {
	type edge struct {
		from  uint32
		frame frameKey
	}
	var suffixes numbering[edge]
	leaves := leafLengths(sites)
	places := make([]place, len(sites))
	for i, s := range sites {
		p := &places[i]
		p.Site, p.shape = s, uint32(i)
		if i > 0 && compareShapes(sites[i-1], s) == 0 {
			p.shape = places[i-1].shape
		}
		callers := s.Stack.Frames
		if len(callers) == 0 || len(callers) >= maxFrames {
			continue
		}
		// An instant holds nothing, so its leaf frames do no harm.
		if profiles(s.Probe) {
			callers = callers[min(leaves[s.Stack.Run], len(callers)):]
		}
		p.path = make([]uint32, 1, len(callers)+1)
		for _, f := range slices.Backward(callers) {
			p.path = append(p.path, 1+suffixes.number(edge{p.path[len(p.path)-1], keyOf(f)}))
		}
	}
	return places
}

// leafLengths returns, by run, how many frames of a profile stack precede the
// callers: the handler's and the function's own.
//
// It needs no names, because the handler's frames are what all such stacks
// begin with. If there is only one function, its frame is among those too.
func leafLengths(sites []Site) map[*chtrace.Run]int {
	sites = slices.DeleteFunc(slices.Clone(sites), func(s Site) bool { return !profiles(s.Probe) || len(s.Stack.Frames) == 0 })

	// Runs that have the handler at one address pool their evidence.
	type image struct {
		buildID  string
		revision uint32
		leaf     frameKey
	}
	images := map[*chtrace.Run]image{}
	type prefix struct {
		frames  []*chtrace.Frame
		probe   *chtrace.Probe
		several bool
	}
	prefixes := map[image]*prefix{}
	for _, s := range sites {
		run := s.Stack.Run
		if _, ok := images[run]; !ok {
			images[run] = image{run.BuildID, run.Revision, keyOf(s.Stack.Frames[0])}
		}
		p := prefixes[images[run]]
		if p == nil {
			p = &prefix{frames: s.Stack.Frames, probe: s.Probe}
			prefixes[images[run]] = p
		}
		n := 0
		for n < min(len(p.frames), len(s.Stack.Frames)) && compareFrames(p.frames[n], s.Stack.Frames[n]) == 0 {
			n++
		}
		p.frames, p.several = p.frames[:n], p.several || p.probe != s.Probe
	}

	lengths := map[*chtrace.Run]int{}
	for run, image := range images {
		lengths[run] = len(prefixes[image].frames)
		if prefixes[image].several {
			lengths[run]++
		}
	}
	return lengths
}
