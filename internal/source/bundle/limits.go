package bundle

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/chtrace/chtrace/internal/core/input"
)

const (
	maxWindow = 64 << 20 // of zstd
	maxFrames = 4096     // of a stack
)

// limits bound what a bundle may make its reader allocate. The writer needs them too, to stay within them.
type limits struct {
	manifest input.Size
	block    input.Size // one block of a table, decompressed
	// What a table keeps in memory may take base bytes, and keptRatio more
	// for each byte that the table has in the file.
	base, keptRatio int64
	// streamedRatio replaces keptRatio for the rows of trace_log, which are not kept.
	streamedRatio int64
}

var defaultLimits = limits{
	manifest:      4 << 20,
	block:         256 << 20,
	base:          32 << 20,
	keptRatio:     1000,    // real tables shrink ten to a hundredfold
	streamedRatio: 1 << 15, // the most that zstd can; only a zip's own compression on top gives more
}

// A budget holds the limits of one table, in decompressed bytes.
type budget struct {
	total int64 // of the whole table
	texts int64 // of its distinct texts
	block input.Size
}

// budgetFor returns the budget of a table that takes some bytes in the file.
func (l limits) budgetFor(table string, stored int64) budget {
	kept := l.base + l.keptRatio*stored
	b := budget{total: kept, texts: kept, block: l.block}
	if table == traceLog.name {
		b.total = l.base + l.streamedRatio*stored
	}
	return b
}

// trustedBudget returns the budget of a table that this process wrote.
func (l limits) trustedBudget() budget {
	return budget{total: math.MaxInt64, texts: math.MaxInt64, block: l.block}
}

// exceeded returns the error for a table that is over its budget.
func (b budget) exceeded() error {
	return fmt.Errorf("it decompresses to more than the limit for its size, or to more than %s in one block", b.block)
}

// pad lengthens a table that shrank too well for its budget, as thousands of
// long and similar query texts do. It appends a frame that zstd's readers skip.
func (l limits) pad(w io.Writer, table string, plain, stored int64) error {
	excess := plain - l.budgetFor(table, stored).total
	if excess <= 0 {
		return nil
	}
	const skippableMagic = "\x50\x2a\x4d\x18"
	size := excess/l.keptRatio + 1
	frame := binary.LittleEndian.AppendUint32([]byte(skippableMagic), uint32(size))
	frame = append(frame, make([]byte, size)...)
	_, err := w.Write(frame)
	return err
}

// A budgetReader fails once more than a budget's total has been read.
type budgetReader struct {
	io.Reader
	budget budget
	read   int64
}

func (r *budgetReader) Read(p []byte) (int, error) {
	if r.read > r.budget.total {
		return 0, r.budget.exceeded()
	}
	n, err := r.Reader.Read(p)
	r.read += int64(n)
	return n, err
}
