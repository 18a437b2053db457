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

// A table is the layout of the rows R.
type table[R any] struct {
	name      string
	blockRows int
	columns   []column[R]
}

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

func (t table[R]) create(w io.Writer, level zstd.EncoderLevel) (*tableWriter[R], error) {
	tw := &tableWriter[R]{stored: countingWriter{Writer: w}, blockRows: int64(t.blockRows)}
	out, err := zstd.NewWriter(&tw.stored, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1))
	tw.out, tw.plain.Writer = out, out
	for _, c := range t.columns {
		data, add := c.open()
		tw.columns = append(tw.columns, proto.InputColumn{Name: c.name, Data: data})
		tw.appends, tw.resets = append(tw.appends, add), append(tw.resets, data)
	}
	return tw, err
}

func (w *tableWriter[R]) add(r *R) error {
	for _, add := range w.appends {
		add(r)
	}
	if w.rows++; w.rows%w.blockRows == 0 {
		return w.flush()
	}
	return nil
}

func (w *tableWriter[R]) flush() error {
	err := native.Write(&w.plain, w.columns...)
	for _, c := range w.resets {
		c.Reset()
	}
	return err
}

// close gives even an empty table a block, which holds its structure.
func (w *tableWriter[R]) close() error {
	if w.rows == 0 || w.rows%w.blockRows != 0 {
		return cmp.Or(w.flush(), w.out.Close())
	}
	return w.out.Close()
}

// read visits exactly the stated number of rows. The row is reused.
func (t table[R]) read(ctx context.Context, compressed io.Reader, rows int64, room budget, visit func(*R) error) error {
	z, err := zstd.NewReader(compressed, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(2))
	if err != nil {
		return err
	}
	defer z.Close()
	blocks, texts := native.NewReader(&budgeted{z, room.read}), &texts{known: map[string]string{}}
	blocks.MaxBlockBytes = maxBlock
	for left := rows; ; {
		block, err := blocks.Next()
		switch {
		case err == native.ErrTooLarge:
			return errTooLarge
		case err == io.EOF && left == 0:
			return nil
		case err == io.EOF || err == nil && (int64(block.Rows) > left || block.Rows == 0 && rows > 0):
			return fmt.Errorf("it does not have the %d rows that the manifest states", rows)
		case cmp.Or(err, ctx.Err()) != nil:
			return cmp.Or(err, ctx.Err())
		}
		left -= int64(block.Rows)
		loaded, data, err := t.match(block)
		if err != nil {
			return err
		}
		var row R
		for i := range block.Rows {
			for j, c := range loaded {
				c.load(&row, cell{data[j], i, texts})
			}
			if texts.size > room.held {
				return errTooLarge
			}
			if err := visit(&row); err != nil {
				return err
			}
		}
	}
}

// match finds the columns that are loaded. A block may have any others.
func (t table[R]) match(block *native.Block) (loaded []column[R], data []*native.Column, err error) {
	for _, c := range t.columns {
		if c.load == nil {
			continue
		}
		want, _ := c.open()
		found := block.Column(c.name)
		if found == nil && c.optional {
			continue
		}
		if found == nil || found.Type != string(want.Type()) {
			return nil, nil, fmt.Errorf("it has no column %s of type %s", c.name, want.Type())
		}
		loaded, data = append(loaded, c), append(data, found)
	}
	return loaded, data, nil
}
