package server

import (
	"context"
	"errors"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
)

const (
	// flushTimeout bounds each attempt. The server's own limit is three minutes.
	flushTimeout = 4 * time.Second
	// settledAfter is the age at which a row is taken to be in its table. Logs flush themselves every 7.5 s.
	settledAfter = time.Minute
)

// flush asks the replicas to write out their logs. Where they do not, it
// returns a notice, which matters only to a selection that reaches the present.
func (c *Client) flush(ctx context.Context, more ...string) (*chtrace.Notice, error) {
	var clusterErr error
	if c.replicas.cluster != "" {
		if clusterErr = c.tryFlush(ctx, conn.Quote(c.replicas.cluster), more); clusterErr == nil {
			return nil, nil
		}
	}
	localErr := c.tryFlush(ctx, "", more)
	const consequence = "Rows of the last few seconds may not be there yet."
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case conn.HasCode(localErr, conn.AccessDenied):
		return new(notice.New(notice.NotFlushed, "The logs were not flushed, which needs: GRANT SYSTEM FLUSH LOGS ON *.* TO %s. %s", c.grantee(), consequence)), nil
	case localErr != nil:
		return new(notice.New(notice.NotFlushed, "The logs were not flushed (%s). %s", conn.Reason(localErr), consequence)), nil
	case clusterErr != nil:
		return new(notice.New(notice.NotFlushed, "The other replicas' logs were not flushed (%s). %s", conn.Reason(clusterErr), consequence)), nil
	}
	return nil, nil
}

// tryFlush flushes only the logs that are read, where the server lets them be named.
func (c *Client) tryFlush(ctx context.Context, quotedCluster string, more []string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, flushTimeout, errors.New("the flush took too long"))
	defer cancel()
	err := c.conn.Exec(ctx, conn.Render("flush", map[string]any{"Cluster": quotedCluster, "Named": true, "More": more}, nil))
	if conn.HasCode(err, conn.SyntaxError, conn.BadArguments) {
		err = c.conn.Exec(ctx, conn.Render("flush", map[string]any{"Cluster": quotedCluster, "Named": false}, nil))
	}
	return err
}

// sideLogs names the logs that a read needs besides trace_log and query_log.
func sideLogs(detail chtrace.Detail) (names []string) {
	if detail&chtrace.Requests != 0 {
		names = append(names, "opentelemetry_span_log")
	}
	if detail&chtrace.QueryMetrics != 0 {
		names = append(names, "query_metric_log")
	}
	return names
}
