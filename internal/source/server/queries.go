package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// queries is what a reading knows from query_log.
type queries struct {
	// chosen holds the ids that the selection names or finds, without their
	// children. It is nil when the selection does not choose by query.
	chosen map[string]bool
	// logged is keyed by each form that an id can take in trace_log.
	logged map[string][]*loggedQuery
	// serverWide holds each node's rates for work outside queries, if they are needed and known.
	serverWide map[uint64]rates
	// requested holds the queries of the selected requests, in order of start.
	requested []requested
}

// findQueries turns the selection's queries into ids and dates to filter by.
func (r *reading) findQueries(ctx context.Context) error {
	sel := r.sel
	searches := sel.Last || sel.Match != nil || len(sel.QueryHashes) > 0
	if len(r.log.tables) == 0 && (searches || sel.Children == chtrace.OnlyChildren) {
		return fmt.Errorf("this selection needs system.query_log, and %s has none that can be read. Select by query id or time, or: GRANT SELECT ON system.query_log TO %s", r.Client, r.grantee())
	}
	if len(sel.QueryIDs) > 0 {
		r.chosen = map[string]bool{}
		for _, id := range sel.QueryIDs {
			r.chosen[id] = true
		}
	}
	if searches {
		if err := r.searchQueries(ctx); err != nil {
			return err
		}
	}
	if r.chosen == nil {
		return nil
	}
	if len(r.log.lacking) > 0 && sel.Children != chtrace.NoChildren {
		r.table.Notify(notice.New(notice.ChildrenNotFollowed, "Child queries could not be followed on %s, for lack of a system.query_log that can be read. "+
			"If it exists: GRANT SELECT ON system.query_log TO %s.", strings.Join(r.log.lacking, ", "), r.grantee()))
	}
	// A list too long to send is applied on this side instead.
	family := slices.Sorted(maps.Keys(r.chosen))
	if !conn.Fits(family) {
		return nil
	}
	r.params["family"] = family
	if err := r.readQueryFacts(ctx, true); err != nil {
		return err
	}
	r.narrowToFamily()
	return nil
}

// searchQueries applies --last, --match and --query-hash.
func (r *reading) searchQueries(ctx context.Context) error {
	sel := r.sel
	r.params["hashes"], r.params["user"] = sel.QueryHashes, r.session.user
	if sel.Match != nil {
		r.params["match"] = pattern(sel.Match)
	}
	s := r.statement("initial_queries", map[string]any{"Match": sel.Match != nil, "Hashes": len(sel.QueryHashes) > 0, "Last": sel.Last})
	found := map[string]bool{}
	var id string
	var at, latest int64
	err := r.replicas.query(ctx, s, []any{&id, &at}, func() error {
		if r.chosen != nil && !r.chosen[id] || sel.Last && at < latest {
			return nil
		}
		if sel.Last {
			latest = at
			clear(found)
		}
		found[id] = true
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(found) == 0 && sel.Last:
		return fmt.Errorf("query_log has no finished query of user %s that fits the selection. Check "+option.User+", or pass a query id", r.grantee())
	case len(found) == 0 && !sel.Since.IsZero() && sel.EmptyOK:
		// To a caller that reads one window after another, an empty one is no failure.
	case len(found) == 0 && !sel.Since.IsZero():
		return fmt.Errorf("query_log has no query since %s that fits the selection. Check "+option.Match+" and "+option.QueryHash+", or pass an earlier "+option.Since, sel.Since.Local().Format(time.DateTime))
	case len(found) == 0:
		return errors.New("none of those query ids fits " + option.Match + " and " + option.QueryHash)
	}
	r.chosen = found
	return nil
}

// narrowToFamily filters trace_log by the ids of the chosen queries and their children, and by their dates.
func (r *reading) narrowToFamily() {
	ids := slices.Collect(maps.Keys(r.logged))
	first, last := int64(math.MaxInt64), int64(0)
	for id := range r.chosen {
		if r.logged[id] == nil {
			// A merge, say, or a query that is not logged yet: it may be of any age.
			ids = append(ids, tracelog.IDForms(id)...)
			first, last = 0, math.MaxUint32
		}
	}
	for _, accounts := range r.logged {
		for _, q := range accounts {
			first, last = min(first, q.first), max(last, q.last)
			if q.log.Running {
				last = math.MaxUint32
			}
		}
	}
	r.boundDays(first, last)
	if r.settled(time.Unix(last, 0)) {
		r.unflushed = nil
	}
	slices.Sort(ids)
	r.fields["IDs"], r.params["ids"] = conn.Fits(ids), ids
}

// selects reports whether the selection includes the rows with an id. The account may be nil.
func (r *reading) selects(rowID string, q *loggedQuery) bool {
	child := q != nil && !q.initial
	switch {
	case strings.HasPrefix(rowID, tracelog.OwnIDPrefix) || q != nil && q.own:
		return false
	case r.sel.Children == chtrace.OnlyChildren && !child, r.sel.Children == chtrace.NoChildren && child:
		return false
	case r.chosen == nil || r.chosen[rowID] || q != nil && (r.chosen[q.id] || r.chosen[q.initialID]):
		return true
	}
	return slices.ContainsFunc(r.sel.QueryIDs, func(id string) bool { return r.chosen[id] && tracelog.IDMatches(rowID, id) })
}

// checkIDs reports the ids that neither log knows, and those that were used more than once.
func (r *reading) checkIDs() error {
	var unknown []string
	for _, id := range r.sel.QueryIDs {
		var runs uint64
		for _, q := range r.logged[id] {
			runs += q.runs
		}
		if runs > 1 && r.sel.Since.IsZero() {
			r.table.Notify(notice.New(notice.IDReused, "The id %q was used by %d queries, and all of them are included. Pass "+option.Since+" and "+option.Until+" to choose one.", id, runs))
		}
		if runs == 0 && !slices.ContainsFunc(tracelog.IDForms(id), func(form string) bool { return r.ids[form] }) {
			unknown = append(unknown, fmt.Sprintf("%q", id))
		}
	}
	switch {
	case len(unknown) == 0:
	case len(r.ids) == 0 && len(r.logged) == 0:
		return fmt.Errorf("unknown query id %s: neither query_log nor trace_log of %s has it. %s", human.List(unknown), r.Client, r.whyUnknown())
	default:
		r.table.Notify(notice.New(notice.UnknownID, "Neither query_log nor trace_log has the query id %s.", human.List(unknown)))
	}
	return nil
}
