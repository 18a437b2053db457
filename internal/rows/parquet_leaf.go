package rows

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	schema "github.com/parquet-go/parquet-go/format"

	"github.com/chtrace/chtrace/internal/native"
)

// A parquetLeaf walks the values of one column of a row group.
type parquetLeaf struct {
	render func([]byte, parquet.Value) []byte
	pages  parquet.Pages // nil once they are used up
	page   parquet.Page
	err    error

	at, count                int // in the page, with absent values
	definitions, repetitions []byte
	values                   []parquet.Value // of a page without a dictionary
	dictionary               parquet.Dictionary
	indexes                  []int32 // of the present values that remain
	entries                  entryCache
}

func (l *parquetLeaf) begin(pages parquet.Pages) { l.pages, l.entries = pages, nil }

// more reports whether there is a current value, and turns the page if need be.
func (l *parquetLeaf) more() bool {
	for l.at == l.count && l.pages != nil && l.err == nil {
		l.err = l.turnPage()
	}
	return l.at < l.count && l.err == nil
}

// need is more for a value that has to exist.
func (l *parquetLeaf) need() bool {
	if !l.more() && l.err == nil {
		l.err = errors.New("a column has fewer rows than its group")
	}
	return l.err == nil
}

func (l *parquetLeaf) turnPage() (err error) {
	parquet.Release(l.page)
	if l.page, err = l.pages.ReadPage(); err == io.EOF {
		err, l.pages = l.pages.Close(), nil
		return err
	} else if err != nil {
		return err
	}
	l.at, l.count = 0, int(l.page.NumValues())
	l.definitions, l.repetitions = l.page.DefinitionLevels(), l.page.RepetitionLevels()
	if l.dictionary = l.page.Dictionary(); l.dictionary != nil {
		data := l.page.Data()
		l.indexes = data.Int32()
		return nil
	}
	l.values = slices.Grow(l.values[:0], l.count)[:l.count]
	reader := l.page.Values()
	for rest := l.values; len(rest) > 0; {
		n, err := reader.ReadValues(rest)
		if rest = rest[n:]; len(rest) > 0 && (n == 0 || err != nil) {
			return errors.New("a page lacks some of its values")
		}
	}
	return nil
}

func (l *parquetLeaf) definition() byte {
	if len(l.definitions) == 0 {
		return 0
	}
	return l.definitions[l.at]
}

func (l *parquetLeaf) repetition() byte { return l.repetitions[l.at] }

// skip passes an absent value.
func (l *parquetLeaf) skip() {
	if l.need() {
		l.at++
	}
}

// append passes a present value.
func (l *parquetLeaf) append(dst []byte) []byte {
	if l.at++; l.dictionary == nil {
		return l.render(dst, l.values[l.at-1])
	}
	index := l.indexes[0]
	if l.indexes = l.indexes[1:]; index < 0 || int(index) >= l.dictionary.Len() {
		l.err = errors.New("a value is not in its dictionary")
		return dst
	}
	return l.entries.append(dst, int(index), func(dst []byte) []byte { return l.render(dst, l.dictionary.Index(index)) })
}

// parquetRenderer returns the function that writes a leaf's values as TSV does.
func parquetRenderer(c *parquet.Column, nested bool) func([]byte, parquet.Value) []byte {
	var logical any
	if t := c.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	kind := c.Type().Kind()
	integer := func(v parquet.Value) int64 {
		if kind == parquet.Int32 {
			return int64(v.Int32())
		}
		return v.Int64()
	}
	isInteger := kind == parquet.Int32 || kind == parquet.Int64
	if c.Name() == "event_date" && kind == parquet.Int32 { // older servers write a Date as a bare number
		logical = &schema.DateType{}
	}
	var scratch []byte
	return func(dst []byte, v parquet.Value) []byte {
		switch t := logical.(type) {
		case *schema.IntType:
			if !t.IsSigned && kind == parquet.Int32 {
				return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
			} else if !t.IsSigned {
				return strconv.AppendUint(dst, v.Uint64(), 10)
			}
		case *schema.DateType:
			scratch = native.AppendDate(scratch[:0], integer(v))
			return appendTextField(dst, scratch, nested)
		case *schema.TimestampType:
			ticks, scale := v.Int64(), 9
			switch t.Unit.Value.(type) {
			case *schema.MicroSeconds:
				scale = 6
			case *schema.MilliSeconds:
				// Parquet has no seconds, so this may be a DateTime, which takes no fraction.
				if scale = 3; ticks%1000 == 0 {
					ticks, scale = ticks/1000, 0
				}
			}
			scratch = native.AppendTime(scratch[:0], ticks, scale)
			return appendTextField(dst, scratch, nested)
		case *schema.DecimalType:
			scale := min(int(t.Scale), 76)
			if isInteger {
				return native.PlacePoint(strconv.AppendInt(dst, integer(v), 10), len(dst), scale)
			}
			return native.PlacePoint(native.AppendBigEndian(dst, v.ByteArray(), true), len(dst), scale)
		case *schema.UUIDType:
			return appendTextField(dst, []byte(uuid.UUID(v.ByteArray()).String()), nested)
		}
		switch kind {
		case parquet.Int32, parquet.Int64:
			return strconv.AppendInt(dst, integer(v), 10)
		case parquet.Boolean:
			return strconv.AppendBool(dst, v.Boolean())
		case parquet.Float:
			return native.AppendFloat(dst, float64(v.Float()), 32)
		case parquet.Double:
			return native.AppendFloat(dst, v.Double(), 64)
		}
		return appendTextField(dst, v.ByteArray(), nested)
	}
}
