// Package native reads and writes files in ClickHouse's Native format.
//
// Blocks are written by ch-go. They are read here, because its columns
// allocate whatever a length in the input asks for, and cover only some
// nestings of types. Here memory grows only as data arrives.
package native

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
)

// The limits of a block. A server's has 65,409 rows unless max_block_size says otherwise.
const (
	maxColumns    = 10_000
	maxRows       = 100_000_000
	maxLabels     = 1 << 20 // the columns' names and types, together
	maxNesting    = 16
	maxString     = 32 << 20
	maxBlockBytes = 2<<30 - 1
)

// ErrTooLarge is the error for a block that claims more than [Reader.MaxBlockBytes]. It states the default.
var ErrTooLarge = errors.New("a block is damaged, or larger than the limit of 2 GiB; export with SETTINGS max_block_size=8192")

// A Block is some rows, by column.
type Block struct {
	Rows    int
	Columns []*Column
}

// Column returns the column with a name, or nil.
func (b *Block) Column(name string) *Column {
	if i := slices.IndexFunc(b.Columns, func(c *Column) bool { return c.Name == name }); i >= 0 {
		return b.Columns[i]
	}
	return nil
}

// A Reader reads the blocks of a file.
type Reader struct {
	// MaxBlockBytes bounds the memory of a block. It may be lowered.
	MaxBlockBytes uint64

	in      *bufio.Reader
	block   Block
	room    uint64 // the bytes that the block may still take
	labels  int    // likewise for its names and types
	scratch []byte
	err     error // the first failure; later reads give zeros
}

// NewReader returns a reader of uncompressed Native data.
func NewReader(r io.Reader) *Reader {
	return &Reader{MaxBlockBytes: maxBlockBytes, in: bufio.NewReaderSize(r, 64<<10)}
}

var typeName = regexp.MustCompile(`^(U?Int\d|String$|Date|Enum\d|Array\(|LowCardinality\(|Nullable\(|Map\(|Tuple\(|FixedString\(|B?Float\d|Decimal\(|UUID$|IPv\d|Bool$|SimpleAggregateFunction\()`)

// Begins reports whether the first bytes of a file, a few hundred or more, are those of a block.
func Begins(head []byte) bool {
	var label []byte
	for i := range 4 { // the counts of columns and rows, then a name and a type
		n, size := binary.Uvarint(head)
		if size <= 0 || n == 0 && i != 1 {
			return false
		}
		if head = head[size:]; i >= 2 {
			n = min(n, uint64(len(head)))
			label, head = head[:n], head[n:]
		}
		// In text, any four bytes pass for lengths. A whole type must be just as long as stated.
		if i == 3 && len(head) > 0 && newColumn(string(label), 0) == nil {
			return false
		}
	}
	return typeName.Match(label)
}

