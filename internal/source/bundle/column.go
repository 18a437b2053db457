package bundle

import (
	"math"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chtrace/chtrace/internal/source/native"
)

// A column says how one column of a table is written from, and read into, rows of the type R.
type column[R any] struct {
	name string
	// create returns an empty column, and the function that appends a row's value to it.
	create func() (proto.Column, func(*R))
	// load stores a value in a row. It is nil for a column that is only written.
	load func(r *R, c cell)
	// optional is set for a column that some bundles of this version lack.
	optional bool
}

// field returns a column that is stored in the field of R that at points to.
func field[R, V any](name string, c codec[V], at func(*R) *V) column[R] {
	col := derived(name, c, func(r *R) V { return *at(r) })
	col.load = func(r *R, from cell) { *at(r) = c.load(from) }
	return col
}

// derived returns a column that is written and never read. It repeats other tables, for those who query a bundle in SQL.
func derived[R, V any](name string, c codec[V], of func(*R) V) column[R] {
	return column[R]{name: name, create: func() (proto.Column, func(*R)) {
		data := c.create()
		return data, func(r *R) { data.Append(of(r)) }
	}}
}

// optional marks a column that a bundle may lack.
func optional[R any](c column[R]) column[R] {
	c.optional = true
	return c
}

// A cell is one value of a column whose type has been checked.
type cell struct {
	*native.Column
	row   int
	texts *textPool
}

// A textPool allocates each distinct text of a table once.
type textPool struct {
	known map[string]string
	size  int64 // the bytes of all the texts
}

func (p *textPool) intern(b []byte) string {
	s, ok := p.known[string(b)]
	if !ok {
		s = string(b)
		p.known[s] = s
		p.size += int64(len(s))
	}
	return s
}

// A codec converts between a Go type and a ClickHouse type.
type codec[V any] struct {
	create func() proto.ColumnOf[V]
	load   func(cell) V // nil for a type that only derived columns have
}

func integer[N int64 | uint32 | uint64](create func() proto.ColumnOf[N]) codec[N] {
	return codec[N]{create: create, load: func(c cell) N { return N(c.Int(c.row)) }}
}

// array returns the codec of an Array. An empty one is loaded as nil.
func array[V any](element codec[V]) codec[[]V] {
	return codec[[]V]{
		create: func() proto.ColumnOf[[]V] { return proto.NewArray(element.create()) },
		load: func(c cell) []V {
			start, end := c.Range(c.row)
			if start == end {
				return nil
			}
			values := make([]V, end-start)
			for i := range values {
				values[i] = element.load(cell{Column: c.Parts[0], row: start + i, texts: c.texts})
			}
			return values
		},
	}
}

// dateTime64 returns the codec of a DateTime64. The value 0 is loaded as the zero time.
func dateTime64(p proto.Precision) codec[time.Time] {
	return codec[time.Time]{
		create: func() proto.ColumnOf[time.Time] { return new(proto.ColDateTime64).WithPrecision(p) },
		load: func(c cell) time.Time {
			ticks := c.Int(c.row)
			if ticks == 0 {
				return time.Time{}
			}
			return time.Unix(0, ticks*p.Scale())
		},
	}
}

var (
	i64 = integer(func() proto.ColumnOf[int64] { return new(proto.ColInt64) })
	u32 = integer(func() proto.ColumnOf[uint32] { return new(proto.ColUInt32) })
	u64 = integer(func() proto.ColumnOf[uint64] { return new(proto.ColUInt64) })

	nullableU64 = codec[proto.Nullable[uint64]]{
		create: func() proto.ColumnOf[proto.Nullable[uint64]] { return new(proto.ColUInt64).Nullable() },
		load: func(c cell) proto.Nullable[uint64] {
			return proto.Nullable[uint64]{Set: !c.Null(c.row), Value: u64.load(c)}
		},
	}
	f64 = codec[float64]{
		create: func() proto.ColumnOf[float64] { return new(proto.ColFloat64) },
		load:   func(c cell) float64 { return math.Float64frombits(uint64(c.Int(c.row))) },
	}
	boolean = codec[bool]{
		create: func() proto.ColumnOf[bool] { return new(proto.ColBool) },
		load:   func(c cell) bool { return c.Int(c.row) != 0 },
	}
	text = codec[string]{
		create: func() proto.ColumnOf[string] { return new(proto.ColStr).LowCardinality() },
		load:   func(c cell) string { return c.texts.intern(c.Bytes(c.row)) },
	}

	date        = codec[time.Time]{create: func() proto.ColumnOf[time.Time] { return new(proto.ColDate) }}
	second      = codec[time.Time]{create: func() proto.ColumnOf[time.Time] { return new(proto.ColDateTime) }}
	microsecond = dateTime64(proto.PrecisionMicro)
	nanosecond  = dateTime64(proto.PrecisionNano)
)
