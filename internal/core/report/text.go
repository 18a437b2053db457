package report

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

const (
	gap = "  "
	// narrowest is the width below which a column says nothing. Lines overflow instead.
	narrowest = 12
)

// screen ignores the locale, so that the same input gives the same bytes.
var screen = &runewidth.Condition{StrictEmojiNeutral: true}

// WriteText writes the tables with aligned columns. Nothing is cut or wrapped
// if width is 0. Notices are left to the caller, for stderr.
func (r *Report) WriteText(w io.Writer, width int) error {
	out := bufio.NewWriter(w)
	separator := ""
	for _, t := range r.Tables {
		if len(t.Rows) > 0 {
			out.WriteString(separator)
			t.writeText(out, width)
			separator = "\n"
		}
	}
	return out.Flush()
}

func (t *Table) writeText(out *bufio.Writer, width int) {
	if t.Title != "" {
		out.WriteString(safetext.Line(t.Title) + "\n")
	}
	var hidden []string
	rows := append([][]string{t.names()}, t.Rows...)
	widths, fits := t.widths(rows, width)
	for !fits {
		spare := slices.MaxFunc(t.Columns, func(a, b Column) int { return a.Spare - b.Spare })
		if spare.Spare == 0 {
			break
		}
		t, hidden = t.Without(slices.Index(t.Columns, spare)), append(hidden, spare.Name)
		rows = append([][]string{t.names()}, t.Rows...)
		widths, fits = t.widths(rows, width)
	}
	for _, row := range rows {
		cells, height := make([][]string, len(row)), 1
		for i, cell := range row {
			cells[i] = t.Columns[i].fit(safetext.Line(cell), widths[i])
			height = max(height, len(cells[i]))
		}
		for y := range height {
			line := make([]string, len(cells))
			for i, cell := range cells {
				if y < len(cell) {
					line[i] = cell[y]
				}
				if t.Columns[i].Right {
					line[i] = screen.FillLeft(line[i], widths[i])
				} else if i < len(cells)-1 {
					line[i] = screen.FillRight(line[i], widths[i])
				}
			}
			out.WriteString(strings.TrimRight(strings.Join(line, gap), " ") + "\n")
		}
	}
	if len(hidden) > 0 {
		out.WriteString("A wider window or a pipe also shows: " + strings.Join(hidden, ", ") + ".\n")
	}
}

// Without returns a copy of the table that lacks a column.
func (t *Table) Without(column int) *Table {
	rest := new(*t)
	rest.Columns, rest.Rows = slices.Delete(slices.Clone(t.Columns), column, column+1), nil
	for _, row := range t.Rows {
		rest.Rows = append(rest.Rows, slices.Delete(slices.Clone(row), column, column+1))
	}
	return rest
}

// widths narrows the widest of the columns that allow it, until a line fits.
func (t *Table) widths(rows [][]string, limit int) (widths []int, fits bool) {
	widths = make([]int, len(t.Columns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], screen.StringWidth(safetext.Line(cell)))
		}
	}
	total := len(gap) * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; limit > 0 && total > limit; total-- {
		widest := -1
		for i, c := range t.Columns {
			if c.Fit != Keep && widths[i] > narrowest && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return widths, false
		}
		widths[widest]--
	}
	return widths, true
}

func (c Column) fit(cell string, width int) (lines []string) {
	if c.Fit == Cut {
		return []string{screen.Truncate(cell, width, "…")}
	}
	for screen.StringWidth(cell) > width {
		line := screen.Truncate(cell, width, "")
		if space := strings.LastIndexByte(cell[:len(line)+1], ' '); space > 0 {
			line = cell[:space]
		}
		lines, cell = append(lines, line), strings.TrimLeft(cell[len(line):], " ")
	}
	return append(lines, cell)
}
