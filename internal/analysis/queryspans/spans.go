package queryspans

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/request"
)

// Attributes of a query's span, besides those that package request names.
const (
	// Running is true while query_log has no end for the query.
	Running = "clickhouse.running"
	// Synthetic is true where query_log lacks the query, so that its times are those of its rows.
	Synthetic = "clickhouse.synthetic"
	// ownTraceID is the trace that a child query began for itself, where its request has another.
	ownTraceID = "clickhouse.trace_id"
)

const threadAttribute = "clickhouse.thread_id"

var kinds = map[string]request.Kind{"SERVER": request.Server, "CLIENT": request.Client, "PRODUCER": request.Producer, "CONSUMER": request.Consumer}

// addQuery adds a query's spans, and returns the one that stands for it.
func (t *tree) addQuery(q *chtrace.Query) (query *request.Span) {
	for _, logged := range q.Spans {
		s := t.convert(q, logged)
		if query == nil && logged.Name == "query" {
			query = s
		}
		t.add(s)
	}
	if query == nil {
		query = &request.Span{Name: "query", Kind: request.Server, Place: t.place(q.Replica, 0)}
		query.Start, query.End = times(q)
		if q.Log != nil {
			query.Place = t.place(q.Replica, q.Log.Thread)
			t.untraced++
		}
		t.add(query, q.ID, query.Start)
	}
	query.Role = request.Query
	if q.Log == nil {
		t.unlogged++
		query.Attributes = []request.Attribute{{Key: request.QueryID, Value: q.ID}, {Key: Synthetic, Value: true}}
		return query
	}
	t.logged++
	describe(query, q)
	return query
}

// processorNumber ends the names of processors, and differs between runs.
var processorNumber = regexp.MustCompile(`_\d+$`)

func (t *tree) convert(q *chtrace.Query, logged chtrace.Span) *request.Span {
	thread, _ := strconv.ParseUint(logged.Attributes[threadAttribute], 10, 64)
	s := &request.Span{ID: logged.ID, Parent: logged.Parent, Name: logged.Name, Kind: cmp.Or(kinds[logged.Kind], request.Internal),
		Place: t.place(q.Replica, thread), Start: logged.Start, End: max(logged.Start, logged.End)}
	for _, key := range sortedKeys(logged.Attributes) {
		var value any = logged.Attributes[key]
		if n, err := strconv.ParseInt(logged.Attributes[key], 10, 64); err == nil {
			value = n
		}
		if key != threadAttribute && key != request.QueryID {
			s.Attributes = append(s.Attributes, request.Attribute{Key: key, Value: value})
		}
	}
	// The executor alone sets this attribute, on each step of a processor.
	if _, found := logged.Attributes["thread_number"]; found {
		s.Role, s.Name = request.Processor, processorNumber.ReplaceAllString(s.Name, "")
		s.Attributes = append(s.Attributes, request.Attribute{Key: "clickhouse.processor", Value: logged.Name})
	}
	return s
}

// describe gives a query's span the facts of query_log, in place of any that it has under the same keys.
func describe(s *request.Span, q *chtrace.Query) {
	log, had := q.Log, s.Attributes
	s.Attributes = nil
	set := func(key string, value any) {
		if value != "" && s.Attribute(key) == nil {
			s.Attributes = append(s.Attributes, request.Attribute{Key: key, Value: value})
		}
	}
	set(request.QueryID, q.ID)
	if isChild(q) {
		set("clickhouse.initial_query_id", q.InitialID)
	}
	set(request.QueryText, log.Text)
	set(request.QueryShape, log.Shape)
	set("clickhouse.query_kind", log.Kind)
	set("clickhouse.normalized_query_hash", strconv.FormatUint(log.Hash, 10))
	if log.Running {
		set(Running, true)
		if !q.Last.IsZero() {
			s.End = max(s.End, q.Last.UnixNano())
		}
	} else {
		set("clickhouse.read_rows", log.ReadRows)
		set("clickhouse.read_bytes", log.ReadBytes)
		set("clickhouse.memory_usage", log.Memory)
	}
	for _, phase := range sortedKeys(log.Phases) {
		set("clickhouse.phase."+phase+"_ns", log.Phases[phase])
	}
	if log.ErrorCode != 0 {
		s.Failed, s.Message = true, strings.TrimSpace(fmt.Sprintf("%s (code %d)", log.ErrorName, log.ErrorCode))
		set("clickhouse.exception_code", int64(log.ErrorCode))
	}
	for _, a := range had {
		set(a.Key, a.Value)
	}
}
