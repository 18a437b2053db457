// Package cluster reads system.trace_log from every replica of a live ClickHouse cluster.
//
// It sends only SELECT statements and a log flush, and works for a user with readonly=1.
package cluster

import (
	"context"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/source/server"
)

// Options say what a [Client] reads.
type Options struct {
	// Cluster names the cluster whose replicas are read, and the empty name
	// the connected server alone. If it is nil, the client takes the cluster
	// named default, else the only one that holds the server, else the server alone.
	Cluster *string
	// Table is a copy of the log to read instead, as table or database.table.
	Table string
	// Inlines makes [Client.Resolve] ask the server for inlined frames.
	Inlines bool
}

// A Client is a [chtrace.Source] and a [chtrace.Resolver]. It is safe for concurrent use.
//
// It may be kept for long: it finds the replicas again when one has returned or failed.
type Client struct {
	conn   *conn.Conn
	server *server.Client
}

// Open connects to the server that a clickhouse://, http:// or https:// URL
// names, and finds its replicas.
func Open(ctx context.Context, dsn string, options Options) (*Client, error) {
	address, err := conn.ParseDSN(dsn)
	if err != nil {
		return nil, option.GoAPI.Error(err)
	}
	connection, err := conn.Open(address)
	if err != nil {
		return nil, option.GoAPI.Error(err)
	}
	reach := server.Options{Cluster: options.Cluster, Table: options.Table, Inlines: options.Inlines}
	client, err := server.Open(ctx, connection, reach)
	if err != nil {
		connection.Close()
		return nil, option.GoAPI.Error(err)
	}
	return &Client{conn: connection, server: client}, nil
}

// Read reads the selection, with the names that its rows hold. The replicas do the filtering and grouping.
func (c *Client) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	return plan.Read(ctx, c.server, sel, visit)
}

// Resolve asks the replicas to name the frames that the rows left unnamed in
// a trace that this client read. It leaves out rows of other builds.
func (c *Client) Resolve(ctx context.Context, t *chtrace.Trace) error {
	err := c.server.Resolve(ctx, t)
	option.GoAPI.Trace(t)
	return option.GoAPI.Error(err)
}

// Close releases the connection.
func (c *Client) Close() error { return c.conn.Close() }
