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

// Finish visits the traces that selects accepts, in order of start, and empties the reader.
func (r *Reader) Finish(selects func(*request.Request) bool, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	traces := slices.SortedFunc(maps.Values(r.traces), func(a, b *trace) int {
		return cmp.Or(cmp.Compare(a.start, b.start), bytes.Compare(a.id[:], b.id[:]))
	})
	notices := r.notices
	found := flaws{untimed: r.untimed}
	*r = Reader{}
	for i, t := range traces {
		traces[i] = nil // so that it can be freed once it is visited
		for _, s := range t.spans {
			if s.End == 0 { // it has no time, and at 0 would stretch its trace back to 1970
				s.Start = t.start
				s.End = t.start
			}
		}
		spans, idsClash := distinct(t.spans)
		req := &request.Request{
			Origin:  request.OTLP,
			ID:      hex.EncodeToString(t.id[:]),
			TraceID: t.id,
			Roots:   request.Link(spans),
		}
		if !selects(req) {
			continue
		}
		describe(req)
		if len(spans) < len(t.spans) {
			found.duplicates = append(found.duplicates, req.ID)
		}
		if idsClash {
			found.idClashes = append(found.idClashes, req.ID)
		}
		// Roots that share a parent outside the file are usual. Different parents mean that spans are missing.
		if slices.ContainsFunc(req.Roots, func(s *request.Span) bool { return s.Parent != req.Roots[0].Parent }) {
			found.missingParents = append(found.missingParents, req.ID)
		}
		if err := visit(req); err != nil {
			return nil, err
		}
	}
	return append(notices, found.notices()...), nil
}

// flaws holds what was wrong with the traces. The lists hold trace ids.
type flaws struct {
	missingParents, duplicates, idClashes []string
	untimed                               int // a number of spans
}

func (f flaws) notices() (notices []chtrace.Notice) {
	if len(f.missingParents) > 0 {
		notices = append(notices, notice.New(notice.OTLPNoParent,
			"Spans whose parent is missing are shown as roots, in trace %s.", human.List(f.missingParents)))
	}
	if f.untimed > 0 {
		notices = append(notices, notice.New(notice.OTLPUntimed,
			"No duration is known for %s with a missing time, or an end before the start.",
			human.Count(f.untimed, "span")))
	}
	if len(f.duplicates) > 0 {
		notices = append(notices, notice.New(notice.OTLPDuplicates,
			"Spans that were written more than once count once, in trace %s.", human.List(f.duplicates)))
	}
	if len(f.idClashes) > 0 {
		notices = append(notices, notice.New(notice.OTLPIDClash,
			"Different spans share an id, and the first got their children, in trace %s.", human.List(f.idClashes)))
	}
	return notices
}

// distinct drops copies of a span. It gives new ids to different spans that share one, and reports whether any did.
func distinct(all []*request.Span) (spans []*request.Span, clash bool) {
	type identity struct {
		id, parent    uint64
		start, end    int64
		name, service string
	}
	seen := make(map[identity]bool, len(all))
	used := make(map[uint64]bool, len(all))
	var clashing []*request.Span
	for _, s := range all {
		key := identity{id: s.ID, parent: s.Parent, start: s.Start, end: s.End, name: s.Name, service: s.Service}
		if seen[key] {
			continue
		}
		if used[s.ID] {
			clashing = append(clashing, s)
		}
		seen[key] = true
		used[s.ID] = true
		spans = append(spans, s)
	}
	free := uint64(1) << 63
	for _, s := range clashing {
		for used[free] {
			free++
		}
		s.ID = free
		used[free] = true
	}
	return spans, len(clashing) > 0
}

// describe sets a request's Propagated, and takes its Group and Title from its first query or else from its root.
func describe(r *request.Request) {
	root := r.Roots[0]
	if i := slices.IndexFunc(r.Roots, func(s *request.Span) bool { return s.Parent == 0 }); i >= 0 {
		root = r.Roots[i]
	}
	r.Propagated = root.Parent != 0
	r.Group = root.Service + "\x00" + root.Name
	r.Title = root.Service + ": " + root.Name
	for s := range r.Spans() {
		if s.Role != request.Query {
			continue
		}
		hash := s.Attribute("clickhouse.normalized_query_hash")
		shape := s.Attribute(request.QueryShape)
		if hash != nil || shape != nil {
			r.Group = fmt.Sprint(cmp.Or(hash, shape))
			r.Title = fmt.Sprint(cmp.Or(shape, hash))
		}
		return
	}
}
