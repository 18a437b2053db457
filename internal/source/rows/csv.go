package rows

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
)

const csvNames = "CSV CSVWithNames CSVWithNamesAndTypes"

// csvRows reads fields that may be quoted. With tabs between them they are TSV that a spreadsheet saved.
type csvRows struct {
	heading
	in       *lines
	record   []byte
	source   bytes.Reader
	buffered *bufio.Reader
	parser   *csv.Reader
	values   []byte
}

func newCSV(in *lines, delimiter rune) *csvRows {
	c := &csvRows{in: in, heading: heading{syntax: &plainSyntax{}}}
	if delimiter == '\t' {
		c.syntax = &tsvSyntax{}
	}
	c.buffered = bufio.NewReader(&c.source)
	c.parser = csv.NewReader(c.buffered)
	c.parser.Comma, c.parser.FieldsPerRecord, c.parser.ReuseRecord, c.parser.TrimLeadingSpace = delimiter, -1, true, delimiter != '\t'
	return c
}

// csvFor returns nil unless the line begins a dump.
func csvFor(in *lines, line []byte) *csvRows {
	for _, delimiter := range ",;\t" {
		var row Row
		if c := newCSV(in, delimiter); c.split(&row, line) == nil && begins(c.syntax, row.Fields) {
			return c
		}
	}
	return nil
}

func startsCSV(line []byte) bool { return csvFor(nil, line) != nil }
func openCSV(in *lines) format   { return csvFor(in, in.current) }

func (c *csvRows) next(row *Row) error {
	for {
		line, err := c.in.next()
		if err != nil {
			return err
		}
		if skip, err := aside(c.in, line); err != nil {
			return err
		} else if skip {
			continue
		}
		if line, err = c.complete(line); err != nil {
			return err
		}
		if err := c.split(row, line); err != nil {
			return err
		}
		if len(bytes.TrimSpace(c.values)) == 0 {
			continue
		}
		row.MayBeCut = c.in.unended && !bytes.HasSuffix(line, []byte(`"`))
		if isRow, err := c.take(row); isRow || err != nil {
			return err
		}
	}
}

// complete adds lines until the quotes are closed.
func (c *csvRows) complete(line []byte) ([]byte, error) {
	quotes := bytes.Count(line, []byte(`"`))
	if quotes%2 == 0 {
		return line, nil
	}
	c.in.at = c.in.number
	for c.record = append(c.record[:0], line...); quotes%2 == 1; quotes += bytes.Count(line, []byte(`"`)) {
		var err error
		if line, err = c.in.nextAny(); err == io.EOF {
			if at := errorText.FindIndex(c.record); at != nil {
				return nil, serverError(c.record[at[0]:])
			}
			return nil, Cut(errors.New("a quote is not closed"))
		} else if err != nil {
			return nil, err
		}
		if c.record = append(append(c.record, '\n'), line...); len(c.record) > maxLine {
			return nil, errLongRow
		}
	}
	return c.record, nil
}

func (c *csvRows) split(row *Row, record []byte) error {
	if c.tooWide(record) {
		return errWideRow
	}
	c.source.Reset(record)
	c.buffered.Reset(&c.source)
	fields, err := c.parser.Read()
	if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
		err = parseErr.Err // without the parser's own count of lines
	}
	if err != nil {
		return fmt.Errorf("the row %s is not CSV: %v", Excerpt(record), err)
	}
	row.Fields, c.values = row.Fields[:0], c.values[:0]
	for _, field := range fields {
		c.values = append(c.values, field...)
		row.Fields = append(row.Fields, c.values[len(c.values)-len(field):])
	}
	return nil
}

// tooWide counts fields ahead of the parser, which takes some fifty bytes for each.
func (c *csvRows) tooWide(record []byte) bool {
	if len(record) < maxColumns {
		return false
	}
	delimiter, fields, quoted := []byte{byte(c.parser.Comma)}, 1, false
	for piece := range bytes.SplitSeq(record, []byte(`"`)) {
		if !quoted {
			fields += bytes.Count(piece, delimiter)
		}
		quoted = !quoted
	}
	return fields > maxColumns
}

// nullSign is NULL in the formats that are meant for people.
const nullSign = "ᴺᵁᴸᴸ"

// plainSyntax has scalars without escapes, and arrays as in TSV.
type plainSyntax struct{ arrays tsvSyntax }

func (*plainSyntax) Null(field []byte) bool {
	return string(field) == `\N` || string(field) == nullSign
}

func (s *plainSyntax) Text(field []byte) ([]byte, error) {
	if s.Null(field) {
		return nil, nil
	}
	return field, nil
}

func (s *plainSyntax) Elements(field []byte, each func([]byte) error) error {
	return s.arrays.Elements(field, each)
}
