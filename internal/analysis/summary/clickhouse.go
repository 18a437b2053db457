package summary

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/analysis/queryspans"
	"github.com/chtrace/chtrace/internal/core/request"
)

// The phases of a query that are not named after a span.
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

// A scope says which parts the children of a ClickHouse span are added under.
type scope struct {
	query  *part    // of the innermost query
	phase  *part    // of the innermost phase
	bounds interval // the query's
	shift  int64    // from the clock of the query's replica to the initiator's
}

// foldQuery returns the parts of a ClickHouse request, or nil if it has no query.
// What surrounds the query, such as its HTTP handler, is left out, since query_log lacks it.
func foldQuery(r *request.Request) *part {
	root := &part{name: "query"}
	for _, q := range outerQueries(r.Roots) {
		addQuery(root, q, timeOf(q, 0))
	}
	if root.spans == 0 {
		return nil
	}
	return root
}

// outerQueries returns the query spans among and under some spans, without those inside another query.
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

// addQuery adds a query's span, which ran at a time on the initiator's clock, and all under it to a part.
func addQuery(p *part, q *request.Span, at interval) {
	p.add(at)
	ofEarlierQueries := 0
	if plan := p.byName[planning]; plan != nil {
		ofEarlierQueries = len(plan.times)
	}
	addLoggedPhases(p, q, at)
	scope{query: p, phase: p, bounds: at, shift: at.start - q.Start}.foldAll(q.Children)
	// Both logs tell of one query's planning, so it is busy only for their union.
	if plan := p.byName[planning]; plan != nil {
		own := union(plan.times[ofEarlierQueries:]) // in place
		plan.times = plan.times[:ofEarlierQueries+len(own)]
		plan.busy = length(plan.times)
		plan.spans = p.spans
	}
}

// foldAll adds some spans, and all under them, to the parts that their roles and names call for.
func (in scope) foldAll(spans []*request.Span) {
	if in.phase.depth >= maxDepth {
		return
	}
	for _, s := range spans {
		at := timeOf(s, in.shift)
		switch s.Role {
		case request.Query:
			// Unequal clocks must not make shards that ran together seem to have taken turns.
			addQuery(in.query.child(shards), s, at.movedInto(in.bounds))
		case request.Call:
			all := in.query.child(functions)
			all.ranked = true
			in.foldSpan(s, at, all, all.child(s.Name))
		case request.Processor:
			all := in.phase.child(processors)
			all.ranked = true
			p := all.child(s.Name)
			in.inside(p).foldSpan(s, at, all, p)
		default:
			name := spanPhase(s.Name)
			if name == "" || name == in.phase.name {
				in.foldAll(s.Children)
				continue
			}
			p := in.phase.child(name)
			in.inside(p).foldSpan(s, at, p)
		}
	}
}

// inside returns the scope within a phase.
func (in scope) inside(phase *part) scope {
	in.phase = phase
	return in
}

// foldSpan adds a span's time to some parts, unless one of its ancestors has, and then folds its children.
func (in scope) foldSpan(s *request.Span, at interval, parts ...*part) {
	for _, p := range parts {
		if !p.open {
			p.add(at)
			p.open = true
			defer func() { p.open = false }()
		}
	}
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
		took = min(took, bounds.end-bounds.start)
		if took <= 0 {
			continue
		}
		at := interval{end, end + took}.movedInto(bounds)
		step := p.child(planning).child(strings.ReplaceAll(name, "_", " "))
		step.startUnknown = true
		step.add(at)
		end = at.end
	}
	if end > bounds.start {
		p.child(planning).startUnknown = true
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
	isRunning := func(q *request.Span) bool { return q.Attribute(queryspans.Running) == true }
	return r.Origin == request.ClickHouse && slices.ContainsFunc(outerQueries(r.Roots), isRunning)
}
