// Package report writes a command's findings for a terminal, a ticket or a script.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A Report is one set of findings, laid out for people and for scripts.
type Report struct {
	Tables []Table
	// Data is the JSON form. It must encode as an object without the key "notices", or be nil.
	Data    any
	Notices []chtrace.Notice
}

// A Table is rows of text, which may be anyone's. Without rows it is left out.
type Table struct {
	Title   string // may be empty
	Columns []Column
	Rows    [][]string // a cell for each column
}

// A Column says how its cells are shown.
type Column struct {
	Name  string
	Right bool // aligned for numbers
	Fit   Fit
	// Spare columns, those above 0, are hidden where cutting is not enough: the highest first.
	Spare int
}

// A Fit says what becomes of a column's cells on a terminal that is too narrow.
type Fit uint8

// The ways to fit a cell.
const (
	Keep Fit = iota // for numbers, and for what people copy
	Cut             // loses its end
	Wrap            // continues on further lines
)

// WriteJSON writes Data with the key "notices" added, which is never null.
func (r *Report) WriteJSON(w io.Writer) error {
	object := []byte("{}")
	if r.Data != nil {
		var err error
		object, err = safetext.JSON(r.Data)
		if err != nil {
			return err
		}
	}
	object, ok := bytes.CutSuffix(object, []byte("}"))
	if !ok {
		return fmt.Errorf("a report's data must be a JSON object, not %T", r.Data)
	}
	if len(object) > len("{") {
		object = append(object, ',')
	}
	notices, err := safetext.JSON(append([]chtrace.Notice{}, r.Notices...))
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := json.Indent(&out, fmt.Appendf(object, "\"notices\":%s}\n", notices), "", "  "); err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}

// header returns the names of the columns.
func (t *Table) header() (names []string) {
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	return names
}
