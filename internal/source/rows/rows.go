// Package rows streams the records of an exported table, whatever its
// compression and format. It splits rows into fields and leaves each field as
// it was written, so that a caller decodes only what it needs.
//
// A format is a file here with a [format] and a [Syntax], and a line in [kinds].
package rows

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/input"
)

// MaxFrames bounds a stack. It is far above the 45 slots of ClickHouse's.
const MaxFrames = 4096

// ErrTooDeep is for a stack of more than [MaxFrames].
var ErrTooDeep = fmt.Errorf("more than the limit of %d frames", MaxFrames)

// A Header describes rows. The pointer changes where the columns do, as in
// files that were concatenated.
type Header struct {
	Columns []string // as written
	Types   []string // ClickHouse's, where the file has them
	Syntax  Syntax
}

// Index returns the position of the first of the lower-case names that is a column, or -1.
func (h *Header) Index(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(h.Columns, func(c string) bool { return plainName(c) == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// plainName undoes what people do to a column's name, as in "Trace Type".
func plainName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_")
}

// hasStacks tells the header of a dump from any other line.
func (h *Header) hasStacks() bool { return h.Index("trace", "symbols") >= 0 }

// A Syntax decodes the fields of one format. The bytes that it returns are
// valid until its next call.
type Syntax interface {
	// Text returns a scalar without its quotes and escapes. NULL is empty.
	Text(field []byte) ([]byte, error)
	// Null reports whether a field is NULL.
	Null(field []byte) bool
	// Elements calls each with the text of every element of an array, and stops at its first error.
	Elements(field []byte, each func([]byte) error) error
}

// A Row is one record. It is valid until the next one is read.
type Row struct {
	Header *Header
	Fields [][]byte // one for each column, undecoded
	// MayBeCut is set when nothing marks the end of the last field.
	MayBeCut bool
}

// A File is a dump that is being read.
type File struct {
	ctx    context.Context
	name   string
	lines  *lines // nil for a binary format
	number int    // of the current row, from 1
	format format
	row    Row
}

// Open starts to read rows in the named format or, if that is empty, in the
// one that the content shows. The stream stays the caller's to close.
func Open(ctx context.Context, in *input.Stream, formatName string) (*File, error) {
	f := &File{ctx: ctx, name: in.Name()}
	k := kindNamed(formatName)
	if k == nil {
		k = binaryKind(in.Peek())
	}
	var err error
	if k != nil && k.open != nil {
		f.format, err = k.open(in)
	} else {
		f.lines = newLines(in.Text())
		f.format, err = openText(f.lines, k)
	}
	if err != nil {
		return nil, f.Fail(err)
	}
	return f, nil
}

// Next returns the next row, or io.EOF.
func (f *File) Next() (*Row, error) {
	f.number++
	if f.lines != nil {
		f.lines.at = 0
	}
	err := f.ctx.Err()
	if err == nil {
		err = f.format.next(&f.row)
	}
	switch err {
	case nil:
		return &f.row, nil
	case io.EOF:
		return nil, io.EOF
	}
	return nil, f.FailRow(err)
}

// FailRow is Fail for a row that is malformed, as one is that a server error broke off.
func (f *File) FailRow(cause error) error {
	if f.lines != nil && f.ctx.Err() == nil {
		f.lines.at = cmp.Or(f.lines.at, f.lines.number)
		cause = blameServer(f.lines, cause)
	}
	return f.Fail(cause)
}

// Fail adds the file and the current line or row to a cause. After
// cancellation it returns the context's error.
func (f *File) Fail(cause error) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	place := f.name
	if f.lines != nil && f.lines.number > 0 {
		place = fmt.Sprintf("%s, line %d", f.name, cmp.Or(f.lines.at, f.lines.number))
	} else if f.number > 0 {
		place = fmt.Sprintf("%s, row %d", f.name, f.number)
	}
	return fmt.Errorf("%s: %w", place, cause)
}

// Cut marks a cause as the result of a file that ends too early.
func Cut(cause error) error { return input.Cut(cause) }

// Excerpt quotes the start of some input for a message.
func Excerpt(b []byte) string {
	const most = 60
	if len(b) > most {
		return fmt.Sprintf("%q...", b[:most])
	}
	return fmt.Sprintf("%q", b)
}
