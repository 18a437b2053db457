// Package rows streams the records of an exported table, whatever its
// compression and format. It splits rows into fields and leaves each field as
// it was written, so that a caller decodes only what it needs.
//
// A format is a file here with a [format] and a [Syntax], and a case in [recognise].
package rows

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const exportCommand = `clickhouse-client --query "SELECT * FROM system.trace_log FORMAT TSVWithNames" > trace_log.tsv`

// A Header describes rows. The pointer changes where the columns do, as in
// files that were concatenated.
type Header struct {
	Columns []string // as written
	Types   []string // ClickHouse's, where the file has them
	Syntax  Syntax
}

// Index returns the position of the first of the names that is a column, in any letter case, or -1.
func (h *Header) Index(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(h.Columns, func(c string) bool { return strings.EqualFold(strings.TrimSpace(c), name) }); i >= 0 {
			return i
		}
	}
	return -1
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

// A format reads the records of one kind of file.
type format interface {
	// next fills in the row, or returns io.EOF.
	next(*Row) error
}

// A File is a dump that is being read.
type File struct {
	ctx    context.Context
	name   string
	text   io.Closer
	lines  *lines
	format format
	row    Row
}

// Name returns what messages call the file at a path.
func Name(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// Open starts to read a file, or stdin for "-". Cancelling ctx ends a read
// that is waiting for input.
func Open(ctx context.Context, path string) (*File, error) {
	text := openText(ctx, path)
	f := &File{ctx: ctx, name: Name(path), text: text, lines: newLines(text)}
	var err error
	if f.format, err = recognise(f.lines); err != nil {
		f.Close()
		return nil, f.Fail(err)
	}
	return f, nil
}

func recognise(in *lines) (format, error) {
	first, err := in.peek()
	if err == io.EOF {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	if bytes.ContainsRune(bytes.TrimSpace(first), '\r') {
		return nil, errors.New("the lines end in a bare carriage return; convert them with tr '\\r' '\\n'")
	}
	if bytes.HasPrefix(bytes.TrimSpace(first), []byte(`{"`)) {
		return &jsonEachRow{in: in}, nil
	}
	if tsvHeader(first) != nil {
		return &tsv{in: in}, nil
	}
	return nil, fmt.Errorf("not a trace_log dump: %s is neither a JSONEachRow row nor a tab-separated header with a trace or symbols column", Excerpt(first))
}

// Next returns the next row, or io.EOF.
func (f *File) Next() (*Row, error) {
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
	return nil, f.Fail(err)
}

// Fail adds the file, the current line and the way to make a good dump to a
// cause. After cancellation it returns the context's error.
func (f *File) Fail(cause error) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	place := f.name
	if f.lines.number > 0 {
		place = fmt.Sprintf("%s, line %d", f.name, f.lines.number)
	}
	return fmt.Errorf("%s: %w; export a dump with: %s", place, cause, exportCommand)
}

// Close ends the read.
func (f *File) Close() { _ = f.text.Close() }

// Cut marks a cause as the result of a file that ends too early.
func Cut(cause error) error { return fmt.Errorf("the file is cut short: %w", cause) }

// Excerpt quotes the start of some input for a message.
func Excerpt(b []byte) string {
	const most = 60
	if len(b) > most {
		return fmt.Sprintf("%q...", b[:most])
	}
	return fmt.Sprintf("%q", b)
}
