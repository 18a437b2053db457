package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/source/parquetfile"
)

const parquetMagic = "PAR1"

func isParquet(head []byte) bool { return bytes.HasPrefix(head, []byte(parquetMagic)) }

// parquetRows gives the rows of a Parquet file, with their fields as TSV has
// them. It holds a page of each column. Its header has no types, because
// Parquet's do not say which of ClickHouse's they stand for.
type parquetRows struct {
	header *Header
	root   *parquetNode
	file   *parquetfile.File
	group  int   // the next row group
	left   int64 // rows of the current one
	fields [][]byte
}

func openParquet(in *input.Stream) (format, error) {
	data, err := in.RandomAccess()
	if err != nil {
		return nil, err
	}
	tail, err := io.ReadAll(io.NewSectionReader(data, max(0, data.Size()-tailSize), tailSize))
	switch {
	case err != nil:
		return nil, err
	case !isParquet(in.Peek()):
		return nil, errors.New("not a Parquet file")
	case !bytes.HasSuffix(tail, []byte(parquetMagic)):
		if err := trailingException(tail); err != nil {
			return nil, err
		}
		return nil, Cut(errors.New("it lacks Parquet's footer"))
	}
	return readParquet(data)
}

func readParquet(data *io.SectionReader) (_ format, err error) {
	defer recoverParquet(&err)
	file, err := parquetfile.Open(data)
	if err != nil {
		return nil, damagedParquet(err)
	}
	p := &parquetRows{header: &Header{Syntax: &tsvSyntax{}}, root: &parquetNode{}, file: file}
	for _, c := range file.Root.Columns() {
		p.header.Columns = append(p.header.Columns, c.Name())
		p.root.add(c, false)
	}
	if !p.header.hasStacks() {
		return nil, noStacks(p.header.Columns)
	}
	p.fields = make([][]byte, len(p.header.Columns))
	return p, nil
}

func damagedParquet(cause any) error {
	return fmt.Errorf("the Parquet file is damaged or cannot be read: %v", cause)
}

// recoverParquet is deferred around the library, which panics on some damaged files.
func recoverParquet(err *error) {
	if cause := recover(); cause != nil {
		*err = damagedParquet(cause)
	}
}

func (p *parquetRows) next(row *Row) (err error) {
	defer recoverParquet(&err)
	for p.left <= 0 {
		for _, leaf := range p.root.leaves {
			if leaf.more() {
				return damagedParquet("a column has more rows than its group")
			} else if leaf.err != nil {
				return damagedParquet(leaf.err)
			}
		}
		if p.group == p.file.Groups() {
			return io.EOF
		}
		for _, leaf := range p.root.leaves {
			leaf.chunk, leaf.entries = p.file.Chunk(p.group, leaf.column), nil
		}
		p.left, p.group = p.file.Rows(p.group), p.group+1
	}
	p.left--
	size := 0
	for i, column := range p.root.children {
		p.fields[i] = column.append(reused(p.fields[i]))
		if size += len(p.fields[i]); size > maxLine {
			return errLongRow
		}
	}
	for _, leaf := range p.root.leaves {
		if leaf.err != nil {
			return damagedParquet(leaf.err)
		}
	}
	row.Header, row.Fields = p.header, p.fields
	return nil
}

// A parquetNode puts the values of a column's leaves together again, by their levels.
type parquetNode struct {
	optional, repeated, nested bool
	isMap                      bool
	// A value is present when its definition level reaches the node's, and
	// continues the node's list when its repetition level equals the node's.
	definition, repetition byte
	children               []*parquetNode
	leaves                 []*parquetLeaf
}

func (parent *parquetNode) add(c *parquet.Column, nested bool) {
	n := &parquetNode{optional: c.Optional(), repeated: c.Repeated(), nested: nested, definition: parent.definition, repetition: parent.repetition}
	if n.optional || n.repeated {
		n.definition++
	}
	if n.repeated {
		n.repetition++
	}
	if c.Leaf() {
		n.leaves = []*parquetLeaf{{column: c, render: parquetRenderer(c, nested || n.repeated)}}
	}
	for _, child := range c.Columns() {
		n.add(child, true)
	}
	n.isMap = n.repeated && len(n.children) == 2 && c.Name() == "key_value"
	parent.children, parent.leaves = append(parent.children, n), append(parent.leaves, n.leaves...)
}

func (n *parquetNode) append(dst []byte) []byte {
	first, brackets := n.leaves[0], "[]"
	if n.isMap {
		brackets = "{}"
	}
	if !first.need() {
		return dst
	}
	if first.definition() < n.definition {
		for _, leaf := range n.leaves {
			leaf.skip()
		}
		if n.repeated {
			return append(dst, brackets...)
		}
		return appendNullField(dst, n.nested)
	}
	if !n.repeated {
		return n.appendValue(dst)
	}
	dst = n.appendValue(append(dst, brackets[0]))
	for len(dst) <= maxLine && first.more() && first.repetition() == n.repetition {
		dst = n.appendValue(append(dst, ','))
	}
	return append(dst, brackets[1])
}

func (n *parquetNode) appendValue(dst []byte) []byte {
	switch {
	case n.children == nil:
		return n.leaves[0].append(dst)
	case n.isMap:
		return n.children[1].append(append(n.children[0].append(dst), ':'))
	case len(n.children) == 1 && (n.repeated || n.children[0].repeated): // the two wrappers of a list
		return n.children[0].append(dst)
	}
	separator := byte('(')
	for _, child := range n.children {
		dst, separator = child.append(append(dst, separator)), ','
	}
	return append(dst, ')')
}
