package rows

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/chtrace/chtrace/internal/core/human"
)

// A heading follows the lines of names and of types in a format whose rows are bare lists of fields.
type heading struct {
	syntax     Syntax
	header     *Header
	stack      int // the position of a column that holds an array in every row
	afterNames bool
}

// maxColumns is far above any table's, and bounds the work on a line that is no header.
const maxColumns = 4096

var errWideRow = fmt.Errorf("the row has more than the limit of %d columns", maxColumns)

// endsInCount tells a folded stack with a function called trace from a header with semicolons.
var endsInCount = regexp.MustCompile(`(^|\s)\d+$`)

// namesOf returns nil unless the fields are the names of a dump's columns.
func namesOf(s Syntax, fields [][]byte) *Header {
	if len(fields) == 0 || len(fields) > maxColumns {
		return nil
	}
	h := &Header{Syntax: s, Columns: texts(s, fields)}
	if !h.hasStacks() || endsInCount.MatchString(h.Columns[len(fields)-1]) {
		return nil
	}
	return h
}

func texts(s Syntax, fields [][]byte) (list []string) {
	for _, field := range fields {
		text, _ := s.Text(field) // an array is no name
		list = append(list, strings.TrimSpace(string(text)))
	}
	return list
}

func begins(s Syntax, fields [][]byte) bool {
	return namesOf(s, fields) != nil || layoutOf(s, fields) != nil
}

// take reports whether the fields are a row of data, and if so gives it its header.
func (h *heading) take(row *Row) (bool, error) {
	fields := row.Fields
	if len(fields) > maxColumns {
		return false, errWideRow
	}
	if h.header == nil || len(fields) != len(h.header.Columns) || !bytes.HasPrefix(fields[h.stack], []byte("[")) {
		if names := namesOf(h.syntax, fields); names != nil && !hasArray(fields) {
			h.header, h.stack, h.afterNames = names, names.Index("trace", "symbols"), true
			return false, nil
		}
		// Only a first row may choose a layout, for a cut row can fit an older one.
		if h.header == nil {
			if h.header = layoutOf(h.syntax, fields); h.header == nil {
				return false, fmt.Errorf("%w: the first row is neither a header with a trace or symbols column nor of a known SELECT * layout", ErrUnknown)
			}
			h.stack = h.header.Index("trace")
		}
		if len(fields) != len(h.header.Columns) {
			return false, h.misfit(row)
		}
		if types := texts(h.syntax, fields); h.afterNames && strings.HasPrefix(types[h.stack], "Array(") {
			h.header.Types, h.afterNames = types, false
			return false, nil
		}
	}
	row.Header, h.afterNames = h.header, false
	return true, nil
}

func hasArray(fields [][]byte) bool {
	for _, field := range fields {
		if bytes.HasPrefix(bytes.TrimLeft(field, `" `), []byte("[")) {
			return true
		}
	}
	return false
}

func (h *heading) misfit(row *Row) error {
	got, want := len(row.Fields), len(h.header.Columns)
	err := fmt.Errorf("the dump has %s but the row %s has %d", human.Count(want, "column"), Excerpt(bytes.Join(row.Fields, []byte(" "))), got)
	if row.MayBeCut && got < want {
		return Cut(err)
	}
	return err
}
