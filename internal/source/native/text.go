package native

import (
	"encoding/binary"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// AppendText appends a scalar as text that ClickHouse reads back, without
// quotes or escapes. A Time is in Unix seconds, which need no zone.
func (c *Column) AppendText(dst []byte, row int) []byte {
	b := c.Bytes(row)
	switch c.Kind {
	case String:
		return append(dst, b...)
	case Enum:
		if name, ok := c.names[c.Int(row)]; ok {
			return append(dst, name...)
		}
	case Bool:
		return strconv.AppendBool(dst, b[0] != 0)
	case Float:
		if c.width == 8 {
			return AppendFloat(dst, math.Float64frombits(uint64(c.Int(row))), 64)
		}
		bits := uint32(c.Int(row)) << (32 - 8*c.width) // a BFloat16 is the upper half of a Float32
		return AppendFloat(dst, float64(math.Float32frombits(bits)), 32)
	case Date:
		return AppendDate(dst, c.Int(row))
	case Time:
		return AppendTime(dst, c.Int(row), c.scale)
	case UUID:
		var id uuid.UUID
		binary.BigEndian.PutUint64(id[:], binary.LittleEndian.Uint64(b))
		binary.BigEndian.PutUint64(id[8:], binary.LittleEndian.Uint64(b[8:]))
		return append(dst, id.String()...)
	case IP:
		if c.width == 4 {
			return netip.AddrFrom4([4]byte{b[3], b[2], b[1], b[0]}).AppendTo(dst)
		}
		return netip.AddrFrom16([16]byte(b)).AppendTo(dst)
	}
	// What is left is stored as an integer: a number, a decimal, or an enum's value that has no name.
	start := len(dst)
	switch {
	case c.width > 8:
		b = slices.Clone(b)
		slices.Reverse(b)
		dst = AppendBigEndian(dst, b, c.signed)
	case c.signed:
		dst = strconv.AppendInt(dst, c.Int(row), 10)
	default:
		dst = strconv.AppendUint(dst, uint64(c.Int(row)), 10)
	}
	return PlacePoint(dst, start, c.scale)
}

// AppendBigEndian appends an integer of any width in decimal.
func AppendBigEndian(dst, b []byte, signed bool) []byte {
	n := new(big.Int).SetBytes(b)
	if signed && len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n.Append(dst, 10)
}

// AppendFloat appends a number, with ClickHouse's words for those that are not finite.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	text := strings.ToLower(strconv.FormatFloat(f, 'g', -1, bits))
	return append(dst, strings.TrimPrefix(text, "+")...)
}

// AppendDate appends the date that is some days after 1970-01-01.
func AppendDate(dst []byte, days int64) []byte {
	return time.Unix(days*24*60*60, 0).UTC().AppendFormat(dst, time.DateOnly)
}

// AppendTime appends ticks of 10^-scale seconds as Unix seconds. They get ten
// digits, since ClickHouse takes a shorter number for part of a date.
func AppendTime(dst []byte, ticks int64, scale int) []byte {
	start := len(dst)
	dst = strconv.AppendInt(dst, ticks, 10)
	dst = padDigits(dst, start, 10+scale)
	return PlacePoint(dst, start, scale)
}

// PlacePoint divides the integer in text[start:] by 10^scale.
func PlacePoint(text []byte, start, scale int) []byte {
	if scale <= 0 {
		return text
	}
	text = padDigits(text, start, scale+1)
	return slices.Insert(text, len(text)-scale, '.')
}

// padDigits gives the integer in text[start:] leading zeros until it has a number of digits.
func padDigits(text []byte, start, digits int) []byte {
	if text[start] == '-' {
		start++
	}
	for len(text)-start < digits {
		text = slices.Insert(text, start, '0')
	}
	return text
}
