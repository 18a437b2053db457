package bundle

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/klauspost/compress/zstd"

	"github.com/chtrace/chtrace/internal/native"
)

// Limits on what a table may decompress to. Real ones shrink ten to a hundredfold.
const (
	maxBlock  = 256 << 20
	maxWindow = 64 << 20
	// A table that is held in memory may take anyExpansion bytes, and maxExpansion for each that it has in the file.
	anyExpansion = 32 << 20
	maxExpansion = 1000
)

var errTooLarge = fmt.Errorf("it decompresses to more than the limit of %d times its size, or %d MiB in one block", maxExpansion, maxBlock>>20)

// A table is the layout of the rows R.
type table[R any] struct {
	name      string
	blockRows int
	columns   []column[R]
}

// A tableWriter compresses rows, a block at a time.
type tableWriter[R any] struct {
	out       *zstd.Encoder
	blockRows int64
	columns   []proto.InputColumn
	appends   []func(*R)
	resets    []proto.Resettable
	rows      int64
}

func (t table[R]) create(w io.Writer, level zstd.EncoderLevel) (*tableWriter[R], error) {
	out, err := zstd.NewWriter(w, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1))
	tw := &tableWriter[R]{out: out, blockRows: int64(t.blockRows)}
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
	err := native.Write(w.out, w.columns...)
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

// read visits exactly the stated number of rows, within a budget of decompressed bytes. The row is reused.
func (t table[R]) read(ctx context.Context, compressed io.Reader, rows, budget int64, visit func(*R) error) error {
	z, err := zstd.NewReader(compressed, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(2))
	if err != nil {
		return err
	}
	defer z.Close()
	in := &budgeted{Reader: z, total: budget}
	blocks, strings := native.NewReader(in), map[string]string{}
	var row R
	for left := rows; ; {
		in.block = maxBlock
		block, err := blocks.Next()
		switch {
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
		for i := range block.Rows {
			for j, c := range loaded {
				c.load(&row, cell{data[j], i, strings})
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

// budgeted fails once a table, or one block of it, has used up its bytes.
type budgeted struct {
	io.Reader
	total, block int64
}

func (b *budgeted) Read(p []byte) (int, error) {
	if b.total < 0 || b.block < 0 {
		return 0, errTooLarge
	}
	n, err := b.Reader.Read(p)
	b.total, b.block = b.total-int64(n), b.block-int64(n)
	return n, err
}