// Next returns the next block, which is valid until the next call, or io.EOF.
// The error for input that ends within a block wraps io.ErrUnexpectedEOF.
func (r *Reader) Next() (*Block, error) {
	if r.err != nil {
		return nil, r.err
	}
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	r.room, r.labels = r.MaxBlockBytes, maxLabels
	columns, rows := r.length("columns", maxColumns), r.length("rows", maxRows)
	if columns == 0 && rows > 0 {
		r.fail(errors.New("a block is damaged: it has rows but no columns"))
	}
	old := r.block.Columns
	r.block = Block{Rows: rows}
	for i := 0; i < columns && r.err == nil; i++ {
		name, typ := r.label(), r.label()
		var c *Column
		if i < len(old) && old[i].Type == typ {
			c = old[i]
		} else if c = newColumn(typ, 0); c == nil {
			r.fail(unknownType(name, typ))
			break
		}
		c.Name = name
		if rows > 0 {
			r.prefix(c)
		}
		r.values(c, rows)
		r.block.Columns = append(r.block.Columns, c)
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.block, nil
}

func (r *Reader) fail(err error) {
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	if r.err == nil {
		r.err = err
	}
}

func (r *Reader) length(of string, most uint64) int {
	if r.err != nil {
		return 0
	}
	n, err := binary.ReadUvarint(r.in)
	if err == nil && n > most {
		err = fmt.Errorf("a block is damaged: it claims %d %s, and the limit is %d", n, of, most)
	}
	if err != nil {
		r.fail(err)
		return 0
	}
	return int(n)
}

func (r *Reader) label() string {
	n := r.length("bytes in a column's name or type", maxLabels)
	if n > r.labels {
		r.fail(fmt.Errorf("a block's column names and types are longer than the limit of %d MiB", maxLabels>>20))
		return ""
	}
	r.labels -= n
	r.scratch = r.read(r.scratch[:0], n, 1)
	return string(r.scratch)
}

// take charges the block for some values, and reports whether reading may go on.
func (r *Reader) take(count, width int) bool {
	size := uint64(count) * uint64(width)
	if size > r.room {
		r.fail(ErrTooLarge)
	}
	r.room -= min(size, r.room)
	return r.err == nil
}

// read appends count values of a width, growing dst only as they arrive.
func (r *Reader) read(dst []byte, count, width int) []byte {
	if !r.take(count, width) {
		return dst
	}
	for left := count * width; left > 0 && r.err == nil; {
		step := min(left, max(len(dst), 1<<20))
		dst = slices.Grow(dst, step)
		n, err := io.ReadFull(r.in, dst[len(dst):len(dst)+step])
		dst, left = dst[:len(dst)+n], left-n
		r.fail(err)
	}
	return dst
}

// word reads a 64-bit count or set of flags.
func (r *Reader) word() int {
	if r.scratch = r.read(r.scratch[:0], 1, 8); r.err != nil {
		return 0
	}
	n := binary.LittleEndian.Uint64(r.scratch)
	if n > maxBlockBytes {
		r.fail(ErrTooLarge)
		return 0
	}
	return int(n)
}

var errDictionary = errors.New("a block is damaged: a LowCardinality column does not fit its dictionary")

// prefix reads the versions of a column's dictionaries, which precede all its data.
func (r *Reader) prefix(c *Column) {
	if c.dictionary && r.word() != 1 {
		r.fail(errDictionary)
	}
	for _, part := range c.Parts {
		r.prefix(part)
	}
}

func (r *Reader) values(c *Column, rows int) {
	c.data, c.ends, c.nulls, c.keys = c.data[:0], c.ends[:0], c.nulls[:0], c.keys[:0]
	if c.dictionary {
		r.dictionary(c, rows)
		return
	}
	if c.nullable {
		c.nulls = r.read(c.nulls, rows, 1)
	}
	r.plain(c, rows)
}

func (r *Reader) plain(c *Column, rows int) {
	switch {
	case c.width > 0:
		c.data = r.read(c.data, rows, c.width)
	case c.Kind == String:
		r.take(rows, 8)
		for i := 0; i < rows && r.err == nil; i++ {
			c.data = r.read(c.data, r.length("bytes in a string", maxString), 1)
			c.ends = append(c.ends, len(c.data))
		}
	case c.Kind == Tuple:
		for _, part := range c.Parts {
			r.values(part, rows)
		}
	default:
		last := 0
		for i := 0; i < rows && r.err == nil; i++ {
			end := r.word()
			if end < last {
				r.fail(errors.New("a block is damaged: an array ends before it starts"))
			}
			c.ends, last = append(c.ends, end), end
		}
		r.values(c.Parts[0], last)
	}
}

// dictionary reads a LowCardinality column, of which nothing is stored when it has no values.
func (r *Reader) dictionary(c *Column, rows int) {
	if rows == 0 {
		return
	}
	const keyWidthBits, sharedDictionary, ownDictionary = 0xff, 1 << 8, 1 << 9
	flags := r.word()
	if flags&keyWidthBits > 3 || flags&(sharedDictionary|ownDictionary) != ownDictionary {
		r.fail(errDictionary)
		return
	}
	entries, width := r.word(), 1<<(flags&keyWidthBits)
	r.plain(c, entries)
	if r.word() != rows {
		r.fail(errDictionary)
	}
	r.take(rows, 4)
	if r.scratch = r.read(r.scratch[:0], rows, width); r.err != nil {
		return
	}
	c.keys = slices.Grow(c.keys, rows)
	for b := range slices.Chunk(r.scratch, width) {
		var key uint64
		for i, digit := range b {
			key |= uint64(digit) << (8 * i)
		}
		if key >= uint64(entries) {
			r.fail(errDictionary)
			return
		}
		c.keys = append(c.keys, uint32(key))
	}
}
