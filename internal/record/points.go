package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/internal/conn"
)

const (
	// patchTimeout bounds a step that Ctrl-C must not cut short.
	patchTimeout = 30 * time.Second
	// nodeChecks is how often the node is asked who it is, to find out a load balancer.
	nodeChecks = 4
)

// Points are the PROFILE points that one recording adds to one node.
type Points struct {
	// Node is the node's host name and native port.
	Node string
	// Shared lists the symbols that already had a point. A second would spoil the rows of both.
	Shared []string

	conn  *conn.Pinned
	seen  map[uint64]point // as last listed
	added map[uint64]point
	// pending is a symbol whose ADD was sent, and whose ids are not known yet.
	pending *Symbol
}

type point struct {
	function int64
	name     string // as given to ADD
}

// OpenPoints checks that the connection leads to one node, and that it has XRay.
func OpenPoints(ctx context.Context, c *conn.Pinned) (*Points, error) {
	p := &Points{conn: c, added: map[uint64]point{}}
	for range nodeChecks {
		if err := p.list(ctx); err != nil {
			return nil, explainXRay(c, err)
		}
	}
	return p, nil
}

// list reads the node's points, and claims those that the pending ADD made.
func (p *Points) list(ctx context.Context) error {
	var node string
	var ids []uint64
	var functions []int64
	var names []string
	if err := p.conn.Query(ctx, conn.Render("record_points", nil, nil), []any{&node, &ids, &functions, &names}, nil); err != nil {
		return err
	}
	if p.Node != "" && node != p.Node {
		return fmt.Errorf("%s leads now to %s and now to %s, and XRay points belong to one node. Connect to a node directly", p.conn.Address(), p.Node, node)
	}
	now := map[uint64]point{}
	for i, id := range ids {
		now[id] = point{functions[i], names[i]}
		if _, old := p.seen[id]; !old && p.pending != nil && (names[i] == p.pending.Name || slices.Contains(p.pending.functions, functions[i])) {
			p.added[id] = now[id]
		}
	}
	// A point that is gone is no longer ours: after a restart, its id may be someone else's.
	maps.DeleteFunc(p.added, func(id uint64, ours point) bool { return now[id] != ours })
	p.Node, p.seen, p.pending = node, now, nil
	return nil
}

// Add adds a point for each symbol that has none. Call Remove even if it fails.
func (p *Points) Add(ctx context.Context, matches []Match) error {
	if err := p.list(ctx); err != nil {
		return err
	}
	done := map[string]bool{}
	for _, m := range matches {
		for _, s := range m.Symbols {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			switch {
			case done[s.Name]:
			case p.profiled(s):
				p.Shared = append(p.Shared, s.Name)
			default:
				if err := p.add(ctx, s); err != nil {
					return err
				}
			}
			done[s.Name] = true
		}
	}
	return nil
}

func (p *Points) profiled(s Symbol) bool {
	for _, other := range p.seen {
		if slices.Contains(s.functions, other.function) {
			return true
		}
	}
	return false
}

// add goes on after ctx ends, since an abandoned ADD could take effect unseen.
func (p *Points) add(ctx context.Context, s Symbol) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patchTimeout)
	defer cancel()
	p.pending = &s
	if err := p.conn.Exec(ctx, conn.Render("record_add", map[string]any{"Symbol": conn.Quote(s.Name)}, nil)); err != nil {
		return explainXRay(p.conn, err)
	}
	if err := p.list(ctx); err != nil {
		return err
	}
	if !p.profiled(s) {
		return fmt.Errorf("the point for %s was accepted, but %s does not list it. If a load balancer stands before the servers, "+
			"the point is on another node: connect directly, and there run: %s", s.Name, p.Node, removal(0, s.Name).SQL)
	}
	return nil
}

// IDs returns the ids of the points that were added and are still there.
func (p *Points) IDs() []uint64 { return slices.Sorted(maps.Keys(p.added)) }

// Remove removes the added points and no others, even if ctx has ended.
func (p *Points) Remove(ctx context.Context) error {
	if len(p.added) == 0 && p.pending == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patchTimeout)
	defer cancel()
	var failure error
	// The same id on another node is another point, so the node is checked first.
	if err := p.list(ctx); err != nil {
		return err
	}
	for _, id := range p.IDs() {
		if err := p.conn.Exec(ctx, removal(id, "")); err != nil {
			failure = err
		}
	}
	if err := p.list(ctx); err != nil || len(p.added) == 0 {
		return err
	}
	return cmp.Or(failure, errors.New("the server still lists them"))
}

// Removals returns the statements that remove what Remove has not.
func (p *Points) Removals() (statements []string) {
	for _, id := range p.IDs() {
		statements = append(statements, removal(id, "").SQL)
	}
	if p.pending != nil {
		statements = append(statements, removal(0, p.pending.Name).SQL)
	}
	return statements
}

// removal removes a point by its symbol or, if that is empty, by its id.
func removal(id uint64, symbol string) conn.Statement {
	if symbol != "" {
		symbol = conn.Quote(symbol)
	}
	return conn.Render("record_remove", map[string]any{"ID": id, "Symbol": symbol}, nil)
}
