package server

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// spanLogDefaults is like [traceLogDefaults], for opentelemetry_span_log.
var spanLogDefaults = columnExprs{
	"trace_id":       "toUUID('00000000-0000-0000-0000-000000000000')",
	"span_id":        "toUInt64(0)",
	"parent_span_id": "toUInt64(0)",
	"operation_name": "''",
	"kind":           "''",
	"start_time_us":  "toUInt64(0)",
	"finish_time_us": "toUInt64(0)",
	"finish_date":    "toDate(0)",
	"event_date":     "toDate(0)",
	"attribute":      "CAST(map(), 'Map(String, String)')",
}

type spanRow struct {
	Node        uint64   `column:"node"`
	TraceID     string   `column:"trace"`
	ID          uint64   `column:"span"`
	Parent      uint64   `column:"parent"`
	Name        string   `column:"name"`
	Kind        string   `column:"kind_name"`
	StartMicros int64    `column:"started"`
	EndMicros   int64    `column:"ended"`
	Keys        []string `column:"kept"`
	Values      []string `column:"kept_values"`
}

type spanKey struct {
	node  uint64
	trace [16]byte
	id    uint64
}

// A spanSet holds the spans of some traces on all nodes.
type spanSet map[spanKey]*chtrace.Span

// readSpans gives each requested query its rows of opentelemetry_span_log.
func (r *reading) readSpans(ctx context.Context) error {
	log, err := r.readSideSchema(ctx, spanLog, spanLogDefaults)
	if err != nil || !log.has("attribute") {
		return err
	}
	spans := spanSet{}
	err = r.forSideFilters(log, func(filter sideFilter) error {
		return queryReplicas(ctx, r.servers, conn.Bind("spans", filter), spans.add)
	})
	if err != nil {
		return err
	}
	spans.assign(r.requestedByKey())
	for _, q := range r.requested {
		slices.SortFunc(q.query.Spans, func(a, b chtrace.Span) int {
			return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
		})
	}
	return nil
}

func (spans spanSet) add(row *spanRow) error {
	// A UUID's text has the digits of the traceparent in order. Its stored bytes do not.
	traceID, err := hex.DecodeString(strings.ReplaceAll(row.TraceID, "-", ""))
	if err != nil || len(traceID) != 16 {
		return fmt.Errorf("opentelemetry_span_log has the trace id %q, which is not a UUID", row.TraceID)
	}
	s := &chtrace.Span{
		TraceID:    [16]byte(traceID),
		ID:         row.ID,
		Parent:     row.Parent,
		Name:       row.Name,
		Kind:       row.Kind,
		Start:      row.StartMicros * 1000,
		End:        row.EndMicros * 1000,
		Attributes: make(map[string]string, len(row.Keys)),
	}
	for i, key := range row.Keys {
		s.Attributes[key] = row.Values[i]
	}
	spans[spanKey{node: row.Node, trace: s.TraceID, id: s.ID}] = s
	return nil
}

func (spans spanSet) parentOf(key spanKey) spanKey {
	key.id = spans[key].Parent
	return key
}

// isHandler reports whether a span is that of a protocol's handler, such as TCPHandler.
func (spans spanSet) isHandler(key spanKey) bool {
	return spans[key] != nil && strings.HasSuffix(spans[key].Name, "Handler")
}

// assign adds each span to its query. Only the span named "query" has the query's id.
// The handler above it and all spans below either belong with it, down to the next
// query. What else a caller's trace holds is left out.
func (spans spanSet) assign(queries map[queryKey]*chtrace.Query) {
	owners := spans.rootOwners(queries)
	for key, s := range spans {
		// Walk up to the first span whose owner is known, and give that owner to all on the way.
		var path []spanKey
		at := key
		owner, known := owners[at]
		for !known && spans[at] != nil {
			owners[at] = nil // which also ends a cycle
			path = append(path, at)
			at = spans.parentOf(at)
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

// rootOwners returns the query of each query span and handler span, or nil where that query is not requested.
func (spans spanSet) rootOwners(queries map[queryKey]*chtrace.Query) map[spanKey]*chtrace.Query {
	owners := map[spanKey]*chtrace.Query{}
	// Of several queries with one id, only the one that query_log describes counts.
	latest := map[*chtrace.Query]spanKey{}
	for key, s := range spans {
		if spans.isHandler(key) {
			owners[key] = nil
		}
		id, hasID := s.Attributes["clickhouse.query_id"]
		if s.Name != "query" || !hasID {
			continue
		}
		owners[key] = nil
		q := queries[queryKey{node: key.node, id: id}]
		if q == nil || q.Log.Running {
			continue
		}
		overlaps := s.End >= q.Log.Start.UnixNano() && s.Start <= q.Log.End.UnixNano()
		if other, found := latest[q]; overlaps && (!found || s.End > spans[other].End) {
			latest[q] = key
		}
	}
	for q, key := range latest {
		owners[key] = q
		if parent := spans.parentOf(key); spans.isHandler(parent) {
			owners[parent] = q
		}
	}
	return owners
}
