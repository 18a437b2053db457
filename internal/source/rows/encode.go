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

// numberColumns are those of trace_log that hold integers. They type the files that have no types.
var numberColumns = []string{"timestamp_ns", "revision", "cpu_id", "thread_id", "thread_number", "trace", "size", "ptr",
	"increment", "function_id", "duration_nanoseconds"}

var (
	numberType = regexp.MustCompile(`^(\w+\()*U?Int\d+\)*$`)
	integer    = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
)

// Column returns a function that appends a field of a header's column in this
// encoding. A field that is in it already is copied unchanged.
func (e Encoding) Column(h *Header, column int) func(dst, field []byte) ([]byte, error) {
	_, fromTSV := h.Syntax.(*tsvSyntax)
	_, fromJSON := h.Syntax.(jsonSyntax)
	if e == TSV && fromTSV {
		return func(dst, field []byte) ([]byte, error) { return append(dst, field...), nil }
	}
	name := plainName(h.Columns[column])
	numbers, array := slices.Contains(numberColumns, name), name == "trace"
	if h.Types != nil {
		numbers, array = numberType.MatchString(h.Types[column]), strings.HasPrefix(h.Types[column], "Array(")
	}
	value := func(dst, text []byte, appendString func([]byte, string) []byte) []byte {
		if numbers && integer.Match(text) {
			return append(dst, text...)
		}
		return appendString(dst, string(text))
	}
	return func(dst, field []byte) ([]byte, error) {
		if h.Syntax.Null(field) {
			return append(dst, [...]string{JSONEachRow: "null", TSV: `\N`}[e]...), nil
		}
		// The Strings formats quote an array, and indented JSON spreads one over lines.
		if e == JSONEachRow && fromJSON && (!array || field[0] != '"') && !bytes.Contains(field, []byte("\n")) {
			return append(dst, field...), nil
		}
		var err error
		if array || fromJSON && field[0] == '[' {
			dst = append(dst, '[')
			start := len(dst)
			err = h.Syntax.Elements(field, func(text []byte) error {
				if len(dst) > start {
					dst = append(dst, ',')
				}
				dst = value(dst, text, e.appendElement)
				return nil
			})
			dst = append(dst, ']')
		} else {
			var text []byte
			text, err = h.Syntax.Text(field)
			dst = value(dst, text, e.AppendString)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s holds %s, which cannot be written in another format: %w", h.Columns[column], Excerpt(field), err)
		}
		return dst, nil
	}
}

// AppendString appends a string field.
func (e Encoding) AppendString(dst []byte, s string) []byte {
	if e == TSV {
		return append(dst, safetext.Backslashed(s)...)
	}
	// As in ClickHouse's own JSONEachRow, invalid UTF-8 passes through, so that an insert restores it.
	dst = append(dst, '"')
	for s != "" {
		valid := len(s)
		for i, r := range s {
			if r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd") {
				valid = i
				break
			}
		}
		text, _ := safetext.JSON(s[:valid]) // a string always encodes
		next := min(valid+1, len(s))
		dst, s = append(append(dst, text[1:len(text)-1]...), s[valid:next]...), s[next:]
	}
	return append(dst, '"')
}

func (e Encoding) appendElement(dst []byte, s string) []byte {
	if e == TSV {
		return append(e.AppendString(append(dst, '\''), s), '\'')
	}
	return e.AppendString(dst, s)
}

// Element returns a string as it is written inside an array.
func (e Encoding) Element(s string) []byte { return e.appendElement(nil, s) }
