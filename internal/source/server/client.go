// Package server reads trace_log from the replicas of a running cluster.
//
// A read has three steps. query_log turns the selection into query ids, dates
// and profiler periods. A census counts the selected rows without reading a
// stack. Then counts or events, distinct stacks and distinct names are fetched,
// each once, and checked against the census.
package server

import (
	"context"
	"fmt"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// Options say what a Client reads.
type Options struct {
	// Cluster names the cluster whose replicas are read, and the empty name
	// the connected server alone. If it is nil, the client chooses.
	Cluster *string
	// Table is a copy of the log to read instead, as table or database.table.
	Table string
	// Inlines makes Resolve ask the server for inlined frames.
	Inlines bool
}

// A Client is a [chtrace.Source] over live replicas, and a [chtrace.Resolver]
// that asks them for names. It is not safe for concurrent use.
type Client struct {
	conn    *conn.Conn
	options Options
	session session

	// replicas is where query_log is read, and holders where trace_log is.
	// They differ for a copy that already shows every replica's rows.
	replicas, holders *group
	alone             *group // the connected server
	trace, log        *schema
	notices           []chtrace.Notice // true of every read

	// shared is set for a table that may hold several servers' rows, whatever its build_id alias says.
	shared bool
	// denied holds the tables, as database.table, that the user can see but not read.
	denied map[string]bool
	// otherClusters hold this server and replicas of it, when it is read alone.
	otherClusters []string

	nodeOf map[*chtrace.Replica]*node
}

type session struct {
	user, database string
	clockAhead     time.Duration // the server's clock minus ours
	introspection  bool
	fixedSettings  bool
	logsSettings   bool
	skipsDead      bool // by the user's profile
}

// Open finds the replicas to read. The caller keeps ownership of the connection.
func Open(ctx context.Context, connection *conn.Conn, options Options) (*Client, error) {
	c := &Client{conn: connection, options: options, denied: map[string]bool{}, nodeOf: map[*chtrace.Replica]*node{}}
	var now time.Time
	var introspection, logsSettings, readOnly, skipsDead uint8
	err := c.conn.Query(ctx, conn.Render("session", nil, nil), []any{&c.session.user, &c.session.database, &now, &introspection, &logsSettings, &readOnly, &skipsDead}, nil)
	if err != nil {
		return nil, err
	}
	c.session.clockAhead, c.session.fixedSettings = time.Until(now), readOnly == 1
	c.session.introspection, c.session.logsSettings, c.session.skipsDead = introspection != 0, logsSettings != 0, skipsDead != 0
	if err := c.findReplicas(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// String says which servers the client reads.
func (c *Client) String() string {
	if c.holders.cluster == "" {
		return c.conn.Address()
	}
	return fmt.Sprintf("cluster %s (%s) through %s", c.holders.cluster, human.Count(len(c.holders.nodes), "replica"), c.conn.Address())
}

// now is the time on the server, whose clock stamps the rows.
func (c *Client) now() time.Time { return time.Now().Add(c.session.clockAhead) }
