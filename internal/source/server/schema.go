package server

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// columnExprs maps the names of a log's columns to SQL expressions.
type columnExprs map[string]string

// traceLogDefaults lists the columns of trace_log that statements may use,
// each with the value to use where a table lacks it.
var traceLogDefaults = columnExprs{
	"hostname":             "''",
	"event_date":           "toDate(0)",
	"event_time":           "toDateTime(0)",
	"timestamp_ns":         "toUInt64(0)",
	"revision":             "toUInt32(0)",
	"build_id":             "''",
	"trace_type":           "''",
	"cpu_id":               "toUInt64(0)",
	"thread_id":            "toUInt64(0)",
	"thread_name":          "''",
	"query_id":             "''",
	"trace":                "emptyArrayUInt64()",
	"size":                 "toInt64(0)",
	"ptr":                  "toUInt64(0)",
	"memory_context":       "''",
	"event":                "''",
	"increment":            "toInt64(0)",
	"symbols":              "emptyArrayString()",
	"lines":                "emptyArrayString()",
	"function_name":        "''",
	"handler":              "''",
	"entry_type":           "''",
	"duration_nanoseconds": "toInt64(-1)",
}

// queryLogDefaults is the same for query_log.
var queryLogDefaults = columnExprs{
	"type":                          "''",
	"event_date":                    "toDate(0)",
	"event_time":                    "toDateTime(0)",
	"event_time_microseconds":       "toDateTime64(0, 6)",
	"query_start_time":              "toDateTime(0)",
	"query":                         "''",
	"normalized_query_hash":         "toUInt64(0)",
	"is_initial_query":              "toUInt8(0)",
	"user":                          "''",
	"query_id":                      "''",
	"initial_query_id":              "''",
	"client_name":                   "''",
	"http_user_agent":               "''",
	"Settings":                      "map('', '')",
	"query_start_time_microseconds": "toDateTime64(0, 6)",
	"ProfileEvents":                 "map('', toUInt64(0))",
	"memory_usage":                  "toUInt64(0)",
	"query_kind":                    "''",
	"exception_code":                "toInt32(0)",
	"tables":                        "emptyArrayString()",
	"initial_query_start_time":      "toDateTime(0)",
	"read_rows":                     "toUInt64(0)",
	"read_bytes":                    "toUInt64(0)",
	"thread_ids":                    "emptyArrayUInt64()",
}

// rotations matches the suffix that the server gives an old table of a log, as in trace_log_0.
const rotations = `(_[0-9]+)?`

// A schema describes a log whose tables may differ between replicas and rotations. It does not change.
type schema struct {
	names  string // a regular expression for the tables' names, without anchors
	tables tableSet
	// columns has an expression for each known column that works on every node.
	columns columnExprs
	// lacking lists the nodes that have none of the tables.
	lacking []string
}

// A tableSet holds the tables of one log on all nodes.
type tableSet map[tableKey]*table

type tableKey struct {
	node uint64
	name string
}

type table struct {
	types   map[string]string // of the stored columns, by name
	buildID string            // from the alias build_id, if the table has one
}

// add returns the table with a key, which it creates if need be.
func (s tableSet) add(key tableKey) *table {
	if s[key] == nil {
		s[key] = &table{types: map[string]string{}}
	}
	return s[key]
}

// exactNames returns a regular expression, without anchors, for just these tables.
func (s tableSet) exactNames() string {
	var names []string
	for key := range s {
		names = append(names, regexp.QuoteMeta(key.name))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "|")
}

// newSchema works out how each of the known columns can be read on every node of a group.
func newSchema(names string, tables tableSet, defaults columnExprs, g *group) *schema {
	hasTable := map[uint64]bool{}
	for key := range tables {
		hasTable[key.node] = true
	}
	s := &schema{
		names:   names,
		tables:  tables,
		columns: columnExprs{},
		lacking: g.names(func(n *node) bool { return !hasTable[n.Hash] }),
	}
	for column, fallback := range defaults {
		s.columns[column] = s.expression(column, fallback)
	}
	return s
}

// expression returns SQL that gives a column where a table has it, and the fallback elsewhere.
func (s *schema) expression(column, fallback string) string {
	having := 0
	for _, t := range s.tables {
		if t.types[column] != "" {
			having++
		}
	}
	switch {
	case having == 0:
		return "materialize(" + fallback + ")"
	case having == len(s.tables) && len(s.lacking) == 0:
		return column
	}
	// COLUMNS is expanded by each node, to the column or to nothing.
	return fmt.Sprintf("tupleElement(tuple(COLUMNS('^%s$'), materialize(%s)), 1)", column, fallback)
}

// exists reports whether any node has a table of the log that can be read.
func (s *schema) exists() bool { return len(s.tables) > 0 }

// has reports whether any table stores the column.
func (s *schema) has(column string) bool { return len(s.nodesWith(column)) > 0 }

// nodesWith returns the nodes on which some table stores the column.
func (s *schema) nodesWith(column string) map[uint64]bool {
	nodes := map[uint64]bool{}
	for key, t := range s.tables {
		if t.types[column] != "" {
			nodes[key.node] = true
		}
	}
	return nodes
}

