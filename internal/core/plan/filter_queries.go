package plan

import (
	"errors"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A Choice is a selection applied to queries that come with query_log's account, as a server applies it.
type Choice struct {
	filter *Filter
	// found holds the initial queries that a search found. It is nil without a search.
	found   map[string]bool
	Notices []chtrace.Notice
}

// Choose applies the selection to all the queries of a bundle.
func (f *Filter) Choose(queries []*chtrace.Query) (*Choice, error) {
	c := &Choice{filter: f}
	if !f.sel.Last && f.sel.Match == nil && len(f.sel.QueryHashes) == 0 {
		return c, nil
	}
	c.found = map[string]bool{}
	known := map[string]bool{}
	var latest *chtrace.Query
	for _, q := range queries {
		if q.Log == nil || isChild(q) {
			continue
		}
		known[q.ID] = true
		if f.finds(q) {
			c.found[q.ID] = true
			if latest == nil || q.Log.End.After(latest.Log.End) {
				latest = q
			}
		}
	}
	if latest == nil {
		return nil, errors.New("no query in it fits the selection. List them with chtrace queries")
	}
	if f.sel.Last && len(c.found) > 1 {
		c.found = map[string]bool{latest.ID: true}
		c.Notices = append(c.Notices, notice.New(notice.AssumedLast, option.Last+" chose %q, the latest finished query that the bundle holds, whoever ran it.", latest.ID))
	}
	orphan := func(q *chtrace.Query) bool { return isChild(q) && !known[q.InitialID] }
	if !f.sel.Last && f.sel.Children != chtrace.NoChildren && slices.ContainsFunc(queries, orphan) {
		c.Notices = append(c.Notices, notice.New(notice.ChildrenNotFollowed,
			"The bundle lacks the initial query of some child queries, so their rows were left out. Select those by id."))
	}
	return c, nil
}

func (f *Filter) finds(q *chtrace.Query) bool {
	sel, log := f.sel, q.Log
	return allows(sel.QueryIDs, q.ID) && allows(sel.QueryHashes, log.Hash) && (sel.Match == nil || sel.Match.MatchString(log.Text)) &&
		!(sel.Last && log.Running) &&
		// A server allows a second either way.
		(sel.Until.IsZero() || log.Start.Unix() <= sel.Until.Unix()+1) &&
		(sel.Since.IsZero() || log.Running || log.End.Unix() >= sel.Since.Unix()-1)
}

func isChild(q *chtrace.Query) bool { return q.InitialID != "" && q.InitialID != q.ID }

// Query is [Filter.ID] for a query that may be a child.
func (c *Choice) Query(q *chtrace.Query) (full string, selected bool) {
	sel := c.filter.sel
	switch child := isChild(q); {
	case sel.Children == chtrace.OnlyChildren && !child, sel.Children == chtrace.NoChildren && child,
		sel.IDMatch != nil && !sel.IDMatch.MatchString(q.ID):
		return q.ID, false
	case c.found != nil:
		return q.ID, c.found[q.ID] || c.found[q.InitialID]
	case child && slices.Contains(sel.QueryIDs, q.InitialID):
		return q.ID, true
	}
	return c.filter.ID(q.ID)
}

// Named reports whether the selection names or finds queries, which then count even without rows.
func (c *Choice) Named() bool { return c.found != nil || len(c.filter.sel.QueryIDs) > 0 }

// Ran reports whether a query ran at some selected time.
func (f *Filter) Ran(log *chtrace.QueryLog) bool {
	return (f.sel.Until.IsZero() || !log.Start.After(f.sel.Until)) && (log.Running || !log.End.Before(f.sel.Since))
}
