package native

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ClickHouse/ch-go/proto"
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

	width  int // of a value, in bytes; 0 where it varies
	signed bool
	scale  int // decimal places
	names  map[int64][]byte

	nullable, dictionary bool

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
	unused := 64 - 8*copy(word[:], c.Bytes(row))
	n := int64(binary.LittleEndian.Uint64(word[:]))
	if c.signed {
		return n << unused >> unused
	}
	return n
}

var scalars = map[string]Column{
	"String": {Kind: String}, "Bool": {Kind: Bool, width: 1}, "Nothing": {Kind: Nothing, width: 1},
	"BFloat16": {Kind: Float, width: 2}, "Float32": {Kind: Float, width: 4}, "Float64": {Kind: Float, width: 8},
	"Date": {Kind: Date, width: 2}, "Date32": {Kind: Date, width: 4, signed: true},
	"DateTime": {Kind: Time, width: 4}, "DateTime64": {Kind: Time, width: 8, signed: true},
	"Time": {Kind: Signed, width: 4, signed: true}, "Time64": {Kind: Decimal, width: 8, signed: true},
	"Enum8": {Kind: Enum, width: 1, signed: true}, "Enum16": {Kind: Enum, width: 2, signed: true},
	"UUID": {Kind: UUID, width: 16}, "IPv4": {Kind: IP, width: 4}, "IPv6": {Kind: IP, width: 16},
}

var (
	integerType = regexp.MustCompile(`^(U?)Int(8|16|32|64|128|256)$`)
	memberName  = regexp.MustCompile("^(\\w+|`(\\\\.|[^`\\\\])*`) ")
	enumMember  = regexp.MustCompile(`(?s)^'(.*)' ?= ?(-?\d+)$`)
	unescaper   = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\b`, "\b", `\f`, "\f")
)

// newColumn returns an empty column of a type, or nil for a type that is not known.
func newColumn(typ string, depth int) *Column {
	if depth > maxNesting {
		return nil
	}
	base, _, _ := strings.Cut(typ, "(")
	args := splitArguments(string(proto.ColumnType(typ).Elem()))
	number := func(i, most int) (int, bool) {
		if i >= len(args) {
			return 0, false
		}
		n, err := strconv.Atoi(args[i])
		return n, err == nil && n >= 0 && n <= most
	}
	scalar, ok := scalars[base]
	c := &scalar
	switch base {
	case "Nullable", "LowCardinality", "SimpleAggregateFunction":
		if c = newColumn(args[len(args)-1], depth+1); c == nil {
			return nil
		}
		switch base {
		case "Nullable":
			ok, c.nullable = !c.nullable && !c.dictionary, true
		case "LowCardinality":
			ok, c.dictionary = !c.dictionary && c.Parts == nil, true
		default:
			ok = true
		}
	case "Array":
		c.Kind, c.Parts = Array, []*Column{newColumn(args[0], depth+1)}
		ok = c.Parts[0] != nil
	case "Map", "Nested":
		c.Kind, c.Parts = Array, []*Column{newColumn("Tuple"+typ[len(base):], depth+1)}
		if ok = c.Parts[0] != nil; base == "Map" {
			c.Kind, ok = Map, ok && len(args) == 2
		}
	case "Tuple":
		c.Kind, ok = Tuple, true
		for _, arg := range args {
			part := newColumn(arg[len(memberName.FindString(arg)):], depth+1)
			c.Parts, ok = append(c.Parts, part), ok && part != nil
		}
	case "FixedString":
		c.Kind = String
		c.width, ok = number(0, 1<<24)
		ok = ok && c.width > 0
	case "DateTime64", "Time64":
		c.scale, ok = number(0, 9)
	case "Decimal":
		digits, valid := number(0, 76)
		c.Kind, c.signed, c.width = Decimal, true, 4
		for _, most := range []int{9, 18, 38} {
			if digits > most {
				c.width *= 2
			}
		}
		c.scale, ok = number(1, 76)
		ok = ok && valid
	case "Enum8", "Enum16":
		c.names = map[int64][]byte{}
		for _, arg := range args {
			m := enumMember.FindStringSubmatch(arg)
			if m == nil {
				return nil
			}
			value, _ := strconv.ParseInt(m[2], 10, 64)
			c.names[value] = []byte(unescaper.Replace(m[1]))
		}
	default:
		if m := integerType.FindStringSubmatch(base); m != nil {
			bits, _ := strconv.Atoi(m[2])
			if c.width, c.signed, ok = bits/8, m[1] == "", true; c.signed {
				c.Kind = Signed
			}
		} else if strings.HasPrefix(base, "Interval") {
			c.Kind, c.width, c.signed, ok = Signed, 8, true, true
		}
	}
	if !ok {
		return nil
	}
	c.Type = typ
	return c
}

// splitArguments splits at the commas outside brackets and quotes. It returns at least one piece.
func splitArguments(s string) (args []string) {
	var quote byte
	depth, start := 0, 0
	for i := 0; i < len(s); i++ {
		switch b := s[i]; {
		case b == '\\':
			i++
		case quote != 0:
			if b == quote {
				quote = 0
			}
		case b == '\'' || b == '`':
			quote = b
		case b == '(':
			depth++
		case b == ')':
			depth--
		case b == ',' && depth == 0:
			args, start = append(args, strings.TrimSpace(s[start:i])), i+1
		}
	}
	return append(args, strings.TrimSpace(s[start:]))
}

func unknownType(name, typ string) error {
	return fmt.Errorf("the column %.80q has the type %.80q, which cannot be read; leave it out with SELECT * EXCEPT", name, typ)
}
