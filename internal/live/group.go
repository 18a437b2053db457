package live

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/chtrace/chtrace/internal/conn"
)

// A node is a server that answered.
type node struct {
	hash     uint64 // of its host name and port, as the statements compute it
	host     string
	port     uint16
	revision uint32
	started  int64 // Unix seconds
}

func (n *node) String() string { return net.JoinHostPort(n.host, strconv.Itoa(int(n.port))) }

// A group is the set of nodes that a statement runs on.
type group struct {
	conn    *conn.Conn
	cluster string // empty for the connected server alone
	nodes   map[uint64]*node

	skipDead bool
	// repeats lists the entries of the cluster that lead to a node which an earlier entry also does.
	repeats []uint32
}

// query runs a statement on each node of the group.
func (g *group) query(ctx context.Context, s conn.Statement, dest []any, row func() error) error {
	if g.cluster != "" {
		s = g.everywhere(s, false)
	}
	return g.conn.Query(ctx, s, dest, row)
}

func (g *group) everywhere(s conn.Statement, withShard bool) conn.Statement {
	params := conn.Params{"cluster": g.cluster, "skip_shards": g.repeats}
	maps.Copy(params, s.Params)
	outer := conn.Render("every_replica", map[string]any{"Statement": s.SQL, "Shard": withShard, "SkipShards": len(g.repeats) > 0}, params)
	outer.Settings = map[string]any{}
	maps.Copy(outer.Settings, s.Settings)
	if g.skipDead {
		outer.Settings["skip_unavailable_shards"] = 1
	}
	return outer
}

// call finds out who answers, and returns their positions in the cluster, counted from 1.
func (g *group) call(ctx context.Context) (answered []uint32, err error) {
	var n node
	var shard uint32
	s, dest := conn.Render("nodes", nil, nil), []any{&n.hash, &n.host, &n.port, &n.revision, &n.started}
	if g.cluster != "" {
		s, dest = g.everywhere(s, true), append([]any{&shard}, dest...)
	}
	shards := map[uint64][]uint32{}
	g.nodes = map[uint64]*node{}
	err = g.conn.Query(ctx, s, dest, func() error {
		g.nodes[n.hash] = new(n)
		shards[n.hash] = append(shards[n.hash], shard)
		answered = append(answered, shard)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, same := range shards {
		slices.Sort(same)
		g.repeats = append(g.repeats, same[1:]...)
	}
	return answered, nil
}

// names lists the nodes that satisfy a condition, in order.
func (g *group) names(keep func(*node) bool) []string {
	var names []string
	for _, n := range g.nodes {
		if keep(n) {
			names = append(names, n.String())
		}
	}
	slices.Sort(names)
	return names
}
