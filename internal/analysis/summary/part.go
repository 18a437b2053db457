package summary

import (
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/internal/core/request"
)

// deepest is the level of a tree below which spans count only as their ancestor's time.
const deepest = 32

// A part is what one request spent in one phase.
type part struct {
	name  string
	depth int
	// times holds the spans' intervals and, after settle, their union.
	times []interval
	spans int
	busy  int64 // the sum of the spans' durations
	// open is set while a span's descendants are folded, so that recursion counts once.
	open     bool
	list     bool // its children are ranked by weight, not ordered by time
	placed   bool // the log gives its duration but not its start
	overlaps bool // it ran at the same time as a sibling
	// covered is the union of the children's times.
	covered  []interval
	children []*part
	byName   map[string]*part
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

// extent runs from the first start to the last end of a settled part.
func (p *part) extent() interval { return interval{p.times[0].start, p.times[len(p.times)-1].end} }

// settle ends the adding of spans to a tree.
func (p *part) settle() {
	p.times = union(p.times)
	type owned struct {
		interval
		owner *part
	}
	var all []owned
	for _, c := range p.children {
		c.settle()
		p.covered = append(p.covered, c.times...)
		for _, i := range c.times {
			if i.end > i.start {
				all = append(all, owned{i, c})
			}
		}
	}
	p.covered = union(p.covered)
	slices.SortStableFunc(p.children, func(a, b *part) int { return byStart(a.times[0], b.times[0]) })
	slices.SortFunc(all, func(a, b owned) int { return byStart(a.interval, b.interval) })
	var latest owned
	for _, next := range all {
		if latest.owner != nil && next.start < latest.end {
			next.owner.overlaps, latest.owner.overlaps = true, true
		}
		if latest.owner == nil || next.end > latest.end {
			latest = next
		}
	}
}

// timeOf is a span's interval on a clock that is ahead by shift.
func timeOf(s *request.Span, shift int64) interval {
	return interval{s.Start + shift, max(s.Start, s.End) + shift}
}

// fold turns a request into a settled tree of parts. Siblings of one name
// share a part unless apart is set; ClickHouse's, which may be thousands, always do.
func fold(r *request.Request, apart bool) *part {
	var root *part
	if r.Origin == request.ClickHouse {
		root = foldQuery(r)
	}
	if root == nil {
		root = foldByName(r, apart)
	}
	root.settle()
	return root
}

func foldByName(r *request.Request, apart bool) *part {
	var below func(p *part, spans []*request.Span, shift int64, bounds interval)
	below = func(p *part, spans []*request.Span, shift int64, bounds interval) {
		if p.depth == deepest {
			return
		}
		for _, s := range spans {
			at := timeOf(s, shift)
			// One that ends late may really be asynchronous, so only an early one is moved.
			if s.Skewed && r.Origin != request.Triton {
				at = at.movedInto(bounds)
			}
			child := p.child
			if apart {
				child = p.newChild
			}
			c := child(phaseName(r, s))
			c.add(at)
			below(c, s.Children, at.start-s.Start, at)
		}
	}
	root, spans := &part{name: r.Roots[0].Name}, r.Roots[0].Children
	whole := timeOf(r.Roots[0], 0)
	if len(r.Roots) > 1 {
		whole.start, whole.end = r.Times()
		root.name, spans = "request", r.Roots
	}
	root.add(whole)
	below(root, spans, 0, whole)
	return root
}

// phaseName tells the children of a Triton ensemble apart by their model.
func phaseName(r *request.Request, s *request.Span) string {
	if r.Origin == request.Triton && s.Attribute(request.TritonModel) != nil {
		return fmt.Sprintf("%v (%v)", s.Attribute(request.TritonModel), s.Attribute(request.TritonVersion))
	}
	return s.Name
}
