package queryspans

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/calls"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// A builder holds what the requests of one read share.
type builder struct {
	forest *calls.Forest
	calls  map[*chtrace.Query][]callRef
	view   frames.View
	places map[placeKey]*request.Place

	logged, untraced, unlogged int
	skewed, reused             []string
}

type placeKey struct {
	replica *chtrace.Replica
	thread  uint64
}

func newBuilder(forest *calls.Forest, threads map[*chtrace.Thread]bool) *builder {
	b := &builder{forest: forest, calls: callsByQuery(forest), places: map[placeKey]*request.Place{}}
	for t := range threads {
		b.place(t.Replica, t.ID).ThreadName = t.Name
	}
	return b
}

func (b *builder) place(replica *chtrace.Replica, thread uint64) *request.Place {
	key := placeKey{replica, thread}
	if b.places[key] == nil {
		b.places[key] = &request.Place{Service: "clickhouse", Host: replica.Name, Thread: thread}
	}
	return b.places[key]
}

func isChild(q *chtrace.Query) bool { return q.InitialID != "" && q.InitialID != q.ID }

func initialID(q *chtrace.Query) string { return cmp.Or(q.InitialID, q.ID) }

func times(q *chtrace.Query) (start, end int64) {
	if q.Log != nil {
		return q.Log.Start.UnixNano(), q.Log.End.UnixNano()
	}
	return q.First.UnixNano(), q.Last.UnixNano()
}

func compareQueries(a, b *chtrace.Query) int {
	x, _ := times(a)
	y, _ := times(b)
	return cmp.Or(cmp.Compare(x, y), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Replica.Name, b.Replica.Name))
}

// families returns the queries of each request, the initial one first if it is there.
func (b *builder) families(queries []*chtrace.Query) (all [][]*chtrace.Query) {
	queries = slices.DeleteFunc(slices.SortedFunc(slices.Values(queries), compareQueries), func(q *chtrace.Query) bool {
		return q.Log == nil && (q.First.IsZero() || q.ID == "" && b.calls[q] == nil)
	})
	// Clients may use one id on several replicas. Each use is a request.
	heads := map[string][]int{}
	for _, q := range queries {
		if q.Log != nil && !isChild(q) {
			heads[q.ID], all = append(heads[q.ID], len(all)), append(all, []*chtrace.Query{q})
			if q.Log.Uses > 1 {
				b.reused = append(b.reused, strconv.Quote(q.ID))
			}
		}
	}
	for _, q := range queries {
		id := initialID(q)
		if q.Log != nil && !isChild(q) {
			continue
		}
		if heads[id] == nil {
			heads[id], all = []int{len(all)}, append(all, []*chtrace.Query{q})
			continue
		}
		at := heads[id][0]
		for _, i := range heads[id] {
			if compareQueries(all[i][0], q) <= 0 {
				at = i
			}
		}
		if _, end := times(q); !earlierUse(all[at][0], end) {
			all[at] = append(all[at], q)
		}
	}
	slices.SortFunc(all, func(x, y []*chtrace.Query) int { return compareQueries(x[0], y[0]) })
	return all
}

// earlierUse reports whether work that ended at a time belongs to a previous query with q's id.
func earlierUse(q *chtrace.Query, end int64) bool {
	return q.Log != nil && q.Log.Uses > 1 && end < q.Log.Start.UnixNano()
}

// A tree is a request being built.
type tree struct {
	*builder
	spans []*request.Span
	byID  map[uint64]*request.Span
}

// add gives a span without an id of its own one that depends only on seed.
func (t *tree) add(s *request.Span, seed ...any) {
	if s.ID == 0 {
		s.ID = binary.BigEndian.Uint64(digest(seed...))
	}
	for s.ID == 0 || t.byID[s.ID] != nil {
		s.ID++
	}
	t.byID[s.ID], t.spans = s, append(t.spans, s)
}

func digest(parts ...any) []byte {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return sum[:]
}

