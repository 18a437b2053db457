package conn

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// nativeProtocol is the driver, which cancels a query when its context ends.
type nativeProtocol struct{ driver.Conn }

func newNative(o clickhouse.Options, client string) (protocol, error) {
	o.ClientInfo = introduce(client, o.ClientInfo)
	// The context has to end first: on its own limit the driver leaves the query running.
	o.ReadTimeout += time.Minute
	if o.Compression == nil {
		o.Compression = &clickhouse.Compression{Method: clickhouse.CompressionLZ4}
	}
	o.DialStrategy = dialUntilCancelled
	d, err := clickhouse.Open(&o)
	return nativeProtocol{d}, err
}

// dialUntilCancelled does not wait out the driver's handshake, which heeds only its time limit.
func dialUntilCancelled(ctx context.Context, id int, o *clickhouse.Options, dial clickhouse.Dial) (clickhouse.DialResult, error) {
	var result clickhouse.DialResult
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = clickhouse.DefaultDialStrategy(ctx, id, o, dial)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
	}
	if ctx.Err() == context.Canceled {
		return clickhouse.DialResult{}, ctx.Err()
	}
	err := <-done // says more than the context's deadline
	return result, err
}

// hiddenDeadline ends when its context does, but keeps the driver from turning
// the deadline into max_execution_time, which a read-only user may not set.
type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

func driverContext(ctx context.Context, s Statement, id string) context.Context {
	options := []clickhouse.QueryOption{clickhouse.WithQueryID(id), clickhouse.WithParameters(s.boundParams())}
	if s.Settings != nil {
		options = append(options, clickhouse.WithSettings(s.Settings))
	}
	return clickhouse.Context(hiddenDeadline{ctx}, options...)
}

func (p nativeProtocol) query(ctx context.Context, s Statement, id string, dest []any, row func() error) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	rows, err := p.Query(driverContext(ctx, s, id), s.SQL)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(dest...); err == nil {
			err = row()
		}
	}
	if err != nil {
		abandon()
		_ = rows.Close() // reports only the cancellation
		return rowError{err}
	}
	return rows.Close()
}

func (p nativeProtocol) exec(ctx context.Context, s Statement, id string) error {
	return p.Exec(driverContext(ctx, s, id), s.SQL)
}

// submit has no arguments to bind, so the driver leaves the text alone. It drops each block as it arrives.
func (p nativeProtocol) submit(ctx context.Context, q *UserQuery) error {
	return p.Exec(clickhouse.Context(hiddenDeadline{ctx}, clickhouse.WithQueryID(q.ID), clickhouse.WithSettings(q.Settings), clickhouse.WithSpan(q.Parent),
		clickhouse.WithProgress(func(step *clickhouse.Progress) {
			if q.Progress != nil {
				q.Progress(step.Rows, step.Bytes)
			}
		})), q.SQL)
}
