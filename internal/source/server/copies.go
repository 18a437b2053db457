package server

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// This file tells a copy of trace_log, such as trace_log_20240101, from a rotated table.
//
// The name cannot tell: a server takes the lowest free number, but Cloud's have 20 digits, and a table that
// someone renamed holds rows of its own. The rows can. A server rotates a table by renaming it, so it has never
// written to two at once. Where the census shows two tables with rows of one query at one time, they are compared.

// A tablePair names two tables of a node. The original is the current table, or else that with the lower number.
type tablePair struct{ original, copy string }

// secondsByNode holds a range of event_time for each of some nodes.
type secondsByNode map[uint64]keyRange

// tableRows identifies the rows that a table and its copy would share.
type tableRows struct {
	node     uint64
	id, kind string
}

// overlaps returns the pairs of tables that may share rows. For each, it gives the seconds in which both have rows.
func (c *rowCounts) overlaps() map[tablePair]secondsByNode {
	ranges := map[tableKey]keyRange{}
	for _, count := range c.all {
		key := count.table()
		ranges[key] = cmp.Or(ranges[key], emptyKeyRange).union(count.keys)
	}
	if len(ranges) < 2 {
		return nil
	}
	alike := map[tableRows][]*rowCount{}
	for _, count := range c.all {
		key := tableRows{node: count.table().node, id: count.id, kind: count.class.typeText}
		alike[key] = append(alike[key], count)
	}
	pairs := map[tablePair]secondsByNode{}
	for key, counts := range alike {
		for _, a := range counts {
			for _, b := range counts {
				if !mayBeCopy(a, b) {
					continue
				}
				pair := tablePair{original: a.table().name, copy: b.table().name}
				if pairs[pair] == nil {
					pairs[pair] = secondsByNode{}
				}
				pairs[pair][key.node] = ranges[a.table()].commonSeconds(ranges[b.table()])
			}
		}
	}
	return pairs
}

func (count *rowCount) table() tableKey {
	return tableKey{node: count.class.build.node.Hash, name: count.class.build.Table}
}

// mayBeCopy reports whether some rows may be a copy of others with their node, query id and type.
func mayBeCopy(original, copied *rowCount) bool {
	if compareNames(original.table().name, copied.table().name) >= 0 {
		return false
	}
	a, b := original.class.build.Revision, copied.class.build.Revision
	common := original.keys.commonSeconds(copied.keys)
	return (a == b || a == 0 || b == 0) && common.FirstSecond <= common.LastSecond
}

// commonSeconds returns the seconds that two ranges share. It leaves the days 0.
func (a keyRange) commonSeconds(b keyRange) keyRange {
	return keyRange{FirstSecond: max(a.FirstSecond, b.FirstSecond), LastSecond: min(a.LastSecond, b.LastSecond)}
}

// copiedRows lists, in parallel, the node, table and seconds of each run of rows that another table has too.
type copiedRows struct {
	CopyNodes  []uint64 `param:"copy_nodes"`
	CopyTables []string `param:"copy_tables"`
	CopyFirst  []uint32 `param:"copy_first"`
	CopyLast   []uint32 `param:"copy_last"`
}

func (c *copiedRows) add(node uint64, table string, seconds keyRange) {
	c.CopyNodes = append(c.CopyNodes, node)
	c.CopyTables = append(c.CopyTables, table)
	c.CopyFirst = append(c.CopyFirst, seconds.FirstSecond)
	c.CopyLast = append(c.CopyLast, seconds.LastSecond)
}

type sharedRowsArgs struct {
	rowFilter
	Original string   `param:"original"`
	Copy     string   `param:"copy"`
	Nodes    []uint64 `param:"nodes"`
	First    []uint32 `param:"common_first"`
	Last     []uint32 `param:"common_last"`
}

// sharedRowsRow says how many rows of the supposed copy were compared, and how many of them the original has.
type sharedRowsRow struct {
	Node     uint64 `column:"node"`
	Compared uint64 `column:"compared"`
	Shared   uint64 `column:"shared"`
}

// leaveOutCopies narrows the filter so that it passes no row twice, and reports whether that changed it.
// A copy's rows from before or after those of its original stay.
func (r *reading) leaveOutCopies(ctx context.Context) (found bool, err error) {
	overlaps := r.counts.overlaps()
	pairs := slices.SortedFunc(maps.Keys(overlaps), func(a, b tablePair) int {
		return cmp.Or(compareNames(a.copy, b.copy), compareNames(a.original, b.original))
	})
	var copies copiedRows
	for _, pair := range pairs {
		common := overlaps[pair]
		args := sharedRowsArgs{rowFilter: r.filter, Original: pair.original, Copy: pair.copy}
		args.keyRange = r.counts.keys
		args.Nodes = slices.Sorted(maps.Keys(common))
		for _, node := range args.Nodes {
			args.First = append(args.First, common[node].FirstSecond)
			args.Last = append(args.Last, common[node].LastSecond)
		}
		answers := map[uint64]sharedRowsRow{}
		err := queryTraceNodes(ctx, r.servers, conn.Bind("shared_rows", args), func(row *sharedRowsRow) error {
			answers[row.Node] = *row
			return nil
		})
		if err != nil {
			return false, err
		}
		for _, node := range args.Nodes {
			if answer := answers[node]; answer.Shared > 0 {
				copies.add(node, pair.copy, common[node])
				r.notifyCopy(pair, answer)
			}
		}
	}
	r.filter.copiedRows = copies
	return len(copies.CopyNodes) > 0, nil
}

func (r *reading) notifyCopy(pair tablePair, rows sharedRowsRow) {
	node := r.servers.traceNodes.nodes[rows.Node]
	if rows.Shared >= rows.Compared {
		r.table.Notify(notice.New(notice.TableCopied,
			"system.%s on %s is a copy of system.%s, not a rotated table. The rows that both have were counted once.",
			pair.copy, node, pair.original))
		return
	}
	r.table.Notify(notice.New(notice.TableOverlaps,
		"system.%s on %s repeats rows of system.%s, so its rows of the time that both cover were left out. "+
			"But the latter lacks %d of the %s compared. To read them, pass "+option.Table+" system.%[1]s.",
		pair.copy, node, pair.original, rows.Compared-rows.Shared, human.Count(int64(rows.Compared), "row")))
}
