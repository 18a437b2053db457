// Package heap pairs sampled allocations with their frees, and tells what was in use at a moment.
//
// Rows arrive in any order, and their runs are known only afterwards. So a
// [Ledger] first sorts them by time, on disk when they are many, and then
// replays them. Its memory follows live allocations, not rows.
package heap

import (
	"bufio"
	"cmp"
	queue "container/heap"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// A Row is an allocation, or a free if its size is negative.
type Row struct {
	Time   int64 // nanoseconds; 0 when unknown
	Ptr    uint64
	Size   int64
	Origin uint32 // index in the origins that are given to [Ledger.Heap]
}

const (
	rowBytes = 28
	// batchRows is how many rows are sorted in memory: 8 MiB of them.
	batchRows = 1 << 18
)

func (r Row) bytes() int64 { return max(r.Size, -r.Size) }

// compareRows brings together the rows of one instant that may cancel each other.
func compareRows(a, b Row) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.Ptr, b.Ptr), cmp.Compare(a.bytes(), b.bytes()))
}

// A Ledger holds rows. The zero value is ready to use, and must be closed.
type Ledger struct {
	batch   []Row
	file    *os.File
	batches int64 // in the file, each sorted and of batchRows
}

// Add takes a row, in any order.
func (l *Ledger) Add(r Row) error {
	if l.batch = append(l.batch, r); len(l.batch) < batchRows {
		return nil
	}
	if err := l.spill(); err != nil {
		return fmt.Errorf("cannot sort the allocations in a temporary file: %w. Set TMPDIR to a folder with room", err)
	}
	return nil
}

func (l *Ledger) spill() (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "chtrace-heap-"); err != nil {
			return err
		}
		// Where an open file can be removed, not even a crash leaves it behind.
		os.Remove(l.file.Name())
	}
	slices.SortFunc(l.batch, compareRows)
	w := bufio.NewWriter(l.file)
	var b [rowBytes]byte
	for _, r := range l.batch {
		binary.LittleEndian.PutUint64(b[0:], uint64(r.Time))
		binary.LittleEndian.PutUint64(b[8:], r.Ptr)
		binary.LittleEndian.PutUint64(b[16:], uint64(r.Size))
		binary.LittleEndian.PutUint32(b[24:], r.Origin)
		w.Write(b[:]) // Flush reports a failure
	}
	l.batch = l.batch[:0]
	l.batches++
	return w.Flush()
}

// Close frees the temporary file.
func (l *Ledger) Close() {
	if l.file != nil {
		l.file.Close()
		os.Remove(l.file.Name())
	}
}

// each visits the rows in order, until visit returns false.
func (l *Ledger) each(ctx context.Context, visit func(Row) bool) error {
	slices.SortFunc(l.batch, compareRows)
	var heads cursors
	for i := range l.batches + 1 {
		c := &cursor{rows: l.batch, left: len(l.batch)}
		if i < l.batches {
			c = &cursor{file: bufio.NewReader(io.NewSectionReader(l.file, i*batchRows*rowBytes, batchRows*rowBytes)), left: batchRows}
		}
		if c.left > 0 {
			if err := c.advance(); err != nil {
				return err
			}
			heads = append(heads, c)
		}
	}
	queue.Init(&heads)
	for n := 0; len(heads) > 0 && visit(heads[0].Row); n++ {
		if n%batchRows == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if heads[0].left == 0 {
			queue.Pop(&heads)
		} else if err := heads[0].advance(); err != nil {
			return err
		} else {
			queue.Fix(&heads, 0)
		}
	}
	return nil
}

// A cursor is at one row of a sorted batch, which is in the file or in memory.
type cursor struct {
	Row
	left   int
	rows   []Row
	file   *bufio.Reader
	buffer [rowBytes]byte
}

func (c *cursor) advance() error {
	c.left--
	if c.file == nil {
		c.Row, c.rows = c.rows[0], c.rows[1:]
		return nil
	}
	b, order := c.buffer[:], binary.LittleEndian
	if _, err := io.ReadFull(c.file, b); err != nil {
		return fmt.Errorf("cannot read the allocations back from their temporary file: %w", err)
	}
	c.Row = Row{int64(order.Uint64(b)), order.Uint64(b[8:]), int64(order.Uint64(b[16:])), order.Uint32(b[24:])}
	return nil
}

type cursors []*cursor

func (c cursors) Len() int           { return len(c) }
func (c cursors) Less(i, j int) bool { return compareRows(c[i].Row, c[j].Row) < 0 }
func (c cursors) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(x any)        { *c = append(*c, x.(*cursor)) }
func (c *cursors) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
