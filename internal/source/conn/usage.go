package conn

import (
	"encoding/json"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Usage is what a server says that a statement read and returned, on all replicas together.
type Usage struct {
	// Known is false if the server's final figures did not arrive, as when a proxy drops them.
	Known bool `json:"-"`

	ReadRows    uint64 `json:"read_rows,string"`
	ReadBytes   uint64 `json:"read_bytes,string"`
	ResultRows  uint64 `json:"result_rows,string"`
	ResultBytes uint64 `json:"result_bytes,string"`
}

// usageOf reads the summary of an HTTP answer that had so many rows. A server
// that began to answer before the statement had ended gives no result rows there.
func usageOf(response *http.Response, rows uint64) Usage {
	var u Usage
	err := json.Unmarshal([]byte(response.Header.Get("X-ClickHouse-Summary")), &u)
	u.Known = err == nil && u.ResultRows == rows
	return u
}

// A usageMeter adds up the native protocol's reports, which the driver passes on from a goroutine of its own.
type usageMeter struct {
	readRows, readBytes, resultRows, resultBytes atomic.Uint64
	ended                                        atomic.Bool
}

func (m *usageMeter) options() []clickhouse.QueryOption {
	progress := func(step *clickhouse.Progress) {
		m.readRows.Add(step.Rows)
		m.readBytes.Add(step.Bytes)
	}
	result := func(info *clickhouse.ProfileInfo) {
		m.resultRows.Store(info.Rows)
		m.resultBytes.Store(info.Bytes)
		m.ended.Store(true)
	}
	return []clickhouse.QueryOption{clickhouse.WithProgress(progress), clickhouse.WithProfileInfo(result)}
}

func (m *usageMeter) usage() Usage {
	return Usage{
		Known:       m.ended.Load(),
		ReadRows:    m.readRows.Load(),
		ReadBytes:   m.readBytes.Load(),
		ResultRows:  m.resultRows.Load(),
		ResultBytes: m.resultBytes.Load(),
	}
}

// extremeRows is the number of rows that the setting extremes adds: the minima and the maxima.
const extremeRows = 2

// scanRowsWithoutExtremes is [scanRows] for a result that may end in extremes, which the driver takes
// for rows. It holds the last rows back until the server has said how many the result has.
func scanRowsWithoutExtremes(rows driver.Rows, meter *usageMeter, dest []any, row func() error) error {
	dest, err := scanTargets(rows.Columns(), dest)
	if err != nil {
		return err
	}
	var held [][]any
	var passed uint64
	passOldest := func() error {
		for i, value := range held[0] {
			reflect.ValueOf(dest[i]).Elem().Set(reflect.ValueOf(value).Elem())
		}
		held = held[1:]
		passed++
		return row()
	}
	for rows.Next() {
		values := make([]any, len(dest))
		for i, target := range dest {
			values[i] = reflect.New(reflect.TypeOf(target).Elem()).Interface()
		}
		if err := rows.Scan(values...); err != nil {
			return err
		}
		held = append(held, values)
		if len(held) <= extremeRows {
			continue
		}
		if err := passOldest(); err != nil {
			return err
		}
	}
	for len(held) > 0 && passed < meter.usage().ResultRows {
		if err := passOldest(); err != nil {
			return err
		}
	}
	return nil
}
