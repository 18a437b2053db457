package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

var (
	rowTitle = regexp.MustCompile(`^(\s*)(Row \d+|Totals|Min|Max):\s*$`)
	rule     = regexp.MustCompile(`^\s*(─+|-+)\s*$`)
	// A column's name is a word or a call. A frame has no colon and space after one.
	fieldStart = regexp.MustCompile(`^([A-Za-z_][\w.]*(?:\(.*?\))?):(?:[ \t\x{a0}]+|$)`)
	numberTip  = regexp.MustCompile(`^(-?\d+) +-- [-\d.]+ \w+$`)
	colour     = regexp.MustCompile(`\x1b\[[\d;]*m`)
)

// maxRowLines leaves room for the deepest stack, with a name and a place for each frame.
const maxRowLines = maxColumns + 2*MaxFrames

func startsVertical(line []byte) bool { return rowTitle.Match(colour.ReplaceAll(line, nil)) }

// vertical reads a row as lines of names and values, which may run over several lines.
type vertical struct {
	in     *lines
	syntax plainSyntax
	header *Header
	names  []string // of the latest row, as written
}

func openVertical(in *lines) format { return &vertical{in: in} }

func (v *vertical) next(row *Row) error {
	for {
		line, err := v.in.next()
		if err != nil {
			return err
		}
		title := rowTitle.FindStringSubmatch(string(withoutColour(line)))
		if title == nil {
			// Between results stands whatever was typed, but a field there has lost its row.
			if _, err := aside(v.in, line); err != nil {
				return err
			} else if name := fieldStart.FindSubmatch(line); name != nil && slices.Contains(v.names, string(name[1])) {
				return fmt.Errorf("%s belongs to no row", Excerpt(line))
			}
			continue
		}
		start := v.in.number
		names, ended, err := v.fields(row, title[1])
		if err != nil {
			return err
		} else if !strings.HasPrefix(title[2], "Row") {
			continue
		}
		v.in.at = start
		if !ended && (len(names) == 0 || title[2] != "Row 1" && len(names) < len(v.names)) {
			text := bytes.Join(row.Fields, nil)
			if at := errorText.FindIndex(text); at != nil {
				return serverError(text[at[0]:])
			}
			return Cut(errors.New("the last row lacks some columns"))
		}
		v.names, row.MayBeCut = names, !ended && v.in.unended
		h := &Header{Syntax: &v.syntax, Columns: slices.Clone(names)}
		if unpackStack(h, row); !h.hasStacks() {
			return noStacks(names)
		}
		if v.header == nil || !slices.Equal(v.header.Columns, h.Columns) {
			v.header = h
		}
		row.Header = v.header
		return nil
	}
}

func withoutColour(line []byte) []byte {
	if bytes.IndexByte(line, '\x1b') < 0 {
		return line
	}
	return colour.ReplaceAll(line, nil)
}

// fields reads one row, and reports whether something followed it.
func (v *vertical) fields(row *Row, indent string) (names []string, ended bool, err error) {
	row.Fields = row.Fields[:0]
	for size, start := 0, v.in.number; !ended; {
		line, err := v.in.nextAny()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, false, err
		} else if size += len(line) + 1; size > maxLine {
			return nil, false, errLongRow
		} else if len(names) > maxColumns {
			return nil, false, errWideRow
		} else if v.in.number-start > maxRowLines {
			return nil, false, fmt.Errorf("the row has more than the limit of %d lines", maxRowLines)
		}
		line = bytes.TrimPrefix(withoutColour(line), []byte(indent))
		if rowTitle.Match(line) {
			v.in.unread()
			ended = true
		} else if name := fieldStart.FindSubmatch(line[:min(len(line), 1024)]); name != nil && !errorStart.Match(line) && !chatter.Match(line) {
			if slices.Contains(names, string(name[1])) {
				return nil, false, fmt.Errorf("the row has the column %s twice, so a line such as \"Row 2:\" is missing", name[1])
			}
			names, row.Fields = append(names, string(name[1])), append(row.Fields, bytes.Clone(line[len(name[0]):]))
		} else if ended, err = aside(v.in, line); err != nil {
			return nil, false, err
		} else if last := len(names) - 1; !ended && last >= 0 {
			row.Fields[last] = append(append(row.Fields[last], '\n'), line...)
		} else if !ended && len(bytes.TrimSpace(line)) > 0 && !rule.Match(line) {
			return nil, false, fmt.Errorf("%s is not a column's name and value", Excerpt(line))
		}
	}
	for i, field := range row.Fields {
		row.Fields[i] = bytes.TrimRight(field, " \t\n")
		if number := numberTip.FindSubmatch(row.Fields[i]); number != nil {
			row.Fields[i] = number[1]
		}
	}
	return names, ended, nil
}
