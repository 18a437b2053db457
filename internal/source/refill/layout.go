package refill

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/chtrace/chtrace/internal/source/rows"
)

// A gap is what follows a piece of a stored row.
type gap byte

const (
	symbolsGap gap = iota
	linesGap
	endOfRow
)

// A layout encodes the rows of one header. It adds the two columns where they are missing.
type layout struct {
	header       *rows.Header
	encoding     rows.Encoding
	names, types []string
	gaps         map[int]gap
	before       [][]byte // the punctuation and key ahead of each field
	fields       []func(dst, field []byte) ([]byte, error)
	piece        []byte
}

func newLayout(h *rows.Header, encoding rows.Encoding) *layout {
	l := &layout{header: h, encoding: encoding, names: slices.Clone(h.Columns), types: slices.Clone(h.Types), gaps: map[int]gap{}}
	for g, name := range []string{symbolsGap: "symbols", linesGap: "lines"} {
		i := h.Index(name)
		if i < 0 {
			i, l.names = len(l.names), append(l.names, name)
			if l.types != nil {
				l.types = append(l.types, "Array(LowCardinality(String))")
			}
		}
		l.gaps[i] = gap(g)
	}
	for i := range h.Columns {
		l.fields = append(l.fields, encoding.Column(h, i))
	}
	for i, name := range l.names {
		var before []byte
		switch {
		case encoding == rows.JSONEachRow && i == 0:
			before = append(encoding.AppendString([]byte{'{'}, name), ':')
		case encoding == rows.JSONEachRow:
			before = append(encoding.AppendString([]byte{','}, name), ':')
		case i > 0:
			before = []byte{'\t'}
		}
		l.before = append(l.before, before)
	}
	return l
}

// heading returns the lines above the rows.
func (l *layout) heading() (text []byte) {
	for _, line := range [][]string{l.names, l.types} {
		if l.encoding == rows.TSV && line != nil {
			for i, s := range line {
				text = l.encoding.AppendString(append(text, l.before[i]...), s)
			}
			text = append(text, '\n')
		}
	}
	return text
}

// appendRecord stores a row as pieces of finished text, each with its length and the gap after it.
func (l *layout) appendRecord(dst []byte, row *rows.Row) (_ []byte, err error) {
	end := func(g gap) {
		dst = append(append(binary.AppendUvarint(dst, uint64(len(l.piece))), l.piece...), byte(g))
		l.piece = l.piece[:0]
	}
	for i, before := range l.before {
		l.piece = append(l.piece, before...)
		if g, ok := l.gaps[i]; ok {
			end(g)
		} else if l.piece, err = l.fields[i](l.piece, row.Fields[i]); err != nil {
			return nil, err
		}
	}
	if l.encoding == rows.JSONEachRow {
		l.piece = append(l.piece, '}')
	}
	l.piece = append(l.piece, '\n')
	end(endOfRow)
	return dst, nil
}

// readRecord appends a stored row to line, with its gaps filled.
func readRecord(in *bufio.Reader, line []byte, fill func([]byte, gap) []byte) ([]byte, error) {
	for {
		n, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		start, end := len(line), len(line)+int(n)
		line = slices.Grow(line, int(n)+1)[:end+1]
		if _, err := io.ReadFull(in, line[start:]); err != nil {
			return nil, err
		}
		g := gap(line[end])
		if line = line[:end]; g == endOfRow {
			return line, nil
		}
		line = fill(line, g)
	}
}
