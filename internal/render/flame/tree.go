// Package flame merges a profile's stacks by name and draws them.
package flame

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A node is a function under one chain of callers.
type node struct {
	name        string
	named       bool
	self, total int64
	// baseSelf and base are the parts of self and total that a diff's base has.
	baseSelf, base int64
	children       []*node // in order of name
}

// newTree merges the profile's drawn column. Each inlined function is a frame of its own.
func newTree(p *profile.Profile) *node {
	root := &node{name: "all"}
	names := map[*frames.Function]string{}
	for _, s := range p.Samples {
		weight := s.Values[p.Drawn]
		if weight <= 0 {
			continue
		}
		n := root
		n.total += weight
		for _, l := range slices.Backward(s.Stack) {
			for _, line := range slices.Backward(l.Lines) {
				name, ok := names[line.Function]
				if !ok {
					name = safetext.Line(line.Function.Name)
					names[line.Function] = name
				}
				n = n.child(name, line.Function.Symbol != "")
				n.total += weight
			}
		}
		n.self += weight
	}
	return root
}

func (n *node) child(name string, named bool) *node {
	i, found := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return cmp.Compare(c.name, name) })
	if !found {
		n.children = slices.Insert(n.children, i, &node{name: name, named: named})
	}
	return n.children[i]
}
