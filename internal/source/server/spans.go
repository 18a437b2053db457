package server

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
)

var spanColumns = map[string]string{
	"trace_id": "toUUID('00000000-0000-0000-0000-000000000000')", "span_id": "toUInt64(0)", "parent_span_id": "toUInt64(0)",
	"operation_name": "''", "kind": "''", "start_time_us": "toUInt64(0)", "finish_time_us": "toUInt64(0)",
	"finish_date": "toDate(0)", "attribute": "map('', '')",
}

type spanKey struct {
	node  uint64
	trace [16]byte
	id    uint64
}

// readSpans gives each requested query its rows of opentelemetry_span_log.
func (r *reading) readSpans(ctx context.Context) error {
	log, err := r.sideLog(ctx, "opentelemetry_span_log", spanColumns)
	if err != nil || !log.has("attribute") {
		return err
	}
	spans := map[spanKey]*chtrace.Span{}
	var node uint64
	var s chtrace.Span
	var trace string
	var keys, values []string
	dest := []any{&node, &trace, &s.ID, &s.Parent, &s.Name, &s.Kind, &s.Start, &s.End, &keys, &values}
	err = r.readSide(ctx, "spans", log, nil, dest, func() error {
		// A UUID's text has the digits of the traceparent in order. Its stored bytes do not.
		id, err := hex.DecodeString(strings.ReplaceAll(trace, "-", ""))
		if err != nil || len(id) != len(s.TraceID) {
			return fmt.Errorf("opentelemetry_span_log has the trace id %q, which is not a UUID", trace)
		}
		kept := &chtrace.Span{TraceID: [16]byte(id), ID: s.ID, Parent: s.Parent, Name: s.Name, Kind: s.Kind,
			Start: s.Start * 1000, End: s.End * 1000, Attributes: make(map[string]string, len(keys))}
		for i, key := range keys {
			kept.Attributes[key] = values[i]
		}
		spans[spanKey{node, kept.TraceID, kept.ID}] = kept
		return nil
	})
	if err != nil {
		return err
	}
	assignSpans(spans, r.requestedByID())
	for _, q := range r.requested {
		slices.SortFunc(q.query.Spans, func(a, b chtrace.Span) int {
			return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
		})
	}
	return nil
}

// assignSpans finds each span's query. Only the span named query has the id:
// the handler above it and all below either belong with it, down to the next
// query. What else a caller's trace holds is left out.
func assignSpans(spans map[spanKey]*chtrace.Span, queries map[nodeQuery]*chtrace.Query) {
	parentOf := func(key spanKey) spanKey { return spanKey{key.node, key.trace, spans[key].Parent} }
	isHandler := func(key spanKey) bool { return spans[key] != nil && strings.HasSuffix(spans[key].Name, "Handler") }
	owners := map[spanKey]*chtrace.Query{}
	// Of several queries with one id, only the one that ran at the account's time counts.
	latest := map[*chtrace.Query]spanKey{}
	for key, s := range spans {
		if isHandler(key) {
			owners[key] = nil
		}
		id, found := s.Attributes["clickhouse.query_id"]
		if s.Name != "query" || !found {
			continue
		}
		owners[key] = nil
		q := queries[nodeQuery{key.node, id}]
		if q == nil || q.Log.Running || s.End < q.Log.Start.UnixNano() || s.Start > q.Log.End.UnixNano() {
			continue
		}
		if other, found := latest[q]; !found || s.End > spans[other].End {
			latest[q] = key
		}
	}
	for q, key := range latest {
		owners[key] = q
		if parent := parentOf(key); isHandler(parent) {
			owners[parent] = q
		}
	}
	for key, s := range spans {
		var path []spanKey
		at := key
		owner, known := owners[at]
		for !known && spans[at] != nil {
			owners[at] = nil // which also ends a cycle
			path, at = append(path, at), parentOf(at)
			owner, known = owners[at]
		}
		for _, below := range path {
			owners[below] = owner
		}
		if owner != nil {
			owner.Spans = append(owner.Spans, *s)
		}
	}
}
