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
	maxLabels     = 1 << 20 // the bytes of the columns' names and types, together
	maxNesting    = 16
	maxString     = 32 << 20
	maxBlockBytes = 2<<30 - 1
)

// ErrTooLarge is the error for a block that claims more than [Reader.MaxBlockBytes].
// Its text states the default, so a caller that lowers the limit should reword it.
var ErrTooLarge = errors.New("a block is damaged, or larger than the limit of 2 GiB; " +
	"export with SETTINGS max_block_size=8192")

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
	scratch []byte
	err     error // the first failure; later reads give zeros

	bytesLeft      uint64 // what the current block may still take
	labelBytesLeft int    // what its columns' names and types may still take
}

// NewReader returns a reader of uncompressed Native data.
func NewReader(r io.Reader) *Reader {
	return &Reader{MaxBlockBytes: maxBlockBytes, in: bufio.NewReaderSize(r, 64<<10)}
}

// typeName matches the start of the types that a dump's first column is likely to have.
var typeName = regexp.MustCompile(`^(U?Int\d|String$|Date|Enum\d|Array\(|LowCardinality\(|Nullable\(|Map\(|Tuple\(|` +
	`FixedString\(|B?Float\d|Decimal\(|UUID$|IPv\d|Bool$|SimpleAggregateFunction\()`)

// Begins reports whether the first bytes of a file, a few hundred or more, are those of a block.
// A block starts with its numbers of columns and rows, and its first column's name and type.
func Begins(head []byte) bool {
	number := func() (n uint64, ok bool) {
		n, size := binary.Uvarint(head)
		head = head[max(size, 0):]
		return n, size > 0
	}
	// label returns as much of a string as head has.
	label := func() (text []byte, ok bool) {
		n, ok := number()
		text = head[:min(n, uint64(len(head)))]
		head = head[len(text):]
		return text, ok && n > 0
	}
	columns, hasColumns := number()
	_, hasRows := number()
	_, hasName := label()
	typ, hasType := label()
	if !hasColumns || columns == 0 || !hasRows || !hasName || !hasType {
		return false
	}
	// In text, any four bytes pass for lengths. So a type that head has in full must be a valid one.
	if len(head) > 0 && newColumn(string(typ), 0) == nil {
		return false
	}
	return typeName.Match(typ)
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
	r.bytesLeft = r.MaxBlockBytes
	r.labelBytesLeft = maxLabels
	columns := r.length("columns", maxColumns)
	rows := r.length("rows", maxRows)
	if columns == 0 && rows > 0 {
		r.fail(errors.New("a block is damaged: it has rows but no columns"))
	}
	previous := r.block.Columns
	r.block = Block{Rows: rows}
	for i := 0; i < columns && r.err == nil; i++ {
		name := r.label()
		typ := r.label()
		var c *Column
		if i < len(previous) && previous[i].Type == typ {
			c = previous[i] // for its buffers
		} else {
			c = newColumn(typ, 0)
		}
		if c == nil {
			r.fail(fmt.Errorf("the column %.80q has the type %.80q, which cannot be read; "+
				"leave it out with SELECT * EXCEPT", name, typ))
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

// fail records an error, which may be nil, unless there is one already.
func (r *Reader) fail(err error) {
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	if r.err == nil {
		r.err = err
	}
}

// length reads a variable-length number, which counts things called "of" in messages.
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

// label reads a column's name or type.
func (r *Reader) label() string {
	n := r.length("bytes in a column's name or type", maxLabels)
	if n > r.labelBytesLeft {
		r.fail(fmt.Errorf("a block's column names and types are longer than the limit of %d MiB", maxLabels>>20))
		return ""
	}
	r.labelBytesLeft -= n
	r.scratch = r.read(r.scratch[:0], n, 1)
	return string(r.scratch)
}

// reserve counts some values towards the block's limit, and reports whether reading may go on.
func (r *Reader) reserve(count, width int) bool {
	size := uint64(count) * uint64(width)
	if size > r.bytesLeft {
		r.fail(ErrTooLarge)
	}
	r.bytesLeft -= min(size, r.bytesLeft)
	return r.err == nil
}

// read appends count values of a width, growing dst only as they arrive.
func (r *Reader) read(dst []byte, count, width int) []byte {
	if !r.reserve(count, width) {
		return dst
	}
	for left := count * width; left > 0 && r.err == nil; {
		step := min(left, max(len(dst), 1<<20))
		dst = slices.Grow(dst, step)
		n, err := io.ReadFull(r.in, dst[len(dst):len(dst)+step])
		dst = dst[:len(dst)+n]
		left -= n
		r.fail(err)
	}
	return dst
}

// word reads a 64-bit count or set of flags.
func (r *Reader) word() int {
	r.scratch = r.read(r.scratch[:0], 1, 8)
	if r.err != nil {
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

// values replaces a column's values with those of the next rows.
func (r *Reader) values(c *Column, rows int) {
	c.data = c.data[:0]
	c.ends = c.ends[:0]
	c.nulls = c.nulls[:0]
	c.keys = c.keys[:0]
	if c.dictionary {
		r.dictionary(c, rows)
		return
	}
	if c.nullable {
		c.nulls = r.read(c.nulls, rows, 1)
	}
	r.plain(c, rows)
}

// plain reads values as they are stored without Nullable and LowCardinality.
func (r *Reader) plain(c *Column, rows int) {
	switch {
	case c.width > 0:
		c.data = r.read(c.data, rows, c.width)
	case c.Kind == String:
		r.reserve(rows, 8)
		for i := 0; i < rows && r.err == nil; i++ {
			c.data = r.read(c.data, r.length("bytes in a string", maxString), 1)
			c.ends = append(c.ends, len(c.data))
		}
	case c.Kind == Tuple:
		for _, part := range c.Parts {
			r.values(part, rows)
		}
	default: // an Array or Map: where each row's elements end, and then all elements
		last := 0
		for i := 0; i < rows && r.err == nil; i++ {
			end := r.word()
			if end < last {
				r.fail(errors.New("a block is damaged: an array ends before it starts"))
			}
			c.ends = append(c.ends, end)
			last = end
		}
		r.values(c.Parts[0], last)
	}
}

// dictionary reads a LowCardinality column, of which nothing is stored when it has no values.
func (r *Reader) dictionary(c *Column, rows int) {
	if rows == 0 {
		return
	}
	const (
		keyWidthBits     = 0xff // the logarithm of a key's bytes
		sharedDictionary = 1 << 8
		ownDictionary    = 1 << 9
	)
	flags := r.word()
	if flags&keyWidthBits > 3 || flags&(sharedDictionary|ownDictionary) != ownDictionary {
		r.fail(errDictionary)
		return
	}
	width := 1 << (flags & keyWidthBits)
	entries := r.word()
	r.plain(c, entries)
	if r.word() != rows {
		r.fail(errDictionary)
	}
	r.reserve(rows, 4)
	r.scratch = r.read(r.scratch[:0], rows, width)
	if r.err != nil {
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
