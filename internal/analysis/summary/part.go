package summary

import (
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/internal/core/request"
)

// maxDepth is the level of a tree below which spans count only as their ancestor's time.
const maxDepth = 32

// A part is what one request spent in one phase. It may stand for several spans.
type part struct {
	name     string
	depth    int
	children []*part
	byName   map[string]*part // the children that spans share

	times []interval // those of the spans and, after finish, their union
	spans int
	busy  int64 // the sum of the spans' durations

	open         bool // a span's descendants are being folded, so that recursion counts once
	ranked       bool // its children are ordered by weight, not by time
	startUnknown bool // the log gives only its duration

	// Set by finish.
	covered  []interval // the union of the children's times
	overlaps bool       // it ran at the same time as a sibling
}

// child finds or adds a child.
func (p *part) child(name string) *part {
	c := p.byName[name]
	if c == nil {
		if p.byName == nil {
			p.byName = map[string]*part{}
		}
		c = p.newChild(name)
		p.byName[name] = c
	}
	return c
}

func (p *part) newChild(name string) *part {
	c := &part{name: name, depth: p.depth + 1}
	p.children = append(p.children, c)
	return c
}

func (p *part) add(i interval) {
	p.times = append(p.times, i)
	p.spans++
	p.busy += i.end - i.start
}

// extent returns the time from the first start to the last end of a finished part.
func (p *part) extent() interval { return interval{p.times[0].start, p.times[len(p.times)-1].end} }

// finish merges the times in a tree that has all its spans, and puts children in order of start.
func (p *part) finish() {
	p.times = union(p.times)
	for _, c := range p.children {
		c.finish()
		p.covered = append(p.covered, c.times...)
	}
	p.covered = union(p.covered)
	markOverlaps(p.children)
	slices.SortStableFunc(p.children, func(a, b *part) int { return byStart(a.times[0], b.times[0]) })
}

// markOverlaps marks the finished parts that ran at the same time as another of them.
func markOverlaps(siblings []*part) {
	type partTime struct {
		interval
		part *part
	}
	var all []partTime
	for _, p := range siblings {
		for _, i := range p.times {
			if i.end > i.start {
				all = append(all, partTime{i, p})
			}
		}
	}
	slices.SortFunc(all, func(a, b partTime) int { return byStart(a.interval, b.interval) })
	var endsLast partTime
	for _, next := range all {
		if endsLast.part != nil && next.start < endsLast.end {
			next.part.overlaps = true
			endsLast.part.overlaps = true
		}
		if endsLast.part == nil || next.end > endsLast.end {
			endsLast = next
		}
	}
}

// timeOf returns a span's interval on a clock that is ahead by shift.
func timeOf(s *request.Span, shift int64) interval {
	return interval{s.Start + shift, max(s.Start, s.End) + shift}
}

// fold turns a request into a finished tree of parts. Sibling spans of one name
// share a part unless apart is set; ClickHouse's, which may be thousands, always do.
func fold(r *request.Request, apart bool) *part {
	var root *part
	if r.Origin == request.ClickHouse {
		root = foldQuery(r)
	}
	if root == nil {
		root = foldByName(r, apart)
	}
	root.finish()
	return root
}

// foldByName makes a tree of parts that has the shape of the tree of spans.
func foldByName(r *request.Request, apart bool) *part {
	var addChildren func(parent *part, spans []*request.Span, shift int64, bounds interval)
	addChildren = func(parent *part, spans []*request.Span, shift int64, bounds interval) {
		if parent.depth == maxDepth {
			return
		}
		for _, s := range spans {
			at := timeOf(s, shift)
			// One that ends late may really be asynchronous, so only an early one is moved.
			if s.Skewed && r.Origin != request.Triton {
				at = at.movedInto(bounds)
			}
			var child *part
			if apart {
				child = parent.newChild(phaseName(r, s))
			} else {
				child = parent.child(phaseName(r, s))
			}
			child.add(at)
			addChildren(child, s.Children, at.start-s.Start, at)
		}
	}
	root := &part{name: r.Roots[0].Name}
	spans := r.Roots[0].Children
	whole := timeOf(r.Roots[0], 0)
	if len(r.Roots) > 1 {
		root.name = "request"
		spans = r.Roots
		whole.start, whole.end = r.Times()
	}
	root.add(whole)
	addChildren(root, spans, 0, whole)
	return root
}

// phaseName returns a span's name or, to tell the children of a Triton ensemble apart, its model.
func phaseName(r *request.Request, s *request.Span) string {
	if r.Origin == request.Triton && s.Attribute(request.TritonModel) != nil {
		return fmt.Sprintf("%v (%v)", s.Attribute(request.TritonModel), s.Attribute(request.TritonVersion))
	}
	return s.Name
}
