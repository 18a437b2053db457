package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/intern"
)

// census is what a reading knows of its rows before it fetches them.
type census struct {
	builds  map[uint64]*build
	origins map[uint64]*origin
	tallies []*tally
	ids     map[string]bool // that have rows
	// replicaOn holds the latest name of each selected node, and elsewhere those of unselected replicas that have rows.
	replicaOn map[uint64]*chtrace.Replica
	elsewhere []string
	wanted    int64 // rows of the selected queries and types
}

// A build is the rows of one table, host name, revision and build id on one node.
type build struct {
	node    *node
	replica *chtrace.Replica
	scope   *intern.Scope // nil when the replica is not selected
	key     intern.Build
}

// An origin is what events with the same origin hash have in common.
type origin struct {
	hash     uint64
	build    *build
	typ      chtrace.Type
	typeText string // as the server compares it
	kind     string
	probe    *chtrace.Probe
}

// A tally counts the rows of one origin and query id.
type tally struct {
	origin      *origin
	id          string
	idHash      uint64
	rows        int64
	first, last int64          // the times of the rows
	query       *chtrace.Query // nil when the query is not selected
}

// takeCensus counts the selected rows, and pins later statements to them.
func (r *reading) takeCensus(ctx context.Context) error {
	r.builds, r.origins, r.ids = map[uint64]*build{}, map[uint64]*origin{}, map[string]bool{}
	if r.withoutRows() {
		return r.nameReplicas(map[replicaKey]*chtrace.Replica{}, map[*node]string{})
	}
	var row struct {
		node, build, origin, idHash, rows, firstRow, lastRow        uint64
		id, table, host, buildID, typ, context, event, function, by string
		revision, firstSecond, lastSecond                           uint32
		firstDay, lastDay                                           uint16
	}
	dest := []any{&row.node, &row.build, &row.origin, &row.id, &row.idHash, &row.table, &row.host, &row.revision, &row.buildID, &row.typ,
		&row.context, &row.event, &row.function, &row.by, &row.rows, &row.firstRow, &row.lastRow, &row.firstDay, &row.lastDay, &row.firstSecond, &row.lastSecond}
	lastRows := map[uint64]uint64{}
	replicas, latestNames := map[replicaKey]*chtrace.Replica{}, map[*node]string{}
	firstDay, lastDay, firstSecond, lastSecond := uint16(math.MaxUint16), uint16(0), uint32(math.MaxUint32), uint32(0)

	err := r.holders.query(ctx, r.statement("census", nil), dest, func() error {
		n := r.holders.nodes[row.node]
		if n == nil {
			return fmt.Errorf("the replicas behind %s changed during the read. Try again", r.conn.Address())
		}
		if row.lastRow >= lastRows[row.node] {
			lastRows[row.node], latestNames[n] = row.lastRow, cmp.Or(row.host, latestNames[n])
		}
		if row.rows == 0 {
			return nil
		}
		table := r.trace.tables[tableKey{row.node, row.table}]
		if r.builds[row.build] == nil {
			key := replicaKey{n, cmp.Or(row.host, n.host)}
			if replicas[key] == nil {
				replicas[key] = &chtrace.Replica{Name: key.name}
			}
			b := &build{node: n, replica: replicas[key], key: intern.Build{Replica: replicas[key], Table: row.table, BuildID: row.buildID, Revision: row.revision}}
			if table != nil {
				b.key.BuildID = cmp.Or(row.buildID, table.buildID)
			}
			r.builds[row.build] = b
		}
		if r.origins[row.origin] == nil {
			o := &origin{hash: row.origin, build: r.builds[row.build], typeText: row.typ}
			o.typ, _ = chtrace.ParseType(table.enumName("trace_type", row.typ))
			if o.typ == chtrace.ProfileEvent {
				o.kind = row.event
			} else if tracker := table.enumName("memory_context", row.context); tracker != "Unknown" {
				o.kind = tracker
			}
			if o.typ == chtrace.Instrumentation {
				o.probe = r.table.Probe(row.function, row.by)
			}
			r.origins[row.origin] = o
		}
		r.tallies = append(r.tallies, &tally{origin: r.origins[row.origin], id: row.id, idHash: row.idHash, rows: int64(row.rows),
			first: int64(row.firstRow), last: int64(row.lastRow)})
		r.ids[row.id] = true
		firstDay, lastDay = min(firstDay, row.firstDay), max(lastDay, row.lastDay)
		firstSecond, lastSecond = min(firstSecond, row.firstSecond), max(lastSecond, row.lastSecond)
		return nil
	})
	if err != nil {
		return err
	}
	for hash := range r.holders.nodes {
		if _, answered := lastRows[hash]; !answered {
			r.holders.silent[hash] = true
		}
	}
	if err := r.nameReplicas(replicas, latestNames); err != nil {
		return err
	}

	var nodes, bounds []uint64
	for _, b := range r.builds {
		if b.scope != nil && !slices.Contains(nodes, b.node.hash) {
			nodes, bounds = append(nodes, b.node.hash), append(bounds, lastRows[b.node.hash])
		}
	}
	r.params["nodes"], r.params["last_rows"] = nodes, bounds
	r.params["first_day"], r.params["last_day"] = firstDay, lastDay
	r.params["first_second"], r.params["last_second"] = firstSecond, lastSecond
	return nil
}

type replicaKey struct {
	node *node
	name string
}

// nameReplicas adds the port to names that nodes share, and applies the selection's Replicas.
func (r *reading) nameReplicas(replicas map[replicaKey]*chtrace.Replica, latestNames map[*node]string) error {
	// A node without rows may still have run a selected query.
	for _, n := range r.replicas.nodes {
		n = cmp.Or(r.holders.nodes[n.hash], n)
		latestNames[n] = cmp.Or(latestNames[n], n.host)
		if key := (replicaKey{n, latestNames[n]}); replicas[key] == nil {
			replicas[key] = &chtrace.Replica{Name: key.name}
		}
	}
	r.replicaOn = map[uint64]*chtrace.Replica{}
	selected := map[*chtrace.Replica]bool{}
	known := map[string]bool{}
	for key, replica := range replicas {
		// Nodes without rows count too, so that a name does not depend on the selection.
		shared := len(r.holders.names(func(n *node) bool {
			return n != key.node && (n.host == key.name || replicas[replicaKey{n, key.name}] != nil)
		})) > 0
		withPort := net.JoinHostPort(key.name, strconv.Itoa(int(key.node.port)))
		if shared {
			replica.Name = withPort
		}
		known[key.name], known[withPort], known[key.node.String()] = true, true, true
		r.nodeOf[replica] = key.node
		selected[replica] = len(r.sel.Replicas) == 0 || slices.ContainsFunc(r.sel.Replicas, func(name string) bool {
			return name == key.name || name == withPort || name == key.node.String()
		})
		if selected[replica] && key.name == latestNames[key.node] {
			r.replicaOn[key.node.hash] = replica
		}
	}
	for _, name := range r.sel.Replicas {
		if !known[name] {
			return fmt.Errorf("no replica named %q has rows in the selection. The names are: %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	for _, hash := range slices.Sorted(maps.Keys(r.builds)) {
		if b := r.builds[hash]; selected[b.replica] {
			b.scope = r.table.Scope(b.key)
		}
	}
	return nil
}

func (r *reading) wants(t chtrace.Type) bool {
	return len(r.sel.Types) == 0 || slices.ContainsFunc(r.sel.Types, func(w chtrace.Type) bool { return strings.EqualFold(string(w), string(t)) })
}
