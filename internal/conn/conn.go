// Package conn sends the statements of package queries to one server, over the
// native protocol or HTTP, in a way that a readonly=1 user may.
package conn

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/chtrace/chtrace/internal/queryid"
)

// OwnClient begins the client name and user agent of chtrace's own queries.
const OwnClient = "chtrace/read"

// killTimeout bounds the wait for the server to accept a cancellation.
const killTimeout = 3 * time.Second

// A Conn is a connection to one server.
type Conn struct {
	driver  driver.Conn
	options *clickhouse.Options
}

// Open prepares a connection. The server is first contacted by the first statement.
func Open(options *clickhouse.Options) (*Conn, error) {
	o := *options
	o.Addr, o.HttpHeaders = slices.Clone(o.Addr), maps.Clone(o.HttpHeaders)
	complete(&o)
	name, version, _ := strings.Cut(OwnClient, "/")
	o.ClientInfo.Products = append([]struct{ Name, Version string }{{name, version}}, o.ClientInfo.Products...)
	o.DialStrategy = func(ctx context.Context, id int, o *clickhouse.Options, dial clickhouse.Dial) (clickhouse.DialResult, error) {
		return clickhouse.DefaultDialStrategy(hiddenDeadline{ctx}, id, o, dial)
	}
	d, err := clickhouse.Open(&o)
	if err != nil {
		return nil, err
	}
	return &Conn{d, &o}, nil
}

// hiddenDeadline ends when its context does, but keeps the driver from turning
// the deadline into max_execution_time, which a read-only user may not set.
type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// Address returns the server's host and port.
func (c *Conn) Address() string { return strings.Join(c.options.Addr, ",") }

// Close releases the connection.
func (c *Conn) Close() error { return c.driver.Close() }

// Query runs a statement. For each row it scans into dest and calls row.
func (c *Conn) Query(ctx context.Context, s Statement, dest []any, row func() error) error {
	return c.run(ctx, s, func(ctx context.Context, abandon func()) error {
		rows, err := c.driver.Query(ctx, s.SQL)
		if err != nil {
			return err
		}
		for err == nil && rows.Next() {
			if err = rows.Scan(dest...); err == nil && row != nil {
				err = row()
			}
		}
		if err != nil {
			abandon()
			_ = rows.Close() // reports only the cancellation
			return rowError{err}
		}
		return rows.Close()
	})
}

// Exec runs a statement that has no result.
func (c *Conn) Exec(ctx context.Context, s Statement) error {
	return c.run(ctx, s, func(ctx context.Context, _ func()) error { return c.driver.Exec(ctx, s.SQL) })
}

// A rowError comes from the caller's side, and needs no explaining.
type rowError struct{ error }

func (c *Conn) run(parent context.Context, s Statement, send func(ctx context.Context, abandon func()) error) error {
	ctx, abandon := context.WithCancel(parent)
	defer abandon()
	id := queryid.OwnPrefix + strings.ToLower(rand.Text())
	err := send(s.context(ctx, id), abandon)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && c.options.Protocol == clickhouse.HTTP {
		c.kill(parent, id)
	}
	if own, ok := err.(rowError); ok {
		return own.error
	}
	if parent.Err() != nil {
		return fmt.Errorf("reading from %s: %w", c.Address(), context.Cause(parent))
	}
	return c.explain(err)
}

// kill stops a query whose HTTP request was abandoned. The native protocol has a packet for that.
func (c *Conn) kill(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	s := Render("kill", nil, Params{"id": id})
	// Nothing more can be done on failure: the query ends when it next writes to the closed connection.
	_ = c.driver.Exec(s.context(ctx, id+"-kill"), s.SQL)
}
