package server

import (
	"context"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// A loggedQuery is one node's account of a query.
type loggedQuery struct {
	node          uint64
	id, initialID string
	initial, own  bool
	first, last   int64  // Unix seconds, over all uses of the id
	runs          uint64 // how often the id was used
	requestStart  int64  // when its initial query began, in Unix seconds; only under Requests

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
	return r.addQueryFacts(ctx, family, 0)
}

// addQueryFacts reads the rows since a Unix second, and replaces the accounts that it had of the same queries.
func (r *reading) addQueryFacts(ctx context.Context, family bool, from int64) error {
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
	var phases []int64
	if r.wantsRequests() {
		dest = append(dest, &q.log.ErrorName, &q.log.ReadRows, &q.log.ReadBytes, &q.log.Thread, &q.requestStart, &phases)
	}
	r.params["log_from"] = second(from)
	s := r.statement("query_facts", map[string]any{"Family": family, "Everything": r.holders != r.replicas, "Details": details,
		"Requests": r.wantsRequests(), "From": from > 0})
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
		if r.wantsRequests() {
			kept.log.Uses, kept.log.Phases = int64(q.runs), map[string]int64{}
		}
		for i, micros := range phases {
			if micros > 0 {
				kept.log.Phases[phaseNames[i]] = micros * 1000
			}
		}
		same := func(o *loggedQuery) bool { return o.node == q.node && o.id == q.id && o.initialID == q.initialID }
		for _, form := range tracelog.IDForms(q.id) {
			r.logged[form] = append(slices.DeleteFunc(r.logged[form], same), kept)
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
func (r *reading) selectedAccounts() []*loggedQuery {
	return r.accounts(func(q *loggedQuery) bool { return q.log.Running || q.last >= r.sel.Since.Unix() })
}

// accounts is selectedAccounts with another rule for times.
func (r *reading) accounts(inTime func(*loggedQuery) bool) (accounts []*loggedQuery) {
	for form, same := range r.logged {
		for _, q := range same {
			if form == q.id && r.selects(q.id, q) && (r.sel.IDMatch == nil || r.sel.IDMatch.MatchString(q.id)) && inTime(q) {
				accounts = append(accounts, q)
			}
		}
	}
	slices.SortFunc(accounts, compareAccounts)
	return accounts
}
