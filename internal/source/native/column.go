package native

import (
	"encoding/binary"
)

// A Kind is a family of column types that are stored and shown alike.
type Kind uint8

// The kinds. Nullable and LowCardinality do not change a column's kind.
const (
	Unsigned Kind = iota
	Signed
	String
	Enum
	Array
	Map // an array of tuples of a key and a value
	Tuple
	Bool
	Float
	Decimal
	Date
	Time // DateTime and DateTime64
	UUID
	IP
	Nothing
)

// A Column holds the values of one column of a block, or the elements of one.
type Column struct {
	Name, Type string
	Kind       Kind
	// Parts holds the elements of an Array or Map, or the members of a Tuple.
	Parts []*Column

	width  int // of a value, in bytes; 0 if that varies
	signed bool
	scale  int              // decimal places
	names  map[int64][]byte // of an enum's values

	nullable   bool
	dictionary bool // whether it is LowCardinality; data then holds the dictionary's entries

	data  []byte
	ends  []int // of each string in data, or of each array in Parts[0]
	nulls []byte
	keys  []uint32 // positions in the dictionary
}

// Entry returns the position of a row's value in the block's dictionary, if the column has one.
func (c *Column) Entry(row int) (entry int, shared bool) {
	if c.dictionary {
		return int(c.keys[row]), true
	}
	return row, false
}

// Null reports whether a row is NULL.
func (c *Column) Null(row int) bool {
	if c.dictionary {
		return c.nullable && c.keys[row] == 0
	}
	return c.Kind == Nothing || c.nullable && c.nulls[row] != 0
}

// Range returns the rows of Parts[0] that make up a row of an Array or Map.
func (c *Column) Range(row int) (start, end int) {
	if row > 0 {
		start = c.ends[row-1]
	}
	return start, c.ends[row]
}

// Bytes returns a String, or another scalar as it is stored.
func (c *Column) Bytes(row int) []byte {
	row, _ = c.Entry(row)
	if c.width > 0 {
		return c.data[row*c.width : (row+1)*c.width]
	}
	start, end := c.Range(row)
	return c.data[start:end]
}

// Int returns the stored integer of a scalar of up to 64 bits: a number, an
// enum's value, a Date's days or a Time's ticks. Convert it for a UInt64.
func (c *Column) Int(row int) int64 {
	var word [8]byte
	unusedBits := 64 - 8*copy(word[:], c.Bytes(row))
	n := int64(binary.LittleEndian.Uint64(word[:]))
	if c.signed {
		return n << unusedBits >> unusedBits // extends the sign
	}
	return n
}
