package server

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// The columns that statements may use, each with the value that stands in where a table lacks it.
var (
	traceColumns = map[string]string{
		"hostname": "''", "event_date": "toDate(0)", "event_time": "toDateTime(0)", "timestamp_ns": "toUInt64(0)",
		"revision": "toUInt32(0)", "build_id": "''", "trace_type": "''", "cpu_id": "toUInt64(0)",
		"thread_id": "toUInt64(0)", "thread_name": "''", "query_id": "''", "trace": "emptyArrayUInt64()",
		"size": "toInt64(0)", "ptr": "toUInt64(0)", "memory_context": "''", "event": "''", "increment": "toInt64(0)",
		"symbols": "emptyArrayString()", "lines": "emptyArrayString()",
		"function_name": "''", "handler": "''", "entry_type": "''", "duration_nanoseconds": "toInt64(-1)",
	}
	logColumns = map[string]string{
		"type": "''", "event_date": "toDate(0)", "event_time": "toDateTime(0)", "event_time_microseconds": "toDateTime64(0, 6)",
		"query_start_time": "toDateTime(0)", "query": "''", "normalized_query_hash": "toUInt64(0)",
		"is_initial_query": "toUInt8(0)", "user": "''", "query_id": "''", "initial_query_id": "''",
		"client_name": "''", "http_user_agent": "''", "Settings": "map('', '')",
		"query_start_time_microseconds": "toDateTime64(0, 6)", "ProfileEvents": "map('', toUInt64(0))", "memory_usage": "toUInt64(0)",
		"query_kind": "''", "exception_code": "toInt32(0)", "tables": "emptyArrayString()",
		"initial_query_start_time": "toDateTime(0)", "read_rows": "toUInt64(0)", "read_bytes": "toUInt64(0)", "thread_ids": "emptyArrayUInt64()",
	}
)

// A schema describes a log whose tables may differ between replicas and rotations.
type schema struct {
	database string
	names    string // a regular expression, without anchors
	tables   map[tableKey]*table

	// columns maps each known column to an expression that works on every node.
	columns map[string]string
	// lacking lists the nodes that have none of the tables.
	lacking []string
}

type tableKey struct {
	node uint64
	name string
}

type table struct {
	types   map[string]string // of the stored columns
	buildID string
}

// tableName returns where the trace log is kept.
func (c *Client) tableName() (database, table string) {
	if c.options.Table == "" {
		return "system", "trace_log"
	}
	database, table, qualified := strings.Cut(strings.ReplaceAll(c.options.Table, "`", ""), ".")
	if !qualified {
		return c.session.database, database
	}
	return database, table
}

const rotations = `(_[0-9]+)?`

