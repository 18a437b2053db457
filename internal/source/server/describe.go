package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// describeQueries decides which of the counted queries are selected, and gives those what the logs say of them.
func (r *reading) describeQueries(ctx context.Context) (err error) {
	if r.logged == nil && len(r.tallies) > 0 {
		if err := r.readQueryFacts(ctx, false); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(r.tallies, r.needsServerRates) {
		if r.serverWide, err = r.serverRates(ctx); err != nil {
			return err
		}
	}
	types := map[string]bool{}
	for _, t := range r.tallies {
		b := t.origin.build
		logged := r.lookUp(b.node.hash, t.id)
		if !r.selects(t.id, logged) {
			continue
		}
		if b.scope == nil {
			r.elsewhere = append(r.elsewhere, b.replica.Name)
			continue
		}
		t.query = r.describe(b.replica, t.id, logged)
		r.table.CountRows(t.origin.typ, t.rows)
		if !r.wants(t.origin.typ) {
			continue
		}
		r.table.SeenQuery(t.query, t.first, t.last)
		r.wanted += t.rows
		types[t.origin.typeText] = true
		if logged != nil && logged.ratesDiffer && hasRate(t.origin.typ) {
			r.table.Notify(notice.New(notice.PeriodsDiffer, "Queries with the id %q ran with different profiler settings, and the latest were used for all.", logged.id))
		}
		if others := slices.DeleteFunc(slices.Clone(r.logged[t.id]), func(q *loggedQuery) bool { return logged == nil || q.id == logged.id }); len(others) > 0 {
			r.table.Notify(notice.New(notice.IDReused, "trace_log cut several queries' ids to %q, so their rows cannot be told apart.", t.id))
		}
	}
	r.params["types"] = slices.Sorted(maps.Keys(types))
	if r.sel.Detail&chtrace.QueryDetails == 0 {
		return nil
	}
	if r.wantsRequests() {
		if err := r.describeRequests(ctx); err != nil {
			return err
		}
		return r.nameMergedTables(ctx)
	}
	for _, q := range r.selectedAccounts() {
		if replica := r.replicaOn[q.node]; replica != nil && r.chosen != nil {
			r.describe(replica, q.id, q)
		}
	}
	if err := r.describeInitiators(ctx); err != nil {
		return err
	}
	return r.nameMergedTables(ctx)
}

// describeInitiators adds the initial queries that have no rows themselves, since their children are known by them.
func (r *reading) describeInitiators(ctx context.Context) error {
	lacking := map[string]bool{}
	for _, t := range r.tallies {
		if t.query != nil && t.query.InitialID != "" && !r.ids[t.query.InitialID] {
			lacking[t.query.InitialID] = true
		}
	}
	ids := slices.Sorted(maps.Keys(lacking))
	if r.chosen != nil || len(ids) == 0 || !conn.Fits(ids) {
		return nil
	}
	defer func(logged map[string][]*loggedQuery) { r.logged = logged }(r.logged)
	r.params["family"] = ids
	if err := r.readQueryFacts(ctx, true); err != nil {
		return err
	}
	for _, q := range r.selectedAccounts() {
		if replica := r.replicaOn[q.node]; replica != nil && lacking[q.id] {
			r.describe(replica, q.id, q)
		}
	}
	return nil
}

func (r *reading) needsServerRates(t *tally) bool {
	typ := t.origin.typ
	return r.wants(typ) && hasRate(typ) && (tracelog.UsesGlobalPeriod(t.id) || typ == chtrace.MemorySample || typ == chtrace.JemallocSample)
}

// describe returns the query of a row's id. The account may be nil.
func (r *reading) describe(replica *chtrace.Replica, rowID string, logged *loggedQuery) *chtrace.Query {
	server := r.serverWide[r.nodeOf[replica].hash]
	if logged == nil {
		q := r.table.Query(replica, rowID)
		if !tracelog.UsesGlobalPeriod(rowID) {
			server = rates{jemalloc: server.jemalloc}
		}
		server.apply(q)
		return q
	}
	q := r.table.Query(replica, logged.id)
	q.InitialID, q.LostSamples = logged.initialID, logged.lostSamples
	logged.rates.apply(q)
	q.JemallocInterval = server.jemalloc
	if logged.ratesKnown {
		// A query without a probability of its own is sampled at the server's.
		q.SampleProbability = cmp.Or(q.SampleProbability, server.probability)
	}
	if r.sel.Detail&chtrace.QueryDetails != 0 {
		q.Log, q.Tables = &logged.log, logged.tables
	}
	return q
}

func compareAccounts(a, b *loggedQuery) int {
	return cmp.Or(a.log.Start.Compare(b.log.Start), cmp.Compare(a.id, b.id), cmp.Compare(a.node, b.node))
}

// nameMergedTables finds the tables whose UUIDs begin the ids of merges and mutations.
func (r *reading) nameMergedTables(ctx context.Context) error {
	const uuidLength = 36
	byUUID := map[string][]*chtrace.Query{}
	for _, t := range r.tallies {
		if uuid, _, found := strings.Cut(t.id, "::"); found && len(uuid) == uuidLength && t.query != nil && len(t.query.Tables) == 0 {
			byUUID[uuid] = append(byUUID[uuid], t.query)
		}
	}
	var uuid, name string
	for chunk := range slices.Chunk(slices.Sorted(maps.Keys(byUUID)), conn.MaxParam/(uuidLength+len(`'',`))-1) {
		err := r.replicas.query(ctx, conn.Render("table_names", nil, conn.Params{"uuids": chunk}), []any{&uuid, &name}, func() error {
			for _, q := range byUUID[uuid] {
				q.Tables = []string{name}
			}
			return nil
		})
		// A table that may not be seen stays known by its UUID.
		if err != nil && !conn.HasCode(err, conn.AccessDenied) {
			return err
		}
	}
	return nil
}
