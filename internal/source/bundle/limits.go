package bundle

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

const (
	maxManifest = 4 << 20
	maxBlock    = 256 << 20
	maxWindow   = 64 << 20
	maxFrames   = 4096 // of a stack

	// What a table keeps in memory may take anyExpansion bytes, and maxExpansion
	// for each that the table has in the file. Real ones shrink ten to a hundredfold.
	anyExpansion = 32 << 20
	maxExpansion = 1000
	// Rows that stream by may shrink as much as zstd can. Only a zip's own compression on top gives more.
	maxStreamedExpansion = 1 << 15
)

var errTooLarge = fmt.Errorf("it decompresses to more than the limit for its size, or to more than %d MiB in one block", maxBlock>>20)

// A budget bounds the decompressed bytes of a table, and those of its distinct texts.
type budget struct{ read, held int64 }

var unlimited = budget{math.MaxInt64, math.MaxInt64}

func budgetFor(table string, stored int64) budget {
	held := anyExpansion + maxExpansion*stored
	if table == spooled.name {
		return budget{anyExpansion + maxStreamedExpansion*stored, held}
	}
	return budget{held, held}
}

// pad lengthens a table that shrank too well for its budget, as thousands of
// long and similar query texts do, with a frame that zstd's readers skip.
func pad(w io.Writer, table string, plain, stored int64) error {
	over := plain - budgetFor(table, stored).read
	if over <= 0 {
		return nil
	}
	size := over/maxExpansion + 1
	header := binary.LittleEndian.AppendUint32([]byte("\x50\x2a\x4d\x18"), uint32(size))
	_, err := w.Write(append(header, make([]byte, size)...))
	return err
}

// budgeted fails once a table has used up its bytes.
type budgeted struct {
	io.Reader
	left int64
}

func (b *budgeted) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, errTooLarge
	}
	n, err := b.Reader.Read(p)
	b.left -= int64(n)
	return n, err
}
