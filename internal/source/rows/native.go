package rows

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/source/native"
)

// nativeRows gives the rows of Native blocks, with their fields as TSV has them.
type nativeRows struct {
	in      *tailReader
	blocks  *native.Reader
	block   *native.Block
	row     int
	header  *Header
	columns []*nativeField
	fields  [][]byte
}

func openNative(in *input.Stream) (format, error) {
	tail := &tailReader{Reader: in}
	return &nativeRows{in: tail, blocks: native.NewReader(tail), block: &native.Block{}}, nil
}

func (n *nativeRows) next(row *Row) error {
	for n.row == n.block.Rows {
		if err := n.nextBlock(); err != nil {
			return err
		}
	}
	size := 0
	for i, c := range n.columns {
		n.fields[i] = c.append(reused(n.fields[i]), n.row)
		if size += len(n.fields[i]); size > maxLine {
			return errLongRow
		}
	}
	n.row++
	row.Header, row.Fields = n.header, n.fields
	return nil
}

// reused empties a field's buffer. It lets go of a huge one, or each column could keep a longest row.
func reused(field []byte) []byte {
	if cap(field) > 1<<20 {
		return nil
	}
	return field[:0]
}

func (n *nativeRows) nextBlock() error {
	block, err := n.blocks.Next()
	if err == io.EOF {
		return err
	} else if err != nil {
		return n.explain(err)
	}
	h := &Header{Syntax: &tsvSyntax{}}
	n.block, n.row, n.columns = block, 0, nil
	for _, c := range block.Columns {
		h.Columns, h.Types = append(h.Columns, c.Name), append(h.Types, c.Type)
		n.columns = append(n.columns, newNativeField(c, false))
	}
	if block.Rows > 0 && !h.hasStacks() {
		return noStacks(h.Columns)
	}
	if n.header == nil || !slices.Equal(h.Columns, n.header.Columns) || !slices.Equal(h.Types, n.header.Types) {
		n.header, n.fields = h, make([][]byte, len(h.Columns))
	}
	return nil
}

// explain prefers the server's own account of why a block is not whole.
func (n *nativeRows) explain(err error) error {
	_, broken := io.CopyN(io.Discard, n.in, tailSize)
	if exception := trailingException(n.in.tail); exception != nil {
		return exception
	}
	if errors.Is(err, io.ErrUnexpectedEOF) && broken == io.EOF {
		return Cut(errors.New("it ends within a Native block"))
	}
	return err
}

// tailSize holds a server's error message with its stack trace.
const tailSize = 64 << 10

// A tailReader remembers at least the last tailSize bytes that were read.
type tailReader struct {
	io.Reader
	tail []byte
}

func (t *tailReader) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if len(t.tail) > 4*tailSize {
		t.tail = append(t.tail[:0], t.tail[len(t.tail)-2*tailSize:]...)
	}
	t.tail = append(t.tail, p[max(0, n-2*tailSize):n]...)
	return n, err
}

// trailingException returns the error that a server wrote at the end of binary output, or nil.
func trailingException(tail []byte) error {
	if at := errorText.FindIndex(tail); at != nil {
		line, _, _ := bytes.Cut(tail[at[0]:], []byte("\n"))
		return serverError(bytes.TrimSpace(line))
	}
	return nil
}

// A nativeField writes the values of one block's column.
type nativeField struct {
	*native.Column
	nested  bool
	parts   []*nativeField
	entries entryCache
	scratch []byte
}

func newNativeField(c *native.Column, nested bool) *nativeField {
	f := &nativeField{Column: c, nested: nested}
	for _, part := range c.Parts {
		f.parts = append(f.parts, newNativeField(part, true))
	}
	return f
}

func (f *nativeField) append(dst []byte, row int) []byte {
	if f.Null(row) {
		return appendNullField(dst, f.nested)
	}
	switch f.Kind {
	case native.Unsigned, native.Signed, native.Float, native.Decimal, native.Bool:
		return f.AppendText(dst, row)
	case native.Tuple:
		return append(f.appendMembers(append(dst, '('), row, ','), ')')
	case native.Array, native.Map:
		brackets := "[]"
		if f.Kind == native.Map {
			brackets = "{}"
		}
		dst = append(dst, brackets[0])
		start, end := f.Range(row)
		for i := start; i < end && len(dst) <= maxLine; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			if f.Kind == native.Map {
				dst = f.parts[0].appendMembers(dst, i, ':')
			} else {
				dst = f.parts[0].append(dst, i)
			}
		}
		return append(dst, brackets[1])
	}
	render := func(dst []byte) []byte {
		f.scratch = f.AppendText(f.scratch[:0], row)
		return appendTextField(dst, f.scratch, f.nested)
	}
	if entry, shared := f.Entry(row); shared {
		return f.entries.append(dst, entry, render)
	}
	return render(dst)
}

func (f *nativeField) appendMembers(dst []byte, row int, separator byte) []byte {
	for i, part := range f.parts {
		if i > 0 {
			dst = append(dst, separator)
		}
		dst = part.append(dst, row)
	}
	return dst
}

// An entryCache renders each entry of a dictionary once. Names are most of a dump's bytes.
type entryCache [][]byte

func (c *entryCache) append(dst []byte, entry int, render func([]byte) []byte) []byte {
	if entry >= len(*c) {
		*c = append(*c, make([][]byte, entry+1-len(*c))...)
	}
	if (*c)[entry] == nil {
		(*c)[entry] = render([]byte{})
	}
	return append(dst, (*c)[entry]...)
}

func appendNullField(dst []byte, nested bool) []byte {
	if nested {
		return append(dst, "NULL"...)
	}
	return append(dst, `\N`...)
}

// appendTextField writes text as TSV does, which quotes it within an array.
func appendTextField(dst, text []byte, nested bool) []byte {
	if nested {
		return TSV.appendElement(dst, string(text))
	}
	return TSV.AppendString(dst, string(text))
}
