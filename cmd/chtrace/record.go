package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/bundle"
	"github.com/chtrace/chtrace/internal/conn"
	"github.com/chtrace/chtrace/internal/live"
	"github.com/chtrace/chtrace/internal/record"
)

func recordCommand() *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record SQL",
		Short: "Run a query with the profiler on, and save the result",
		Long: "Runs the query once, for real, and discards its result. Then it waits for the replicas' logs,\n" +
			"saves a bundle and a flame graph, and prints the top functions.",
		Example: `  chtrace record 'SELECT uniqExact(url) FROM hits'
  chtrace record --file slow.sql --memory -o before
  chtrace record --instrument MergeTreeRangeReader::read - < slow.sql`,
		RunE: func(cmd *cobra.Command, args []string) error {
			q, err := f.userQuery(cmd, args)
			if err != nil {
				return err
			}
			out, err := f.createOutputs(cmd)
			defer out.discard()
			if err != nil {
				return err
			}
			return f.record(cmd, q, out)
		},
	}
	f.register(cmd)
	return cmd
}

func (f *recordFlags) record(cmd *cobra.Command, q *conn.UserQuery, out *recordOutputs) error {
	ctx := cmd.Context()
	address, err := f.server.options(cmd)
	if err != nil {
		return err
	}
	q.Limit = address.ReadTimeout
	node, err := conn.Pin(ctx, address)
	if err != nil {
		return err
	}
	defer node.Close()
	doubts, err := f.options.Check(ctx, node)
	if err != nil {
		return err
	}
	client, err := live.Open(ctx, node.Conn, f.server.reach(f.names.inlines))
	if err != nil {
		return err
	}
	watch, err := client.Watch(ctx)
	if err != nil {
		return err
	}
	watch.Notices = doubts

	points, err := f.instrument(cmd, node)
	if err != nil {
		return errors.Join(err, removePoints(cmd, points))
	}
	failure := submitRecorded(cmd, node, q)
	leftover := removePoints(cmd, points)
	// These two mean that it never started, so an earlier recording is not replaced.
	if ctx.Err() != nil || conn.HasCode(failure, conn.SyntaxError, conn.DuplicateQueryID) {
		return errors.Join(failure, leftover)
	}

	draft, sel, err := f.collect(cmd, client, watch, q.ID)
	if failure == nil && watch.ErrorCode != 0 {
		// Over HTTP, some formats carry the error inside the result.
		failure = fmt.Errorf("the query failed: query_log has its error %d", watch.ErrorCode)
	}
	if err == nil {
		defer draft.Close()
		err = f.save(cmd, out, draft, sel, client.String())
	}
	return errors.Join(failure, leftover, err)
}

// submitRecorded runs the user's query, and says so.
func submitRecorded(cmd *cobra.Command, node *conn.Pinned, q *conn.UserQuery) error {
	say(cmd, "Running query %s on %s.", q.ID, node.Address())
	if q.Parent.IsValid() {
		say(cmd, "Its spans go to opentelemetry_span_log, in trace %s.", q.Parent.TraceID())
	}
	progress := startRecordProgress(cmd, "Running")
	q.Progress = progress.add
	err := node.Submit(cmd.Context(), q)
	took := progress.stop()
	if err != nil {
		return fmt.Errorf("the query failed after %s: %w", took, err)
	}
	say(cmd, "The query took %s.", took)
	return nil
}

// collect waits for the logs and reads them. The caller must close the draft.
func (f *recordFlags) collect(cmd *cobra.Command, client *live.Client, watch *live.Watch, id string) (draft *bundle.Draft, sel chtrace.Selection, err error) {
	progress := startRecordProgress(cmd, "Waiting for the logs")
	sel, err = watch.Await(cmd.Context(), id, f.queryID != "", f.wait)
	progress.stop()
	if err == nil {
		draft, err = bundle.Collect(cmd.Context(), chtrace.Resolved(watch, f.names.resolvers(client)...), sel)
	}
	if err != nil {
		err = fmt.Errorf("%w. Nothing was saved; to try again without running the query: chtrace dump %s", err, id)
	}
	return draft, sel, err
}

// userQuery settles all that is sent, apart from the time limit.
func (f *recordFlags) userQuery(cmd *cobra.Command, args []string) (*conn.UserQuery, error) {
	if slices.Contains(f.functions, "") || f.maxFunctions < 1 {
		return nil, usagef("--instrument needs a function's name, and --max-functions a number above 0")
	}
	sql, err := f.sql(cmd, args)
	q := &conn.UserQuery{SQL: sql, ID: cmp.Or(f.queryID, record.NewID()), Settings: f.options.Settings(), Parent: f.parent}
	if f.options.Processors && !q.Parent.IsValid() {
		q.Parent = record.NewTrace()
	}
	return q, err
}