// readSchemas looks at the logs' tables. They appear at the first flush, so it follows that.
func (c *Client) readSchemas(ctx context.Context) error {
	database, name := c.tableName()
	c.trace = &schema{database: database, names: regexp.QuoteMeta(name), tables: map[tableKey]*table{}}
	if c.options.Table == "" {
		c.trace.names += rotations
	}
	c.log = &schema{database: "system", names: "query_log" + rotations, tables: map[tableKey]*table{}}

	var key tableKey
	var db, column, typ, defaultKind, defaultValue string
	isTrace, err := regexp.Compile(c.trace.pattern())
	if err != nil {
		return fmt.Errorf("the table name %q is not UTF-8. Check "+option.Table, name)
	}
	s := conn.Render("columns", nil, c.tableParams())
	err = c.replicas.query(ctx, s, []any{&key.node, &db, &key.name, &column, &typ, &defaultKind, &defaultValue}, func() error {
		if c.denied[db+"."+key.name] {
			return nil
		}
		log := c.log
		if db == database && isTrace.MatchString(key.name) {
			log = c.trace
			if c.holders.nodes[key.node] == nil {
				return nil
			}
		}
		t := log.tables[key]
		if t == nil {
			t = &table{types: map[string]string{}}
			log.tables[key] = t
		}
		if defaultKind != "ALIAS" {
			t.types[column] = typ
		} else if column == "build_id" && !c.shared {
			t.buildID = strings.Trim(defaultValue, `\'`)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(c.denied) > 0 {
		c.trace.listNames()
		c.log.listNames()
	}
	c.trace.settle(traceColumns, c.holders)
	if c.options.Table != "" && len(c.trace.lacking) > 0 && c.holders != c.alone {
		// A copy is usually made on one server, and merge() cannot skip the others outside the system database.
		if len(c.trace.lacking) != len(c.holders.nodes)-1 && len(c.trace.tables) > 0 {
			c.notices = append(c.notices, notice.New(notice.ReplicasLeftOut, "%s.%s was read on %s alone, because %s lacks it. Connect to each replica that has it in turn.",
				database, name, c.conn.Address(), strings.Join(c.trace.lacking, ", ")))
		}
		c.holders = c.alone
		return c.readSchemas(ctx)
	}
	c.log.settle(logColumns, c.replicas)

	if err := c.checkTable(); err != nil {
		return tableError{err}
	}
	return nil
}

// A tableError says that there is no trace log that can be read.
type tableError struct{ error }

func (c *Client) checkTable() error {
	database, name := c.tableName()
	switch {
	case len(c.trace.tables) == 0 && c.options.Table != "":
		return fmt.Errorf("%s has no table %s.%s that %s may read. Check "+option.Table+", or: GRANT SELECT ON %[2]s.%[3]s TO %[4]s", c, database, name, c.grantee())
	case len(c.trace.tables) == 0:
		return fmt.Errorf("%s has no system.trace_log table that %s may read. The table appears at the first flush once the server's "+
			"configuration has a <trace_log> section. If it exists: GRANT SELECT ON system.trace_log TO %[2]s", c, c.grantee())
	}
	for _, column := range []string{"event_date", "event_time", "trace_type", "trace"} {
		if !c.trace.has(column) {
			return fmt.Errorf("%s.%s has no column %s, so it is not a trace_log that chtrace can query. Export it, and read the file with "+option.Input, database, name, column)
		}
	}
	return nil
}

// listNames narrows the log to the tables that were found.
func (s *schema) listNames() {
	var names []string
	for key := range s.tables {
		names = append(names, regexp.QuoteMeta(key.name))
	}
	slices.Sort(names)
	s.names = strings.Join(slices.Compact(names), "|")
}

var deniedTable = regexp.MustCompile(`grant SELECT.* ON (system\.\w+)`)

// dropDenied leaves out the log table that an error says may not be read, and reports whether there was a new one.
func (c *Client) dropDenied(err error) bool {
	if !conn.HasCode(err, conn.AccessDenied) {
		return false
	}
	m := deniedTable.FindStringSubmatch(err.Error())
	if m == nil || c.denied[m[1]] {
		return false
	}
	c.denied[m[1]] = true
	// The lack of query_log is reported where it matters.
	if m[1] != "system.query_log" {
		c.notices = append(c.notices, notice.New(notice.TableDenied, "%s was left out. To read it: GRANT SELECT ON %[1]s TO %s.", m[1], c.grantee()))
	}
	return true
}

// settle works out how each column can be read on every node of a group.
func (s *schema) settle(known map[string]string, g *group) {
	holders := map[uint64]bool{}
	for key := range s.tables {
		holders[key.node] = true
	}
	s.lacking = g.names(func(n *node) bool { return !holders[n.hash] })
	s.columns = map[string]string{}
	for column, standIn := range known {
		having := 0
		for _, t := range s.tables {
			if t.types[column] != "" {
				having++
			}
		}
		switch {
		case having == 0:
			s.columns[column] = "materialize(" + standIn + ")"
		case having == len(s.tables) && len(s.lacking) == 0:
			s.columns[column] = column
		default:
			// COLUMNS is expanded by each node, to the column or to nothing.
			s.columns[column] = fmt.Sprintf("tupleElement(tuple(COLUMNS('^%s$'), materialize(%s)), 1)", column, standIn)
		}
	}
}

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

// pattern matches the log's tables. merge() fails on a node where nothing
// matches, so system.one stands in there, and statements leave its row out.
func (s *schema) pattern() string {
	if len(s.lacking) > 0 {
		return "^(" + s.names + "|one)$"
	}
	return "^(" + s.names + ")$"
}

func (c *Client) tableParams() conn.Params {
	return conn.Params{"database": c.trace.database,
		"tables": c.trace.pattern(), "query_logs": c.log.pattern()}
}

var enumEntry = regexp.MustCompile(`'(\w+)' = (-?\d+)`)

// enumName gives the name of a value of an enum column. Where the tables'
// enums differ, merge() passes on only the numbers.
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
