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

// A parquetLeaf walks the values of one column of a row group. It keeps its first failure in err.
type parquetLeaf struct {
	column   *parquet.Column
	renderer *parquetRenderer
	maxRow   int
	chunk    *parquetfile.Chunk // nil once it is used up
	entries  entryCache
	err      error

	page    parquetfile.Page
	at      int // the position of the current value in the page
	present int // the same, counting only the values that are present
}

// hasValue reports whether there is a current value, and reads the next page if need be.
func (l *parquetLeaf) hasValue() bool {
	for l.at == l.page.Count && l.chunk != nil && l.err == nil {
		l.page = parquetfile.Page{}
		l.at = 0
		l.present = 0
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

// mustHaveValue is hasValue for a value that the row needs, and so fails the leaf if there is none.
func (l *parquetLeaf) mustHaveValue() bool {
	if !l.hasValue() && l.err == nil {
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

// skip consumes a value that is absent.
func (l *parquetLeaf) skip() {
	if l.mustHaveValue() {
		l.at++
	}
}

// append consumes a value that is present, and appends it as TSV.
func (l *parquetLeaf) append(dst []byte) []byte {
	i := l.present
	l.at++
	l.present++
	if !l.page.Shared {
		return l.appendAt(dst, i)
	}
	entry := int(l.page.Indexes[i])
	return l.entries.append(dst, entry, func(dst []byte) []byte { return l.appendAt(dst, entry) })
}

func (l *parquetLeaf) appendAt(dst []byte, i int) []byte {
	v := l.page.Values.At(i)
	if v.Kind() >= parquet.ByteArray && len(v.ByteArray()) > l.maxRow {
		l.err = errLongRow(l.maxRow)
		return dst
	}
	return l.renderer.append(dst, v)
}

// A parquetRenderer writes the values of a leaf as TSV does.
type parquetRenderer struct {
	kind    parquet.Kind
	logical any // the logical type, or nil
	nested  bool
	scratch []byte
}

func newParquetRenderer(c *parquet.Column, nested bool) *parquetRenderer {
	r := &parquetRenderer{kind: c.Type().Kind(), nested: nested}
	if t := c.Type().LogicalType(); t != nil {
		r.logical = t.Value
	}
	if c.Name() == "event_date" && r.kind == parquet.Int32 { // older servers write a Date as a bare number
		r.logical = &schema.DateType{}
	}
	return r
}

func (r *parquetRenderer) append(dst []byte, v parquet.Value) []byte {
	switch t := r.logical.(type) {
	case *schema.IntType:
		if t.IsSigned {
			break
		}
		if r.kind == parquet.Int32 {
			return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
		}
		return strconv.AppendUint(dst, v.Uint64(), 10)
	case *schema.DateType:
		r.scratch = native.AppendDate(r.scratch[:0], r.integer(v))
		return appendTextField(dst, r.scratch, r.nested)
	case *schema.TimestampType:
		r.scratch = appendTimestamp(r.scratch[:0], v.Int64(), t)
		return appendTextField(dst, r.scratch, r.nested)
	case *schema.DecimalType:
		// These are the most decimal places, and the most bytes, that ClickHouse's decimals have.
		const maxScale, maxWidth = 76, 32
		scale := min(int(t.Scale), maxScale)
		if r.kind == parquet.Int32 || r.kind == parquet.Int64 {
			return native.PlacePoint(strconv.AppendInt(dst, r.integer(v), 10), len(dst), scale)
		}
		if len(v.ByteArray()) <= maxWidth {
			return native.PlacePoint(native.AppendBigEndian(dst, v.ByteArray(), true), len(dst), scale)
		}
	case *schema.UUIDType:
		return appendTextField(dst, []byte(uuid.UUID(v.ByteArray()).String()), r.nested)
	}
	switch r.kind {
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(dst, r.integer(v), 10)
	case parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case parquet.Float:
		return native.AppendFloat(dst, float64(v.Float()), 32)
	case parquet.Double:
		return native.AppendFloat(dst, v.Double(), 64)
	}
	return appendTextField(dst, v.ByteArray(), r.nested)
}

func (r *parquetRenderer) integer(v parquet.Value) int64 {
	if r.kind == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendTimestamp(dst []byte, ticks int64, t *schema.TimestampType) []byte {
	switch t.Unit.Value.(type) {
	case *schema.MilliSeconds:
		// Parquet has no seconds, so this may be a DateTime, which takes no fraction.
		if ticks%1000 == 0 {
			return native.AppendTime(dst, ticks/1000, 0)
		}
		return native.AppendTime(dst, ticks, 3)
	case *schema.MicroSeconds:
		return native.AppendTime(dst, ticks, 6)
	}
	return native.AppendTime(dst, ticks, 9)
}
