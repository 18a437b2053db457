package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
)

const (
	// flushTimeout bounds each attempt. The server's own limit is three minutes.
	flushTimeout = 4 * time.Second
	// writtenAfter is the age at which a row is taken to be in its table. Logs flush themselves every 7.5 s.
	writtenAfter = time.Minute

	// flushConsequence ends every notice about a flush.
	flushConsequence = "Rows of the last few seconds may not be there yet."
)

// The logs that add to query_log under [chtrace.Requests].
const (
	spanLog   = "opentelemetry_span_log"
	metricLog = "query_metric_log"
)

// logsFor names the logs that a read with some detail uses.
func logsFor(detail chtrace.Detail) []string {
	logs := []string{"trace_log", "query_log"}
	if detail&chtrace.Requests != 0 {
		logs = append(logs, spanLog)
	}
	if detail&chtrace.QueryMetrics != 0 {
		logs = append(logs, metricLog)
	}
	return logs
}

// everyLog names all logs that any read uses.
func everyLog() []string { return logsFor(chtrace.Requests | chtrace.QueryMetrics) }

// isWritten reports whether rows from a time are old enough to be in their tables without a flush.
func (s *session) isWritten(t time.Time) bool { return s.now().Sub(t) > writtenAfter }

// A flushResult is the outcome of asking the replicas to write out some logs.
type flushResult struct {
	at time.Time // when it ended, by our clock
	// logs names the logs that the statement covered, which may be more than were asked for.
	logs []string
	// failure says why some replica did not flush, or is nil.
	// It matters only to a selection that reaches the present.
	failure *chtrace.Notice
}

// flush asks the whole cluster to write out some logs and, failing that, the connected server.
// It returns an error only if ctx has ended.
func (t *topology) flush(ctx context.Context, logs []string) (flushResult, error) {
	var clusterErr error
	if t.replicas.cluster != "" {
		covered, err := t.sendFlush(ctx, t.replicas, logs)
		if err == nil {
			return flushResult{at: time.Now(), logs: covered}, nil
		}
		clusterErr = err
	}
	covered, localErr := t.sendFlush(ctx, t.connected, logs)
	if ctx.Err() != nil {
		return flushResult{}, context.Cause(ctx)
	}
	result := flushResult{at: time.Now(), logs: covered}
	switch {
	case conn.HasCode(localErr, conn.AccessDenied):
		result.failure = notFlushed("The logs were not flushed, which needs: GRANT SYSTEM FLUSH LOGS ON *.* TO %s.",
			t.grantee())
	case localErr != nil:
		result.failure = notFlushed("The logs were not flushed (%s).", conn.Reason(localErr))
	case clusterErr != nil:
		result.failure = notFlushed("The other replicas' logs were not flushed (%s).", conn.Reason(clusterErr))
	}
	return result, nil
}

func notFlushed(format string, args ...any) *chtrace.Notice {
	return new(notice.New(notice.NotFlushed, "%s %s", fmt.Sprintf(format, args...), flushConsequence))
}

type flushArgs struct {
	Cluster string   // quoted; empty for the connected server
	Logs    []string // empty for all
}

// sendFlush flushes some logs on a group, or all logs if the server does not
// let them be named. It returns the logs that its last statement covered.
func (s *session) sendFlush(ctx context.Context, g *group, logs []string) (covered []string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, flushTimeout, errors.New("the flush took too long"))
	defer cancel()
	args := flushArgs{Logs: logs}
	if g.cluster != "" {
		args.Cluster = conn.Quote(g.cluster)
	}
	err = s.conn.Exec(ctx, conn.Bind("flush", args))
	if !conn.HasCode(err, conn.SyntaxError, conn.BadArguments) {
		return logs, err
	}
	args.Logs = nil
	return everyLog(), s.conn.Exec(ctx, conn.Bind("flush", args))
}
