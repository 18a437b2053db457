package rows

import (
	"errors"
	"io"
	"strconv"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	schema "github.com/parquet-go/parquet-go/format"

	"github.com/chtrace/chtrace/internal/source/native"
	"github.com/chtrace/chtrace/internal/source/parquetfile"
)

// A parquetLeaf walks the values of one column of a row group.
type parquetLeaf struct {
	column  *parquet.Column
	render  func([]byte, parquet.Value) []byte
	chunk   *parquetfile.Chunk // nil once it is used up
	entries entryCache
	err     error

	page        parquetfile.Page
	at, present int // the values of the page that were passed, with and without the absent ones
}

// more reports whether there is a current value, and turns the page if need be.
func (l *parquetLeaf) more() bool {
	for l.at == l.page.Count && l.chunk != nil && l.err == nil {
		l.page, l.at, l.present = parquetfile.Page{}, 0, 0
		switch page, err := l.chunk.Next(); err {
		case nil:
			l.page = *page
		case io.EOF:
			l.chunk = nil
		default:
			l.err = err
		}
	}
	return l.at < l.page.Count && l.err == nil
}

// need is more for a value that has to exist.
func (l *parquetLeaf) need() bool {
	if !l.more() && l.err == nil {
		l.err = errors.New("a column has fewer rows than its group")
	}
	return l.err == nil
}

func (l *parquetLeaf) definition() byte {
	if len(l.page.Definitions) == 0 {
		return 0
	}
	return l.page.Definitions[l.at]
}

func (l *parquetLeaf) repetition() byte { return l.page.Repetitions[l.at] }

// skip passes an absent value.
func (l *parquetLeaf) skip() {
	if l.need() {
		l.at++
	}
}

// append passes a present value.
func (l *parquetLeaf) append(dst []byte) []byte {
	i := l.present
	if l.at, l.present = l.at+1, i+1; !l.page.Shared {
		return l.appendAt(dst, i)
	}
	i = int(l.page.Indexes[i])
	return l.entries.append(dst, i, func(dst []byte) []byte { return l.appendAt(dst, i) })
}

func (l *parquetLeaf) appendAt(dst []byte, i int) []byte {
	v := l.page.Values.At(i)
	if v.Kind() >= parquet.ByteArray && len(v.ByteArray()) > maxLine {
		l.err = errLongRow
		return dst
	}
	return l.render(dst, v)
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
			} else if len(v.ByteArray()) <= 32 { // as wide as ClickHouse's get
				return native.PlacePoint(native.AppendBigEndian(dst, v.ByteArray(), true), len(dst), scale)
			}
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
