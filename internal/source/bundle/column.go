package bundle

import (
	"math"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chtrace/chtrace/internal/source/native"
)

// A column ties a field of the rows R to a column of their table, in both directions.
type column[R any] struct {
	name string
	// open returns an empty column, and the function that appends a row to it.
	open func() (proto.Column, func(*R))
	// load is nil for a column that repeats other tables, for the sake of SQL.
	load func(r *R, c cell)
	// optional is set for a column that some bundles of this version lack.
	optional bool
}

func added[R any](c column[R]) column[R] {
	c.optional = true
	return c
}

// A cell is one value of a column whose type has been checked.
type cell struct {
	*native.Column
	row   int
	texts *texts
}

// texts allocates each distinct text of a table once.
type texts struct {
	known map[string]string
	size  int64
}

func (t *texts) intern(b []byte) string {
	s, ok := t.known[string(b)]
	if !ok {
		s = string(b)
		t.known[s], t.size = s, t.size+int64(len(s))
	}
	return s
}

// A codec stores values of one type.
type codec[V any] struct {
	open func() proto.ColumnOf[V]
	load func(cell) V
}

func field[R, V any](name string, c codec[V], at func(*R) *V) column[R] {
	col := derived(name, c, func(r *R) V { return *at(r) })
	col.load = func(r *R, from cell) { *at(r) = c.load(from) }
	return col
}

func derived[R, V any](name string, c codec[V], of func(*R) V) column[R] {
	return column[R]{name: name, open: func() (proto.Column, func(*R)) {
		data := c.open()
		return data, func(r *R) { data.Append(of(r)) }
	}}
}

func integer[N int64 | uint32 | uint64](open func() proto.ColumnOf[N]) codec[N] {
	return codec[N]{open, func(c cell) N { return N(c.Int(c.row)) }}
}

func array[V any](of codec[V]) codec[[]V] {
	return codec[[]V]{func() proto.ColumnOf[[]V] { return proto.NewArray(of.open()) }, func(c cell) (values []V) {
		start, end := c.Range(c.row)
		if end > start {
			values = make([]V, end-start)
		}
		for i := range values {
			values[i] = of.load(cell{c.Parts[0], start + i, c.texts})
		}
		return values
	}}
}

func instant(p proto.Precision) codec[time.Time] {
	return codec[time.Time]{func() proto.ColumnOf[time.Time] { return new(proto.ColDateTime64).WithPrecision(p) }, func(c cell) (t time.Time) {
		if ticks := c.Int(c.row); ticks != 0 {
			t = time.Unix(0, ticks*p.Scale())
		}
		return t
	}}
}

var (
	i64 = integer(func() proto.ColumnOf[int64] { return new(proto.ColInt64) })
	u32 = integer(func() proto.ColumnOf[uint32] { return new(proto.ColUInt32) })
	u64 = integer(func() proto.ColumnOf[uint64] { return new(proto.ColUInt64) })

	f64 = codec[float64]{func() proto.ColumnOf[float64] { return new(proto.ColFloat64) },
		func(c cell) float64 { return math.Float64frombits(uint64(c.Int(c.row))) }}
	boolean = codec[bool]{func() proto.ColumnOf[bool] { return new(proto.ColBool) },
		func(c cell) bool { return c.Int(c.row) != 0 }}
	optional = codec[proto.Nullable[uint64]]{func() proto.ColumnOf[proto.Nullable[uint64]] { return new(proto.ColUInt64).Nullable() },
		func(c cell) proto.Nullable[uint64] {
			return proto.Nullable[uint64]{Set: !c.Null(c.row), Value: u64.load(c)}
		}}

	date       = codec[time.Time]{open: func() proto.ColumnOf[time.Time] { return new(proto.ColDate) }}
	second     = codec[time.Time]{open: func() proto.ColumnOf[time.Time] { return new(proto.ColDateTime) }}
	nanosecond = instant(proto.PrecisionNano)

	text = codec[string]{func() proto.ColumnOf[string] { return new(proto.ColStr).LowCardinality() },
		func(c cell) string { return c.texts.intern(c.Bytes(c.row)) }}
)
