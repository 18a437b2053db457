package frames

import (
	"cmp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

// CompareStacks orders stacks by content, since their ids follow the order of the rows.
// Their frames must have their final names.
func CompareStacks(a, b *chtrace.Stack) int {
	if a == b {
		return 0
	}
	return slices.CompareFunc(a.Frames, b.Frames, func(a, b *chtrace.Frame) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), slices.CompareFunc(a.Lines, b.Lines, CompareLines))
	})
}

// CompareLines orders source positions by function, file and line.
func CompareLines(a, b chtrace.Line) int {
	return cmp.Or(cmp.Compare(a.Function, b.Function), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
}
