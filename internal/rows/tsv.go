package rows

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/chtrace/chtrace/internal/notice"
)

// tsv reads TSVWithNames and TSVWithNamesAndTypes.
type tsv struct {
	in          *lines
	header      *Header
	headerLine  []byte
	afterHeader bool
}

// tsvHeader returns nil unless the line is the header of a dump.
func tsvHeader(line []byte) *Header {
	const longest = 1 << 20
	if len(line) > longest {
		return nil
	}
	h := &Header{Syntax: &tsvSyntax{}}
	for name := range bytes.SplitSeq(line, []byte("\t")) {
		h.Columns = append(h.Columns, string(appendUnescaped(nil, name)))
	}
	if !h.hasStacks() {
		return nil
	}
	return h
}

func (t *tsv) next(row *Row) error {
	for {
		line, err := t.in.next()
		if err != nil {
			return err
		}
		fits := t.header != nil && splitTabs(row, line, len(t.header.Columns))
		if !fits || bytes.Equal(line, t.headerLine) {
			h := tsvHeader(line)
			if h == nil {
				return t.misfit(line)
			}
			t.header, t.headerLine, t.afterHeader = h, bytes.Clone(line), true
			continue
		}
		if t.afterHeader {
			t.afterHeader = false
			if isTypes := bytes.HasPrefix(row.Fields[t.header.Index("trace", "symbols")], []byte("Array(")); isTypes {
				t.header.Types = nil
				for _, field := range row.Fields {
					t.header.Types = append(t.header.Types, string(appendUnescaped(nil, field)))
				}
				continue
			}
		}
		row.Header, row.MayBeCut = t.header, t.in.unended
		return nil
	}
}

func (t *tsv) misfit(line []byte) error {
	got, want := bytes.Count(line, []byte("\t"))+1, len(t.header.Columns)
	err := fmt.Errorf("the header has %s but the row %s has %d", notice.Count(want, "column"), Excerpt(line), got)
	if t.in.unended && got < want {
		return Cut(err)
	}
	return err
}

// splitTabs sets the row's fields, and reports whether the line has exactly n.
func splitTabs(row *Row, line []byte, n int) bool {
	fields := row.Fields[:0]
	for range n - 1 {
		i := bytes.IndexByte(line, '\t')
		if i < 0 {
			return false
		}
		fields, line = append(fields, line[:i]), line[i+1:]
	}
	row.Fields = append(fields, line)
	return bytes.IndexByte(line, '\t') < 0
}

// tsvSyntax decodes ClickHouse's Escaped rule. Strings within an array are
// quoted, and escaped only once.
type tsvSyntax struct{ scratch []byte }

func (*tsvSyntax) Null(field []byte) bool { return string(field) == `\N` }

func (s *tsvSyntax) Text(field []byte) ([]byte, error) {
	if s.Null(field) {
		return nil, nil
	}
	return s.unescape(field), nil
}

func (s *tsvSyntax) unescape(b []byte) []byte {
	if bytes.IndexByte(b, '\\') < 0 {
		return b
	}
	s.scratch = appendUnescaped(s.scratch[:0], b)
	return s.scratch
}

var errNoArray = errors.New("not a complete array")

func (s *tsvSyntax) Elements(field []byte, each func([]byte) error) error {
	rest := bytes.TrimSpace(field)
	if len(rest) < 2 || rest[0] != '[' || rest[len(rest)-1] != ']' {
		return errNoArray
	}
	rest = bytes.TrimSpace(rest[1 : len(rest)-1])
	for more := len(rest) > 0; more; {
		var element []byte
		if rest = bytes.TrimSpace(rest); len(rest) > 0 && rest[0] == '\'' {
			end := closingQuote(rest)
			if end < 0 {
				return errNoArray
			}
			element = s.unescape(rest[1:end])
			if rest, more = bytes.CutPrefix(bytes.TrimSpace(rest[end+1:]), []byte(",")); !more && len(rest) > 0 {
				return errNoArray
			}
		} else {
			element, rest, more = bytes.Cut(rest, []byte(","))
			if element = bytes.TrimSpace(element); len(element) == 0 {
				return errNoArray
			} else if string(element) == "NULL" {
				element = nil
			}
		}
		if err := each(element); err != nil {
			return err
		}
	}
	return nil
}

// closingQuote returns the index of the quote that matches b[0], or -1.
func closingQuote(b []byte) int {
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '\'':
			return i
		}
	}
	return -1
}

var controls = map[byte]byte{'0': 0, 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnescaped undoes the escapes that ClickHouse writes.
func appendUnescaped(dst, b []byte) []byte {
	for {
		i := bytes.IndexByte(b, '\\')
		if i < 0 || i == len(b)-1 {
			return append(dst, b...)
		}
		c := b[i+1]
		if control, ok := controls[c]; ok {
			c = control
		}
		dst, b = append(append(dst, b[:i]...), c), b[i+2:]
	}
}
