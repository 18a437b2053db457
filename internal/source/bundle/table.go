package bundle

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/klauspost/compress/zstd"

	"github.com/chtrace/chtrace/internal/source/native"
)

// A table describes one of a bundle's tables, whose rows are of the type R in memory.
type table[R any] struct {
	name      string
	blockRows int // how many rows are written at a time
	columns   []column[R]
}

// A countingWriter counts the bytes written to it.
type countingWriter struct {
	io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.n += int64(len(p))
	return c.Writer.Write(p)
}

// A tableWriter compresses rows, a block at a time.
type tableWriter[R any] struct {
	out           *zstd.Encoder
	plain, stored countingWriter // before and after out
	blockRows     int64
	columns       []proto.InputColumn
	appends       []func(*R)
	resets        []proto.Resettable
	rows          int64
}

// create starts to write the table.
func (t table[R]) create(w io.Writer, level zstd.EncoderLevel) (*tableWriter[R], error) {
	tw := &tableWriter[R]{stored: countingWriter{Writer: w}, blockRows: int64(t.blockRows)}
	out, err := zstd.NewWriter(&tw.stored, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	tw.out = out
	tw.plain = countingWriter{Writer: out}
	for _, c := range t.columns {
		data, add := c.create()
		tw.columns = append(tw.columns, proto.InputColumn{Name: c.name, Data: data})
		tw.appends = append(tw.appends, add)
		tw.resets = append(tw.resets, data)
	}
	return tw, nil
}

func (w *tableWriter[R]) add(r *R) error {
	for _, add := range w.appends {
		add(r)
	}
	w.rows++
	if w.rows%w.blockRows == 0 {
		return w.flush()
	}
	return nil
}

// flush writes the pending rows as a block.
func (w *tableWriter[R]) flush() error {
	err := native.Write(&w.plain, w.columns...)
	for _, c := range w.resets {
		c.Reset()
	}
	return err
}

// close ends the table. Even an empty one gets a block, which records its columns.
func (w *tableWriter[R]) close() error {
	if w.rows == 0 || w.rows%w.blockRows != 0 {
		return cmp.Or(w.flush(), w.out.Close())
	}
	return w.out.Close()
}

// read visits a table's rows, of which there must be exactly the stated number. The row is reused.
func (t table[R]) read(ctx context.Context, compressed io.Reader, rows int64, b budget, visit func(*R) error) error {
	z, err := zstd.NewReader(compressed, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(2))
	if err != nil {
		return err
	}
	defer z.Close()
	blocks := native.NewReader(&budgetReader{Reader: z, budget: b})
	blocks.MaxBlockBytes = uint64(b.block)
	texts := &textPool{known: map[string]string{}}
	wrongCount := fmt.Errorf("it does not have the %d rows that the manifest states", rows)
	for left := rows; ; {
		block, err := blocks.Next()
		switch {
		case err == io.EOF && left == 0:
			return nil
		case err == io.EOF:
			return wrongCount
		case err == native.ErrTooLarge:
			return b.exceeded()
		case err != nil:
			return err
		case int64(block.Rows) > left:
			return wrongCount
		case block.Rows == 0 && rows > 0: // only an empty table has an empty block
			return wrongCount
		case ctx.Err() != nil:
			return ctx.Err()
		}
		left -= int64(block.Rows)
		if err := t.readBlock(block, texts, b, visit); err != nil {
			return err
		}
	}
}

func (t table[R]) readBlock(block *native.Block, texts *textPool, b budget, visit func(*R) error) error {
	columns, data, err := t.match(block)
	if err != nil {
		return err
	}
	var row R
	for i := range block.Rows {
		for j, c := range columns {
			c.load(&row, cell{Column: data[j], row: i, texts: texts})
		}
		if texts.size > b.texts {
			return b.exceeded()
		}
		if err := visit(&row); err != nil {
			return err
		}
	}
	return nil
}

// match returns the columns to load, and the block's data for each. It ignores the block's other columns.
func (t table[R]) match(block *native.Block) (columns []column[R], data []*native.Column, err error) {
	for _, c := range t.columns {
		found := block.Column(c.name)
		if c.load == nil || found == nil && c.optional {
			continue
		}
		want, _ := c.create()
		if found == nil || found.Type != string(want.Type()) {
			return nil, nil, fmt.Errorf("it has no column %s of type %s", c.name, want.Type())
		}
		columns = append(columns, c)
		data = append(data, found)
	}
	return columns, data, nil
}
