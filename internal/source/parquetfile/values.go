package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
)

var errFewValues = errors.New("a page does not have the values that it claims")

func unsupported(enc format.Encoding) error {
	return fmt.Errorf("a page has the encoding %s, which ClickHouse does not write and chtrace does not read", enc)
}

// Values are those of a page or of a dictionary.
type Values struct {
	count int
	// At returns the value at a position.
	At func(int) parquet.Value
}

func valuesOf[T any](all []T, value func(T) parquet.Value) *Values {
	return &Values{len(all), func(i int) parquet.Value { return value(all[i]) }}
}

// decodeValues copies count values out of data. It leaves out DELTA_BYTE_ARRAY,
// whose output neither the data nor the count bounds.
func decodeValues(typ parquet.Type, enc format.Encoding, data []byte, count int) (*Values, error) {
	if count == 0 { // such as the dictionary of a column of nulls, whose type cannot be decoded
		return &Values{}, nil
	}
	switch enc {
	case format.Plain, format.ByteStreamSplit:
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray:
		var field uint64
		rest := data
		for range 3 { // the sizes of a block and of its parts, then the count
			var n int
			if field, n = binary.Uvarint(rest); n <= 0 {
				return nil, errFewValues
			}
			rest = rest[n:]
		}
		if field != uint64(count) {
			return nil, errFewValues
		}
	case format.RLE: // of booleans
		runs, _, err := cutSized(data)
		if err != nil || typ.Kind() != parquet.Boolean {
			return nil, errFewValues
		}
		flags, err := decodeRuns[byte](runs, count, 1)
		return valuesOf(flags, func(b byte) parquet.Value { return parquet.BooleanValue(b != 0) }), err
	default:
		return nil, unsupported(enc)
	}
	decoded, err := typ.Decode(typ.NewValues(nil, nil), data, parquet.LookupEncoding(enc))
	if err != nil {
		return nil, err
	}
	values := typed(decoded)
	if values.count < count {
		return nil, errFewValues
	}
	values.count = count
	return values, nil
}

func typed(v encoding.Values) *Values {
	switch v.Kind() {
	case encoding.Boolean:
		flags := v.Boolean()
		return &Values{8 * len(flags), func(i int) parquet.Value { return parquet.BooleanValue(flags[i/8]>>(i%8)&1 != 0) }}
	case encoding.Int32:
		return valuesOf(v.Int32(), parquet.Int32Value)
	case encoding.Int64:
		return valuesOf(v.Int64(), parquet.Int64Value)
	case encoding.Int96:
		return valuesOf(v.Int96(), parquet.Int96Value)
	case encoding.Float:
		return valuesOf(v.Float(), parquet.FloatValue)
	case encoding.Double:
		return valuesOf(v.Double(), parquet.DoubleValue)
	case encoding.FixedLenByteArray:
		data, size := v.FixedLenByteArray()
		return &Values{len(data) / max(size, 1), func(i int) parquet.Value { return parquet.FixedLenByteArrayValue(data[i*size:][:size]) }}
	}
	data, offsets := v.ByteArray()
	return &Values{len(offsets) - 1, func(i int) parquet.Value { return parquet.ByteArrayValue(data[offsets[i]:offsets[i+1]]) }}
}

// decodeRuns decodes count numbers of some bits each from Parquet's mixture of
// repeated and bit-packed runs. It stops there, however long a run claims to be.
func decodeRuns[N byte | uint32](data []byte, count, width int) ([]N, error) {
	if width > 32 {
		return nil, errFewValues
	}
	numbers := make([]N, count)
	for rest := numbers; len(rest) > 0; {
		header, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errFewValues
		}
		length, packed := int(min(header>>1, uint64(len(rest)))), header&1 != 0
		stored := 1
		if packed {
			length = min(8*length, len(rest))
			stored = length
		}
		size := (stored*width + 7) / 8
		if data = data[n:]; size > len(data) {
			return nil, errFewValues
		}
		var pending uint64
		var have, at int
		var number N
		for i := range rest[:length] {
			if i < stored {
				for ; have < width; have, at = have+8, at+1 {
					pending |= uint64(data[at]) << have
				}
				number, pending, have = N(pending&(1<<width-1)), pending>>width, have-width
			}
			rest[i] = number
		}
		data, rest = data[size:], rest[length:]
	}
	return numbers, nil
}
