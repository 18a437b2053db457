package live

import (
	"context"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/queryid"
)

// A loggedQuery is one node's account of a query.
type loggedQuery struct {
	node          uint64
	id, initialID string
	initial, own  bool
	first, last   int64  // Unix seconds, over all uses of the id
	runs          uint64 // how often the id was used

	rates
	ratesKnown, ratesDiffer bool
	lostSamples             int64
	cpuTime                 time.Duration

	log    chtrace.QueryLog // whole only under QueryDetails
	tables []string
}

// readQueryFacts reads query_log for the chosen queries and their children, or else for all that have rows.
func (r *reading) readQueryFacts(ctx context.Context, family bool) error {
	r.logged = map[string][]*loggedQuery{}
	if len(r.log.tables) == 0 {
		return nil
	}
	var q loggedQuery
	var initial, own, hasSettings, differ uint8
	var starts, ends uint64
	var settings []string
	var cpuTime, started, ended int64
	var errorCode int32
	dest := []any{&q.node, &q.id, &q.initialID, &initial, &own, &q.first, &q.last, &starts, &ends, &hasSettings, &settings, &differ,
		&q.lostSamples, &cpuTime, &started, &ended, &q.log.Memory}
	details := r.sel.Detail&chtrace.QueryDetails != 0
	if details {
		dest = append(dest, &q.log.Kind, &q.log.Hash, &errorCode, &q.log.User, &q.log.Text, &q.log.Shape, &q.tables)
	}
	s := r.statement("query_facts", map[string]any{"Family": family, "Everything": r.holders != r.replicas, "Details": details})
	return r.replicas.query(ctx, s, dest, func() error {
		q.initial, q.own, q.ratesDiffer = initial != 0, own != 0, differ != 0
		q.runs, q.cpuTime = max(starts, ends), time.Duration(cpuTime)*time.Microsecond
		q.rates = rates{}
		if q.ratesKnown = hasSettings != 0 || r.session.logsSettings; q.ratesKnown {
			q.rates = queryRates(settings)
		}
		q.log.Running, q.log.ErrorCode = starts > ends, int(errorCode)
		q.log.Start, q.log.End = time.UnixMicro(started), time.UnixMicro(max(started, ended))
		if started == 0 {
			q.log.Start, q.log.End = time.Unix(q.first, 0), time.Unix(q.last, 0)
		}
		if q.log.Running {
			q.log.End = q.log.Start
		}
		kept := new(q)
		kept.tables = slices.Clone(q.tables)
		for _, form := range queryid.Forms(q.id) {
			r.logged[form] = append(r.logged[form], kept)
		}
		return nil
	})
}

// lookUp returns query_log's account of a row's query. A copy of the log may
// hold rows from another node, so that node's account serves too.
func (r *reading) lookUp(node uint64, rowID string) *loggedQuery {
	accounts := r.logged[rowID]
	if i := slices.IndexFunc(accounts, func(q *loggedQuery) bool { return q.node == node }); i >= 0 {
		return accounts[i]
	}
	if len(accounts) > 0 && r.options.Table != "" {
		return accounts[0]
	}
	return nil
}

// selectedAccounts lists the accounts of the selected queries, in a fixed order.
func (r *reading) selectedAccounts() (accounts []*loggedQuery) {
	for form, same := range r.logged {
		for _, q := range same {
			if form == q.id && r.selects(q.id, q) && (r.sel.IDMatch == nil || r.sel.IDMatch.MatchString(q.id)) &&
				(q.log.Running || q.last >= r.sel.Since.Unix()) {
				accounts = append(accounts, q)
			}
		}
	}
	slices.SortFunc(accounts, compareAccounts)
	return accounts
}