func (b *builder) build(family []*chtrace.Query) *request.Request {
	head := family[0]
	r := &request.Request{Origin: request.ClickHouse, ID: initialID(head)}
	r.Group, r.Title = group(head)
	if i := slices.IndexFunc(family, func(q *chtrace.Query) bool { return len(q.Spans) > 0 }); i >= 0 {
		r.TraceID = family[i].Spans[0].TraceID
	}
	if r.TraceID == [16]byte{} {
		start, _ := times(head)
		r.TraceID = [16]byte(digest(r.ID, start))
	}

	t := &tree{builder: b, byID: map[uint64]*request.Span{}}
	own := make([][]*request.Span, len(family))
	querySpans := make([]*request.Span, len(family))
	for i, q := range family {
		before := len(t.spans)
		querySpans[i] = t.addQuery(q)
		own[i] = slices.Clone(t.spans[before:])
		if len(q.Spans) > 0 && q.Spans[0].TraceID != r.TraceID {
			querySpans[i].Attributes = append(querySpans[i].Attributes, request.Attribute{Key: ownTraceID, Value: hex.EncodeToString(q.Spans[0].TraceID[:])})
		}
	}
	for i, q := range family {
		for _, s := range own[i] {
			switch {
			case t.byID[s.Parent] != nil:
			case i > 0 && head.Log != nil && !isChild(head):
				s.Parent = querySpans[0].ID
			case !isChild(q) && s.Parent != 0 && s != querySpans[i]:
				// A query's own span has a parent even without a caller: the handler, which may not be logged yet.
				r.Propagated = true
			}
		}
		t.addCalls(q, querySpans[i], own[i])
	}
	r.Roots = request.Link(t.spans)
	if slices.ContainsFunc(t.spans, func(s *request.Span) bool { return s.Skewed && s.Host != t.byID[s.Parent].Host }) {
		b.skewed = append(b.skewed, strconv.Quote(r.ID))
	}
	return r
}

func group(head *chtrace.Query) (key, title string) {
	if head.Log == nil {
		title = "queries that query_log lacks"
		if work, ok := tracelog.Background(head.ID); ok {
			title = work.Kind
		}
		return title, title
	}
	key = strconv.FormatUint(head.Log.Hash, 10)
	return key, cmp.Or(head.Log.Shape, cmp.Or(head.Log.Kind, "query")+" with hash "+key)
}

func (b *builder) notices(noMetrics bool) (all []chtrace.Notice) {
	if b.untraced > 0 {
		all = append(all, notice.New(notice.NoSpans, "opentelemetry_span_log has no spans of %d of %s, so they have no steps. Set opentelemetry_start_trace_probability = 1 "+
			"in the user's profile, or send a traceparent. Each replica needs an <opentelemetry_span_log> section, and the reader a grant on that table.",
			b.untraced, human.Count(b.logged, "query")))
	}
	if noMetrics && b.logged > 0 {
		all = append(all, notice.New(notice.NoMetrics, "query_metric_log has no samples of these queries. It needs a <query_metric_log> section, "+
			"and a query_metric_log_interval (in milliseconds) that is shorter than the query."))
	}
	if b.unlogged > 0 {
		all = append(all, notice.New(notice.TimesFromRows, "Without an entry in query_log, the spans of %s reach only from the first row to the last. "+
			"Queries are logged with log_queries = 1; chtrace dump saves that log with the rows.", human.Count(b.unlogged, "id")))
	}
	if len(b.reused) > 0 {
		all = append(all, notice.New(notice.EarlierUses, "Several queries had the id %s, and only the latest is a request. Pass "+option.Since+" and "+option.Until+" to choose another.", human.List(b.reused)))
	}
	if len(b.skewed) > 0 {
		all = append(all, notice.New(notice.ClockSkew, "In %s, work on one replica seems to start before its cause on another. The times are kept as logged: check the replicas' clocks.",
			human.List(b.skewed)))
	}
	return all
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