// pattern returns the expression that merge() is given for the log's tables. merge() fails
// on a node where nothing matches, so system.one matches there, and statements leave its row out.
func (s *schema) pattern() string {
	if len(s.lacking) > 0 {
		return anchored(s.names + "|one")
	}
	return anchored(s.names)
}

func anchored(names string) string { return "^(" + names + ")$" }

var enumEntry = regexp.MustCompile(`'(\w+)' = (-?\d+)`)

// enumName returns the name of a value of an enum column. Where the tables'
// enums differ, merge() passes on only the numbers. The table may be nil.
func (t *table) enumName(column, value string) string {
	if t == nil {
		return value
	}
	for _, m := range enumEntry.FindAllStringSubmatch(t.types[column], -1) {
		if m[2] == value {
			return m[1]
		}
	}
	return value
}

// logSchemas holds the schemas of the two logs that every read uses.
type logSchemas struct{ traceLog, queryLog *schema }

// readSchemas looks at the logs' tables, which appear at a server's first flush.
// It returns a dispatcher for the statements that follow, whose topology may be narrower than t.
func readSchemas(ctx context.Context, t *topology) (*dispatcher, logSchemas, error) {
	servers := newDispatcher(t)
	logs, err := listColumns(ctx, servers)
	if err != nil {
		return nil, logSchemas{}, err
	}
	// A copy is usually made on one server, and merge() cannot skip the others outside the system database.
	if t.readsCopy() && len(servers.withoutMissed(logs.traceLog.lacking)) > 0 && t.traceNodes != t.connected {
		servers.topology = t.withLocalCopy(logs.traceLog)
		logs, err = listColumns(ctx, servers)
	}
	return servers, logs, err
}

// logNames holds the parameters that find the tables of trace_log and query_log.
type logNames struct {
	Database    string `param:"database"`
	TraceTables string `param:"tables"`
	QueryTables string `param:"query_logs"`
}

type columnRow struct {
	Node        uint64 `column:"node"`
	Database    string `column:"database"`
	Table       string `column:"table"`
	Name        string `column:"name"`
	Type        string `column:"type"`
	DefaultKind string `column:"default_kind"`
	Default     string `column:"default_expression"`
}

// listColumns builds the schemas from system.columns.
func listColumns(ctx context.Context, servers *dispatcher) (logSchemas, error) {
	database, name := servers.traceTable()
	traceNames := regexp.QuoteMeta(name)
	if !servers.readsCopy() {
		traceNames += rotations
	}
	queryNames := "query_log" + rotations
	isTraceTable, err := regexp.Compile(anchored(traceNames))
	if err != nil {
		return logSchemas{}, fmt.Errorf("the table name %q is not UTF-8. Check "+option.Table, name)
	}

	traceTables, queryTables := tableSet{}, tableSet{}
	args := logNames{Database: database, TraceTables: anchored(traceNames), QueryTables: anchored(queryNames)}
	err = queryReplicas(ctx, servers, conn.Bind("columns", args), func(row *columnRow) error {
		if servers.replicas.nodes[row.Node] == nil {
			return servers.unknownNode()
		}
		if slices.Contains(servers.denied, row.Database+"."+row.Table) {
			return nil
		}
		tables := queryTables
		if row.Database == database && isTraceTable.MatchString(row.Table) {
			if servers.traceNodes.nodes[row.Node] == nil {
				return nil
			}
			tables = traceTables
		}
		t := tables.add(tableKey{node: row.Node, name: row.Table})
		if row.DefaultKind != "ALIAS" {
			t.types[row.Name] = row.Type
		} else if row.Name == "build_id" && !servers.sharedTable {
			t.buildID = strings.Trim(row.Default, `\'`)
		}
		return nil
	})
	if err != nil {
		return logSchemas{}, err
	}
	if len(servers.denied) > 0 {
		traceNames = traceTables.exactNames()
		queryNames = queryTables.exactNames()
	}
	return logSchemas{
		traceLog: newSchema(traceNames, traceTables, traceLogDefaults, servers.traceNodes),
		queryLog: newSchema(queryNames, queryTables, queryLogDefaults, servers.replicas),
	}, nil
}

// checkTraceLog returns an error if there is no trace log that can be read.
func (l logSchemas) checkTraceLog(t *topology) error {
	database, name := t.traceTable()
	switch {
	case !l.traceLog.exists() && t.readsCopy():
		return fmt.Errorf("%s has no table %s.%s that %s may read. "+
			"Check "+option.Table+", or: GRANT SELECT ON %[2]s.%[3]s TO %[4]s", t, database, name, t.grantee())
	case !l.traceLog.exists():
		return fmt.Errorf("%s has no system.trace_log table that %s may read. "+
			"The table appears at the first flush once the server's configuration has a <trace_log> section. "+
			"If it exists: GRANT SELECT ON system.trace_log TO %[2]s", t, t.grantee())
	}
	for _, column := range []string{"event_date", "event_time", "trace_type", "trace"} {
		if !l.traceLog.has(column) {
			return fmt.Errorf("%s.%s has no column %s, so it is not a trace_log that chtrace can query. "+
				"Export it, and read the file with "+option.Input, database, name, column)
		}
	}
	return nil
}
