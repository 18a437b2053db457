package otlpjson

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
)

// Finish visits the traces that selects accepts, in order of start, and lets go of them.
func (r *Reader) Finish(selects func(*request.Request) bool, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	traces := slices.SortedFunc(maps.Values(r.traces), func(a, b *trace) int {
		return cmp.Or(cmp.Compare(a.start, b.start), bytes.Compare(a.id[:], b.id[:]))
	})
	notices, untimed := r.notices, r.untimed
	*r = Reader{}
	var repeated, clashing, broken []string
	for i, t := range traces {
		traces[i] = nil
		for _, s := range t.spans {
			if s.End == 0 { // at 0 it would stretch its trace back to 1970
				s.Start, s.End = t.start, t.start
			}
		}
		spans, clash := distinct(t.spans)
		req := &request.Request{Origin: request.OTLP, ID: hex.EncodeToString(t.id[:]), TraceID: t.id, Roots: request.Link(spans)}
		if !selects(req) {
			continue
		}
		describe(req)
		if len(spans) < len(t.spans) {
			repeated = append(repeated, req.ID)
		}
		if clash {
			clashing = append(clashing, req.ID)
		}
		if slices.ContainsFunc(req.Roots, func(s *request.Span) bool { return s.Parent != req.Roots[0].Parent }) {
			broken = append(broken, req.ID)
		}
		if err := visit(req); err != nil {
			return nil, err
		}
	}
	if len(broken) > 0 {
		notices = append(notices, notice.New(notice.OTLPNoParent, "Spans whose parent is missing are shown as roots, in trace %s.", human.List(broken)))
	}
	if untimed > 0 {
		notices = append(notices, notice.New(notice.OTLPUntimed, "No duration is known for %s with a missing time, or an end before the start.", human.Count(untimed, "span")))
	}
	if len(repeated) > 0 {
		notices = append(notices, notice.New(notice.OTLPDuplicates, "Spans that were written more than once count once, in trace %s.", human.List(repeated)))
	}
	if len(clashing) > 0 {
		notices = append(notices, notice.New(notice.OTLPIDClash, "Different spans share an id, and the first got their children, in trace %s.", human.List(clashing)))
	}
	return notices, nil
}

// distinct drops copies of a span, and renumbers spans that only share an id.
func distinct(all []*request.Span) (spans []*request.Span, clash bool) {
	type identity struct {
		id, parent    uint64
		start, end    int64
		name, service string
	}
	seen, used := make(map[identity]bool, len(all)), make(map[uint64]bool, len(all))
	var clashing []*request.Span
	for _, s := range all {
		key := identity{s.ID, s.Parent, s.Start, s.End, s.Name, s.Service}
		if seen[key] {
			continue
		}
		if used[s.ID] {
			clashing = append(clashing, s)
		}
		seen[key], used[s.ID], spans = true, true, append(spans, s)
	}
	free := uint64(1) << 63
	for _, s := range clashing {
		for used[free] {
			free++
		}
		s.ID, used[free] = free, true
	}
	return spans, len(clashing) > 0
}

// describe groups a request by its first query or, without one, by its root.
func describe(r *request.Request) {
	root := r.Roots[max(0, slices.IndexFunc(r.Roots, func(s *request.Span) bool { return s.Parent == 0 }))]
	r.Propagated = root.Parent != 0
	r.Group, r.Title = root.Service+"\x00"+root.Name, root.Service+": "+root.Name
	for s := range r.Spans() {
		if s.Role != request.Query {
			continue
		}
		hash, shape := s.Attribute("clickhouse.normalized_query_hash"), s.Attribute(request.QueryShape)
		if hash != nil || shape != nil {
			r.Group, r.Title = fmt.Sprint(cmp.Or(hash, shape)), fmt.Sprint(cmp.Or(shape, hash))
		}
		return
	}
}
