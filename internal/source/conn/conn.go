// Package conn sends the statements of package queries to one server, over the
// native protocol or HTTP, in a way that a readonly=1 user may.
package conn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// OwnClient begins the client name and user agent of chtrace's own queries.
const OwnClient = "chtrace/read"

// A Conn is a connection to one server.
type Conn struct {
	protocol protocol
	options  *clickhouse.Options
}

// A protocol carries statements, and stops one on the server when its context
// ends or row fails. Errors of scanning and of row come back as a rowError.
type protocol interface {
	query(ctx context.Context, s Statement, id string, dest []any, row func() error) error
	exec(ctx context.Context, s Statement, id string) error
	submit(ctx context.Context, q *UserQuery) error
	Close() error
}

// A rowError comes from the caller's side, and needs no explaining.
type rowError struct{ error }

// Open prepares a connection. The server is first contacted by the first
// statement. options.ReadTimeout limits each statement as a whole.
func Open(options *clickhouse.Options) (*Conn, error) {
	o := *options
	o.Addr = slices.Clone(o.Addr)
	complete(&o)
	if o.Protocol == clickhouse.HTTP {
		return &Conn{newHTTP(&o), &o}, nil
	}
	p, err := newNative(o, OwnClient)
	if err != nil {
		return nil, err
	}
	return &Conn{p, &o}, nil
}

// introduce puts a client's name before those that the options have.
func introduce(client string, info clickhouse.ClientInfo) clickhouse.ClientInfo {
	name, version, _ := strings.Cut(client, "/")
	info.Products = append([]struct{ Name, Version string }{{name, version}}, info.Products...)
	return info
}

func ownID() string { return tracelog.OwnIDPrefix + strings.ToLower(rand.Text()) }

// Address returns the server's host and port.
func (c *Conn) Address() string { return strings.Join(c.options.Addr, ",") }

// Close releases the connection.
func (c *Conn) Close() error { return c.protocol.Close() }

// Query runs a statement. For each row it scans into dest and calls row.
func (c *Conn) Query(ctx context.Context, s Statement, dest []any, row func() error) error {
	if row == nil {
		row = func() error { return nil }
	}
	return c.run(ctx, func(ctx context.Context, id string) error { return c.protocol.query(ctx, s, id, dest, row) })
}

// Exec runs a statement that has no result.
func (c *Conn) Exec(ctx context.Context, s Statement) error {
	return c.run(ctx, func(ctx context.Context, id string) error { return c.protocol.exec(ctx, s, id) })
}

func (c *Conn) run(parent context.Context, send func(ctx context.Context, id string) error) error {
	ctx, cancel := context.WithTimeout(parent, c.options.ReadTimeout)
	defer cancel()
	err := send(ctx, ownID())
	own, isOwn := errors.AsType[rowError](err)
	switch {
	case err == nil:
		return nil
	case isOwn:
		return own.error
	case parent.Err() != nil:
		return fmt.Errorf("reading from %s: %w", c.Address(), context.Cause(parent))
	case ctx.Err() != nil:
		return c.timedOut()
	}
	return c.explain(err)
}
