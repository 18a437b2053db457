package summary

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/analysis/queryspans"
	"github.com/chtrace/chtrace/internal/core/request"
)

const (
	planning   = "planning"
	shards     = "remote shards"
	processors = "processors"
	functions  = "instrumented functions"
)

// spanPhases names the phase of a server's span, by the first row that matches.
// An empty phase drops the span and keeps its children. Other spans keep their names.
var spanPhases = []struct {
	span  *regexp.Regexp
	phase string
}{
	// These interpreters only build a pipeline. The others, such as ALTER's, do the work.
	{regexp.MustCompile(`^(DB::)?Interpreter(Select|Insert)\w*::execute\b`), planning},
	{regexp.MustCompile(`^(DB::)?Interpreter\w+::execute\b`), "execution"},
	{regexp.MustCompile(`^PipelineExecutor::execute`), "execution"},
	{regexp.MustCompile(`^MergeTreeSource\(`), "read MergeTree"},
	{regexp.MustCompile(`^MergeTreeMarksLoader::`), "load marks"},
	{regexp.MustCompile(`^TCPHandler::sendData`), "send data"},
	{regexp.MustCompile(`^Connection::sendQuery`), "send query"},
	// A bare word is a thread or a handler, such as QueryPipelineEx, whose span lasts whether it works or waits.
	{regexp.MustCompile(`^\w+$`), ""},
}

func spanPhase(name string) string {
	for _, row := range spanPhases {
		if row.span.MatchString(name) {
			return row.phase
		}
	}
	return name
}

// A scope is where in the tree of parts a span's children belong.
type scope struct {
	query, phase *part
	bounds       interval // the query's
	shift        int64    // from the clock of the query's replica to the initiator's
}

// foldQuery returns nil for a request without a query. What surrounds the
// query, such as its HTTP handler, is left out, since query_log lacks it.
func foldQuery(r *request.Request) *part {
	root := &part{name: "query"}
	for _, q := range outerQueries(r.Roots) {
		enterQuery(root, q, timeOf(q, 0))
	}
	if root.spans == 0 {
		return nil
	}
	return root
}

func outerQueries(spans []*request.Span) (queries []*request.Span) {
	for _, s := range spans {
		if s.Role == request.Query {
			queries = append(queries, s)
		} else {
			queries = append(queries, outerQueries(s.Children)...)
		}
	}
	return queries
}

func enterQuery(p *part, q *request.Span, at interval) {
	p.add(at)
	earlier := 0
	if plan := p.byName[planning]; plan != nil {
		earlier = len(plan.times)
	}
	addLoggedPhases(p, q, at)
	scope{p, p, at, at.start - q.Start}.foldAll(q.Children)
	// Both logs tell of one query's planning, so it is busy only for their union.
	if plan := p.byName[planning]; plan != nil {
		own := union(plan.times[earlier:])
		plan.times = plan.times[:earlier+len(own)]
		plan.busy, plan.spans = length(plan.times), p.spans
	}
}

func (in scope) foldAll(spans []*request.Span) {
	if in.phase.depth >= deepest {
		return
	}
	for _, s := range spans {
		at := timeOf(s, in.shift)
		switch s.Role {
		case request.Query:
			// Unequal clocks must not make shards that ran together seem to have taken turns.
			enterQuery(in.query.child(shards), s, at.movedInto(in.bounds))
		case request.Call:
			list := in.query.child(functions)
			list.list = true
			in.within(s, at, in.phase, list, list.child(s.Name))
		case request.Processor:
			list := in.phase.child(processors)
			list.list = true
			p := list.child(s.Name)
			in.within(s, at, p, list, p)
		default:
			name := spanPhase(s.Name)
			if name == "" || name == in.phase.name {
				in.foldAll(s.Children)
				continue
			}
			p := in.phase.child(name)
			in.within(s, at, p, p)
		}
	}
}

// within adds a span to parts, and folds its children into phase.
func (in scope) within(s *request.Span, at interval, phase *part, parts ...*part) {
	for _, p := range parts {
		if !p.open {
			p.add(at)
			p.open = true
			defer func() { p.open = false }()
		}
	}
	in.phase = phase
	in.foldAll(s.Children)
}

// loggedPhases are the steps of planning, in the order that the server takes them.
var loggedPhases = []string{"parse", "analysis", "plan_build", "plan_optimize", "pipeline_build"}

// addLoggedPhases adds the planning times of query_log. It does not say when
// they passed, so they are laid end to end from the query's start.
func addLoggedPhases(p *part, q *request.Span, bounds interval) {
	end := bounds.start
	for _, name := range loggedPhases {
		took, _ := q.Attribute("clickhouse.phase." + name + "_ns").(int64)
		if took = min(took, bounds.end-bounds.start); took <= 0 {
			continue
		}
		at := interval{end, end + took}.movedInto(bounds)
		step := p.child(planning).child(strings.ReplaceAll(name, "_", " "))
		step.placed = true
		step.add(at)
		end = at.end
	}
	if end > bounds.start {
		p.child(planning).placed = true
		p.child(planning).add(interval{bounds.start, end})
	}
}

// The kinds of query whose trees are not comparable: without spans, execution is unexplained time.
const (
	traced       = "traced"
	shardsTraced = "traced on shards only"
	untraced     = "untraced"
)

// tracing says which of those kinds a request is. It is empty for other origins.
func tracing(r *request.Request) string {
	if r.Origin != request.ClickHouse {
		return ""
	}
	for _, q := range outerQueries(r.Roots) {
		for _, s := range q.Children {
			if s.Role == request.Step && len(outerQueries(s.Children)) == 0 {
				return traced
			}
		}
	}
	for s := range r.Spans() {
		if s.Role == request.Step {
			return shardsTraced
		}
	}
	return untraced
}

// running reports whether a request is a query that has not ended.
func running(r *request.Request) bool {
	return r.Origin == request.ClickHouse && slices.ContainsFunc(outerQueries(r.Roots), func(q *request.Span) bool { return q.Attribute(queryspans.Running) == true })
}
