package server

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// relativeSlack is how far a query's relatives and spans may lie outside its own times, by skewed clocks or a slow client.
const relativeSlack = time.Minute

// phaseNames follows the order of query_facts.sql.
var phaseNames = []string{"analysis", "plan_build", "plan_optimize", "pipeline_build"}

func (r *reading) wantsRequests() bool { return r.sel.Detail&chtrace.Requests != 0 }

// withoutRows reports whether trace_log stays unread.
func (r *reading) withoutRows() bool {
	return r.wantsRequests() && (len(r.trace.tables) == 0 || r.sel.SkipRows && len(r.log.tables) > 0)
}

// findRequests reads the accounts of a window's queries, unless the selection has already chosen some.
func (r *reading) findRequests(ctx context.Context) error {
	if !r.wantsRequests() {
		return nil
	}
	if len(r.log.lacking) > 0 {
		r.table.Notify(notice.New(notice.NoQueryLog, "Replica %s has no system.query_log that can be read, so its queries are missing. It needs a <query_log> section, "+
			"log_queries = 1, and: GRANT SELECT ON system.query_log TO %s.", strings.Join(r.log.lacking, ", "), r.grantee()))
	}
	if r.logged != nil {
		return nil
	}
	r.logged = map[string][]*loggedQuery{}
	from := r.sel.Since.Unix() - 1
	if err := r.addQueryFacts(ctx, false, from); err != nil {
		return err
	}
	// A query that began earlier and still runs is known only by its rows.
	var running []string
	for id := range r.ids {
		if _, background := tracelog.Background(id); r.logged[id] == nil && !background && !strings.HasPrefix(id, tracelog.OwnIDPrefix) {
			running = append(running, id)
		}
	}
	if err := r.addFamilies(ctx, running, 0); err != nil {
		return err
	}
	// A request that began earlier may have children that also ended earlier.
	older, earliest := map[string]bool{}, from
	for _, accounts := range r.logged {
		for _, q := range accounts {
			if !q.own && q.requestStart <= from {
				older[q.initialID], earliest = true, min(earliest, q.requestStart)
			}
		}
	}
	return r.addFamilies(ctx, slices.Collect(maps.Keys(older)), earliest-int64(relativeSlack.Seconds()))
}

func (r *reading) addFamilies(ctx context.Context, ids []string, from int64) error {
	slices.Sort(ids)
	return inParts(ids, func(part []string) error {
		r.params["family"] = part
		return r.addQueryFacts(ctx, true, from)
	})
}

// inParts halves a list until each part can be a parameter.
func inParts(ids []string, use func([]string) error) error {
	switch {
	case len(ids) == 0:
		return nil
	case len(ids) == 1 || conn.Fits(ids):
		return use(ids)
	}
	if err := inParts(ids[:len(ids)/2], use); err != nil {
		return err
	}
	return inParts(ids[len(ids)/2:], use)
}

// describeRequests adds the selected queries that have no rows, and what the further logs say of all.
func (r *reading) describeRequests(ctx context.Context) error {
	filter, inWindow := plan.NewFilter(r.sel.Selection), map[string]bool{}
	for _, accounts := range r.logged {
		for _, q := range accounts {
			if filter.Ran(&q.log) || r.ids[q.id] {
				inWindow[q.initialID] = true
			}
		}
	}
	for _, q := range r.accounts(func(q *loggedQuery) bool { return inWindow[q.initialID] }) {
		if replica := r.replicaOn[q.node]; replica != nil {
			r.requested = append(r.requested, requested{q, r.describe(replica, q.id, q)})
		}
	}
	if len(r.requested) == 0 {
		return nil
	}
	if err := r.readSpans(ctx); err != nil {
		return err
	}
	if r.sel.Detail&chtrace.QueryMetrics == 0 {
		return nil
	}
	return r.readMetrics(ctx)
}

// A requested is a query of a selected request.
type requested struct {
	account *loggedQuery
	query   *chtrace.Query
}

type nodeQuery struct {
	node uint64
	id   string
}

func (r *reading) requestedByID() map[nodeQuery]*chtrace.Query {
	byID := map[nodeQuery]*chtrace.Query{}
	for _, q := range r.requested {
		byID[nodeQuery{q.account.node, q.account.id}] = q.query
	}
	return byID
}

// sideLog describes a log that adds to query_log. It has no tables where the log is off or may not be seen.
func (r *reading) sideLog(ctx context.Context, name string, known map[string]string) (*schema, error) {
	log := &schema{database: "system", names: name + rotations, tables: map[tableKey]*table{}}
	var key tableKey
	var column, typ string
	s := conn.Render("log_columns", nil, conn.Params{"log_tables": log.pattern(), "names": slices.Sorted(maps.Keys(known))})
	err := r.replicas.query(ctx, s, []any{&key.node, &key.name, &column, &typ}, func() error {
		if r.denied["system."+key.name] {
			return nil
		}
		if log.tables[key] == nil {
			log.tables[key] = &table{types: map[string]string{}}
		}
		log.tables[key].types[column] = typ
		return nil
	})
	log.listNames()
	log.settle(known, r.replicas)
	return log, err
}

// readSide runs a statement on a side log, for the ids and times of the requested queries.
func (r *reading) readSide(ctx context.Context, name string, log *schema, events []string, dest []any, row func() error) error {
	// The ids are in order of start, so that each part has a narrow range of times.
	var ids []string
	for _, q := range r.requested {
		ids = append(ids, q.account.id)
	}
	rest := r.requested
	return inParts(ids, func(part []string) error {
		from, to := rest[0].account.log.Start, rest[0].account.log.End
		for _, q := range rest[:len(part)] {
			if end := q.account.log.End; q.account.log.Running {
				to = r.now()
			} else if end.After(to) {
				to = end
			}
		}
		rest = rest[len(part):]
		from, to = from.Add(-time.Second), to.Add(relativeSlack)
		params := conn.Params{"log_tables": log.pattern(), "side_ids": part, "side_from": max(from.UnixMicro(), 0), "side_to": to.UnixMicro(),
			"side_first_day": day(from.Unix(), -1), "side_last_day": day(to.Unix(), +1)}
		return r.replicas.query(ctx, conn.Render(name, map[string]any{"Side": log.columns, "Events": events}, params), dest, row)
	})
}
