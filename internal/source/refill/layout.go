package refill

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/chtrace/chtrace/internal/source/rows"
)

// A stored row is a series of pieces of finished text. Each is preceded by its length,
// and followed by a gap, which says what must be written after it.
type gap byte

const (
	symbolsGap gap = iota
	linesGap
	endOfRow
)

// A layout encodes the rows of one header. It adds the columns symbols and lines where they are missing.
type layout struct {
	header   *rows.Header
	encoding rows.Encoding
	// names and types are those of the output. types is nil if the input has none.
	names, types []string

	// These are indexed by the output's columns.
	gaps     map[int]gap
	prefixes [][]byte // the punctuation and key ahead of each field
	encoders []func(dst, field []byte) ([]byte, error)

	piece []byte
}

func newLayout(h *rows.Header, encoding rows.Encoding) *layout {
	l := &layout{
		header:   h,
		encoding: encoding,
		names:    slices.Clone(h.Columns),
		types:    slices.Clone(h.Types),
		gaps:     map[int]gap{},
	}
	l.addGap("symbols", symbolsGap)
	l.addGap("lines", linesGap)
	for i := range h.Columns {
		l.encoders = append(l.encoders, encoding.Column(h, i))
	}
	for i := range l.names {
		l.prefixes = append(l.prefixes, l.prefix(i))
	}
	return l
}

// addGap leaves a column to be filled in later. It is added at the end if the input lacks it.
func (l *layout) addGap(name string, g gap) {
	i := l.header.Index(name)
	if i < 0 {
		i = len(l.names)
		l.names = append(l.names, name)
		if l.types != nil {
			l.types = append(l.types, "Array(LowCardinality(String))")
		}
	}
	l.gaps[i] = g
}

func (l *layout) prefix(column int) []byte {
	if l.encoding == rows.TSV {
		if column == 0 {
			return nil
		}
		return []byte{'\t'}
	}
	prefix := []byte{','}
	if column == 0 {
		prefix = []byte{'{'}
	}
	prefix = l.encoding.AppendString(prefix, l.names[column])
	return append(prefix, ':')
}

// headerLines returns the lines of names and of types, which only TSV has.
func (l *layout) headerLines() []byte {
	if l.encoding != rows.TSV {
		return nil
	}
	var text []byte
	for _, line := range [][]string{l.names, l.types} {
		if line == nil {
			continue
		}
		for i, s := range line {
			text = append(text, l.prefixes[i]...)
			text = l.encoding.AppendString(text, s)
		}
		text = append(text, '\n')
	}
	return text
}

// appendStored appends a row in its stored form.
func (l *layout) appendStored(dst []byte, row *rows.Row) ([]byte, error) {
	for i, prefix := range l.prefixes {
		l.piece = append(l.piece, prefix...)
		if g, isGap := l.gaps[i]; isGap {
			dst = l.endPiece(dst, g)
			continue
		}
		var err error
		l.piece, err = l.encoders[i](l.piece, row.Fields[i])
		if err != nil {
			return nil, err
		}
	}
	if l.encoding == rows.JSONEachRow {
		l.piece = append(l.piece, '}')
	}
	l.piece = append(l.piece, '\n')
	return l.endPiece(dst, endOfRow), nil
}

// endPiece moves the current piece to dst.
func (l *layout) endPiece(dst []byte, g gap) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(l.piece)))
	dst = append(dst, l.piece...)
	l.piece = l.piece[:0]
	return append(dst, byte(g))
}

// readStored appends a stored row to line. fill appends the text of a gap.
func readStored(in *bufio.Reader, line []byte, fill func([]byte, gap) []byte) ([]byte, error) {
	for {
		size, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		// The piece and its gap are read at once.
		start := len(line)
		end := start + int(size)
		line = slices.Grow(line, int(size)+1)[:end+1]
		if _, err := io.ReadFull(in, line[start:]); err != nil {
			return nil, err
		}
		g := gap(line[end])
		line = line[:end]
		if g == endOfRow {
			return line, nil
		}
		line = fill(line, g)
	}
}
