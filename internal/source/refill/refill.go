// Package refill copies a dump's rows with their symbols and lines columns filled in.
//
// Names are known only once every stack has been seen, since the load address
// is inferred from all of them. So rows wait in a temporary file, already
// encoded, with two gaps each. The input is read once, and may be a pipe.
package refill

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/source/files"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// A Copy is rows that wait for their names. Resolve its Trace, then write it.
type Copy struct {
	Trace *chtrace.Trace
	Rows  int64

	encoding rows.Encoding
	first    *layout
	spool    *os.File
}

// Read stores the selected rows. The caller must close the copy.
func Read(ctx context.Context, src files.Source, sel chtrace.Selection, encoding rows.Encoding) (_ *Copy, err error) {
	c := &Copy{encoding: encoding}
	if c.spool, err = os.CreateTemp("", "chtrace-rows-"); err != nil {
		return nil, spoolError(err)
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	out := s2.NewWriter(c.spool)
	var l *layout
	var record []byte
	c.Trace, err = src.ReadRows(ctx, sel, func(row *rows.Row, e *chtrace.Event) (err error) {
		if l == nil || l.header != row.Header {
			l = newLayout(row.Header, encoding)
			if c.first == nil {
				c.first = l
			} else if encoding == rows.TSV && !slices.Equal(l.names, c.first.names) {
				return errors.New("the inputs have different columns, which one TSV file cannot hold. Write a .jsonl file instead")
			}
		}
		if record, err = l.appendRecord(binary.AppendUvarint(record[:0], uint64(e.Stack.ID)), row); err != nil {
			return err
		}
		c.Rows++
		_, err = out.Write(record)
		return spoolError(err)
	})
	if closeErr := out.Close(); err == nil {
		err = spoolError(closeErr)
	}
	if err == nil && c.Rows == 0 {
		err = errors.New("no rows match the selection")
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the rows in a temporary file: %w. Set TMPDIR to a folder with room", err)
}

// Close removes the temporary file.
func (c *Copy) Close() {
	c.spool.Close()
	os.Remove(c.spool.Name())
}

// Format is the name under which ClickHouse reads what Write writes.
func (c *Copy) Format() string {
	switch {
	case c.encoding == rows.JSONEachRow:
		return "JSONEachRow"
	case c.first.types != nil:
		return "TSVWithNamesAndTypes"
	}
	return "TSVWithNames"
}

// Write writes the rows in the order in which they were read.
func (c *Copy) Write(w io.Writer) error {
	if _, err := c.spool.Seek(0, io.SeekStart); err != nil {
		return spoolError(err)
	}
	in, out := bufio.NewReader(s2.NewReader(c.spool)), bufio.NewWriterSize(w, 256<<10)
	out.Write(c.first.heading())
	names := namer{encoding: c.encoding, entries: map[*chtrace.Frame][2][]byte{}}
	var line []byte
	for range c.Rows {
		id, err := binary.ReadUvarint(in)
		if err != nil {
			return spoolError(err)
		}
		line, err = readRecord(in, line[:0], func(line []byte, g gap) []byte { return names.appendArray(line, c.Trace.Stacks[id], g) })
		if err != nil {
			return spoolError(err)
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

// A namer writes the two arrays as the server does: one entry for each
// address, with the function that holds it and its innermost source line.
type namer struct {
	encoding rows.Encoding
	view     frames.View
	entries  map[*chtrace.Frame][2][]byte
}

func (n *namer) appendArray(dst []byte, s *chtrace.Stack, g gap) []byte {
	dst = append(dst, '[')
	for i, f := range s.Frames {
		entry, ok := n.entries[f]
		if !ok {
			var symbol, place string
			if len(f.Lines) > 0 {
				symbol = n.view.Function(frames.Symbol(f)).Full()
				if inner := f.Lines[0]; inner.File != "" {
					place = inner.File + ":" + strconv.Itoa(inner.Line)
				}
			}
			entry = [2][]byte{symbolsGap: n.encoding.Element(symbol), linesGap: n.encoding.Element(place)}
			n.entries[f] = entry
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, entry[g]...)
	}
	return append(dst, ']')
}
