package rows

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

// An Encoding writes fields in a format that ClickHouse can insert.
type Encoding int

// The encodings.
const (
	JSONEachRow Encoding = iota
	TSV
)

// numberColumns are the columns of trace_log that hold integers. They stand in for the types that a file lacks.
var numberColumns = []string{"timestamp_ns", "revision", "cpu_id", "thread_id", "thread_number", "trace", "size", "ptr",
	"increment", "function_id", "duration_nanoseconds"}

var (
	numberType = regexp.MustCompile(`^(\w+\()*U?Int\d+\)*$`)
	integer    = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
)

// Column returns a function that appends a field of a header's column in this
// encoding. A field that is in it already is copied unchanged.
func (e Encoding) Column(h *Header, column int) func(dst, field []byte) ([]byte, error) {
	if _, fromTSV := h.Syntax.(*tsvSyntax); fromTSV && e == TSV {
		return func(dst, field []byte) ([]byte, error) { return append(dst, field...), nil }
	}
	c := &columnEncoder{encoding: e, name: h.Columns[column], syntax: h.Syntax}
	_, c.fromJSON = h.Syntax.(jsonSyntax)
	if h.Types != nil {
		c.numbers = numberType.MatchString(h.Types[column])
		c.array = strings.HasPrefix(h.Types[column], "Array(")
	} else {
		c.numbers = slices.Contains(numberColumns, plainName(c.name))
		c.array = plainName(c.name) == "trace"
	}
	return c.append
}

// A columnEncoder converts the fields of one column from a file's syntax to an encoding.
type columnEncoder struct {
	encoding Encoding
	name     string
	syntax   Syntax
	fromJSON bool
	numbers  bool // whether the column holds integers, or arrays of them
	array    bool
}

func (c *columnEncoder) append(dst, field []byte) ([]byte, error) {
	if c.syntax.Null(field) {
		if c.encoding == TSV {
			return append(dst, `\N`...), nil
		}
		return append(dst, "null"...), nil
	}
	if c.encoding == JSONEachRow && c.fromJSON {
		// The Strings formats quote an array, and indented JSON spreads one over lines.
		quotedArray := c.array && field[0] == '"'
		if !quotedArray && !bytes.Contains(field, []byte("\n")) {
			return append(dst, field...), nil
		}
	}
	var err error
	if c.array || c.fromJSON && field[0] == '[' {
		dst, err = c.appendArray(dst, field)
	} else {
		dst, err = c.appendScalar(dst, field)
	}
	if err != nil {
		return nil, fmt.Errorf("column %s holds %s, which cannot be written in another format: %w",
			c.name, Excerpt(field), err)
	}
	return dst, nil
}

func (c *columnEncoder) isNumber(text []byte) bool { return c.numbers && integer.Match(text) }

func (c *columnEncoder) appendScalar(dst, field []byte) ([]byte, error) {
	text, err := c.syntax.Text(field)
	if c.isNumber(text) {
		return append(dst, text...), err
	}
	return c.encoding.AppendString(dst, string(text)), err
}

func (c *columnEncoder) appendArray(dst, field []byte) ([]byte, error) {
	dst = append(dst, '[')
	start := len(dst)
	err := c.syntax.Elements(field, func(text []byte) error {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if c.isNumber(text) {
			dst = append(dst, text...)
		} else {
			dst = c.encoding.appendElement(dst, string(text))
		}
		return nil
	})
	return append(dst, ']'), err
}

// AppendString appends a string field.
func (e Encoding) AppendString(dst []byte, s string) []byte {
	if e == TSV {
		return append(dst, safetext.Backslashed(s)...)
	}
	// As in ClickHouse's own JSONEachRow, invalid UTF-8 passes through, so that an insert restores it.
	dst = append(dst, '"')
	for s != "" {
		valid := validPrefix(s)
		quoted, _ := safetext.JSON(s[:valid]) // a string always encodes
		dst = append(dst, quoted[1:len(quoted)-1]...)
		s = s[valid:]
		if s != "" {
			dst = append(dst, s[0])
			s = s[1:]
		}
	}
	return append(dst, '"')
}

// validPrefix returns the number of bytes before the first one that is not valid UTF-8.
func validPrefix(s string) int {
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd") {
			return i
		}
	}
	return len(s)
}

// appendElement appends a string within an array.
func (e Encoding) appendElement(dst []byte, s string) []byte {
	if e != TSV {
		return e.AppendString(dst, s)
	}
	dst = append(dst, '\'')
	dst = e.AppendString(dst, s)
	return append(dst, '\'')
}

// Element returns a string as it is written inside an array.
func (e Encoding) Element(s string) []byte { return e.appendElement(nil, s) }
