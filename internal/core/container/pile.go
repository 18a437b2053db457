package container

import (
	"iter"
	"slices"
)

// A Pile is a list that grows without copying, and so without garbage. The zero value is empty.
type Pile[T any] struct {
	parts [][]T
	len   int
}

const (
	minPartSize = 8
	maxPartSize = 4096
)

// Add appends a value.
func (p *Pile[T]) Add(v T) {
	last := len(p.parts) - 1
	if last < 0 || len(p.parts[last]) == cap(p.parts[last]) {
		// An eighth of the length so far keeps the unused room small.
		size := min(max(p.len/8, minPartSize), maxPartSize)
		p.parts = append(p.parts, make([]T, 0, size))
		last++
	}
	p.parts[last] = append(p.parts[last], v)
	p.len++
}

// Len counts the values.
func (p *Pile[T]) Len() int { return p.len }

// Drain yields the values in order, and leaves the pile empty.
func (p *Pile[T]) Drain() iter.Seq[T] {
	parts := p.parts
	*p = Pile[T]{}
	return func(yield func(T) bool) {
		for _, part := range parts {
			for _, v := range part {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// Take returns the values in a slice without spare room, and leaves the pile empty.
func (p *Pile[T]) Take() []T {
	all := make([]T, 0, p.len)
	return slices.AppendSeq(all, p.Drain())
}
