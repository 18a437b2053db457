package request

import (
	"cmp"
	"iter"
	"slices"

	"github.com/chtrace/chtrace/internal/core/container"
)

// Link makes trees of spans by their Parent ids, marks the skewed ones, and
// returns the roots. A span whose parent is missing, or is its own descendant,
// becomes a root, so none is lost. It reorders the slice.
func Link(spans []*Span) (roots []*Span) {
	slices.SortStableFunc(spans, func(a, b *Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
	})
	index := make(map[uint64]int, len(spans))
	// Each set is a tree so far, with its root as the representative.
	sets := container.NewDisjointSets(len(spans))
	for i, s := range slices.Backward(spans) {
		index[s.ID] = i // the first of several with one id wins
		s.Children = nil
	}
	for i, s := range spans {
		p, found := index[s.Parent]
		closesCycle := found && sets.Find(p) == i
		if !found || closesCycle {
			roots = append(roots, s)
			continue
		}
		sets.Join(i, p)
		s.Skewed = s.Start < spans[p].Start
		spans[p].Children = append(spans[p].Children, s)
	}
	return roots
}

// Spans yields each span with its parent, which is nil for a root, parents first.
func (r *Request) Spans() iter.Seq2[*Span, *Span] {
	return func(yield func(span, parent *Span) bool) {
		type link struct{ span, parent *Span }
		var pending []link
		push := func(spans []*Span, parent *Span) {
			for _, s := range slices.Backward(spans) {
				pending = append(pending, link{s, parent})
			}
		}
		push(r.Roots, nil)
		for len(pending) > 0 {
			next := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if !yield(next.span, next.parent) {
				return
			}
			push(next.span.Children, next.span)
		}
	}
}

// Size counts the spans.
func (r *Request) Size() (n int) {
	for range r.Spans() {
		n++
	}
	return n
}

// Times returns the earliest start and the latest end of any span.
func (r *Request) Times() (start, end int64) {
	start, end = r.Roots[0].Start, r.Roots[0].End
	for s := range r.Spans() {
		start = min(start, s.Start)
		end = max(end, s.End)
	}
	return start, end
}

// Failed reports whether any span failed.
func (r *Request) Failed() bool {
	for s := range r.Spans() {
		if s.Failed {
			return true
		}
	}
	return false
}
