package server

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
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

	// skipDead asks the server to leave out nodes that do not answer. With skipsUnasked it does so anyway.
	skipDead, skipsUnasked bool
	// silent holds the nodes that answered the roll call and missed a later statement, and heard those that answered one of this read.
	silent, heard map[uint64]bool
	// repeats lists the entries of the cluster that lead to a node which an earlier entry also does.
	repeats []uint32
}

// query runs a statement on each node of the group. If one does not answer, it fails or marks the node silent.
func (g *group) query(ctx context.Context, s conn.Statement, dest []any, row func() error) error {
	switch {
	case g.cluster == "":
		return g.conn.Query(ctx, s, dest, row)
	case !g.skipDead && !g.skipsUnasked:
		return g.conn.Query(ctx, g.everywhere(s, false), dest, row)
	}
	// The server does not say whom it skipped, so each node signs its answer.
	s.SQL = conn.Render("signed", map[string]any{"Statement": s.SQL}, nil).SQL
	var signature uint64
	signed := map[uint64]bool{}
	err := g.conn.Query(ctx, g.everywhere(s, false), append([]any{&signature}, dest...), func() error {
		if signature == 0 {
			return row()
		}
		signed[signature], g.heard[signature] = true, true
		return nil
	})
	for hash := range g.nodes {
		if err == nil && !signed[hash] {
			g.silent[hash] = true
		}
	}
	return err
}

// takeSilent returns a notice for each node that has fallen silent since the last call.
func (g *group) takeSilent() (notices []chtrace.Notice) {
	for _, name := range g.names(func(n *node) bool { return g.silent[n.hash] && !g.heard[n.hash] }) {
		notices = append(notices, unavailable(name))
	}
	for _, name := range g.names(func(n *node) bool { return g.silent[n.hash] && g.heard[n.hash] }) {
		notices = append(notices, notice.New(notice.ReplicaLost, "Replica %s answered only a part of the read, so some of its rows, names or periods may be missing.", name))
	}
	clear(g.silent)
	return notices
}

func unavailable(replica string) chtrace.Notice {
	return notice.New(notice.ReplicaUnavailable, "Replica %s did not answer, so its rows are missing.", replica)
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

// call finds out who answers, and returns the positions in the cluster, counted from 1, of those who do not.
func (g *group) call(ctx context.Context) (absent []uint32, err error) {
	var n node
	var shard, size uint32
	var answered []uint32
	s, dest := conn.Render("nodes", nil, nil), []any{&n.hash, &n.host, &n.port, &n.revision, &n.started}
	if g.cluster != "" {
		s, dest = g.everywhere(s, true), append([]any{&shard, &size}, dest...)
	}
	shards := map[uint64][]uint32{}
	g.nodes, g.silent, g.heard = map[uint64]*node{}, map[uint64]bool{}, map[uint64]bool{}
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
	for position := uint32(1); position <= size; position++ {
		if !slices.Contains(answered, position) {
			absent = append(absent, position)
		}
	}
	return absent, nil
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
