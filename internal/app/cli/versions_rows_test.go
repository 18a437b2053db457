//go:build versions

package cli

// The rows that every version gets. All that chtrace uses of them fits the columns of 23.10, so each engine holds the same facts.

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// An era is the time for which one set of log tables was current. Each lasts an hour.
type era struct {
	traceLog, queryLog, spanLog string
	// types are those that its trace_log can hold.
	types []string
}

var (
	firstEra = time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC) // The last era is on the next day.

	oldTypes = []string{"CPU", "Real", "Memory", "MemoryPeak", "MemorySample"}
	newTypes = append([]string{"ProfileEvent"}, oldTypes...)
	eras     = []era{
		{"trace_log_0", "query_log_0", "opentelemetry_span_log_0", oldTypes},
		{"trace_log_1", "query_log_0", "opentelemetry_span_log_1", newTypes},
		{"trace_log", "query_log", "opentelemetry_span_log", newTypes},
	}
)

const (
	queriesPerEra = 3
	rowsPerType   = 12 // of each query, and of its child
)

type logRow = map[string]any

// logRows holds a node's rows, by table.
type logRows map[string][]logRow

// A pastQuery is an initial query or a child that the logs tell of.
type pastQuery struct {
	era           era
	id, initialID string
	start         time.Time
	// number tells the initial queries apart, and varies their rows.
	number int
	// functions are the addresses from which its stacks are made.
	functions []uint64
}

// insertEras gives the nodes their rotated tables, and rows in those and in the current ones.
// Initial queries ran on the first node, and their children on the last.
func insertEras(t *testing.T, nodes []*testcluster.Node) {
	t.Helper()
	rows := make([]logRows, len(nodes))
	for i, n := range nodes {
		rows[i] = logRows{}
		n.CreateOldLog(t, "trace_log_0", "trace_log-22.8")
		n.CreateOldLog(t, "trace_log_1", "trace_log-23.10")
		n.CreateOldLog(t, "query_log_0", "query_log-23.10")
		n.CreateOldLog(t, "opentelemetry_span_log_0", "opentelemetry_span_log-22.8")
		n.CreateOldLog(t, "opentelemetry_span_log_1", "opentelemetry_span_log-23.10")
	}
	functions := workloadFunctions(t)
	for number := range len(eras) * queriesPerEra {
		hour := number / queriesPerEra
		id := fmt.Sprint("past-", number)
		start := firstEra.Add(time.Duration(hour)*time.Hour + time.Duration(number+1)*time.Minute)
		rows[0].add(pastQuery{eras[hour], id, id, start, number, functions})
		rows[len(nodes)-1].add(pastQuery{eras[hour], id + "-child", id, start.Add(time.Millisecond), number, functions})
	}
	for i, n := range nodes {
		hostname := strings.TrimSpace(n.Query(t, "SELECT hostName()"))
		for table, list := range rows[i] {
			var body bytes.Buffer
			for _, row := range list {
				row["hostname"] = hostname
				row["clickhouse_version"] = "26.9.2.1"
				row["system_processor"] = "x86_64"
				if err := json.NewEncoder(&body).Encode(row); err != nil {
					t.Fatal(err)
				}
			}
			n.Insert(t, "INSERT INTO system."+table+" SETTINGS input_format_skip_unknown_fields = 1 FORMAT JSONEachRow", &body)
		}
	}
}

// workloadFunctions returns an address in each function of the workload's own, so that --binary can name it.
func workloadFunctions(t *testing.T) []uint64 {
	file, err := elf.Open(filepath.Join(packageDir, "../../../testdata/workload/workload"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	var addresses []uint64
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && strings.HasPrefix(symbol.Name, "_ZN4Work") {
			addresses = append(addresses, symbol.Value+2)
		}
	}
	return addresses
}

func (r logRows) add(q pastQuery) {
	r[q.era.traceLog] = append(r[q.era.traceLog], q.traceRows()...)
	r[q.era.queryLog] = append(r[q.era.queryLog], q.queryRows()...)
	r[q.era.spanLog] = append(r[q.era.spanLog], q.spanRows()...)
}

func (q pastQuery) isInitial() bool { return q.id == q.initialID }

func (q pastQuery) end() time.Time {
	length := time.Duration(500+100*q.number) * time.Millisecond
	if !q.isInitial() {
		length -= 10 * time.Millisecond
	}
	return q.start.Add(length)
}

// setTime fills a column of seconds and its twin of microseconds.
func setTime(row logRow, column string, at time.Time) {
	row[column] = at.Format(time.DateTime)
	row[column+"_microseconds"] = at.Format("2006-01-02 15:04:05.000000")
}

func rowAt(at time.Time) logRow {
	row := logRow{"event_date": at.Format(time.DateOnly), "revision": 54460}
	setTime(row, "event_time", at)
	return row
}

func (q pastQuery) traceRows() []logRow {
	var rows []logRow
	for _, typ := range q.era.types {
		for i := range rowsPerType {
			at := q.start.Add(time.Duration(len(rows)+1) * 3 * time.Millisecond)
			row := rowAt(at)
			row["timestamp_ns"] = at.UnixNano()
			row["trace_type"] = typ
			row["query_id"] = q.id
			row["thread_id"] = 100*len(q.id) + i%2
			row["trace"] = []uint64{q.functions[2+i*i%(q.number+2)], q.functions[len(q.id)/12], q.functions[12]}
			switch typ {
			case "Memory", "MemoryPeak":
				row["size"] = (i + 1 + q.number) << 20
			case "MemorySample":
				// The last four rows free what the first four allocated.
				row["ptr"] = 0x7f0000000000 + 1<<20*(100*q.number+len(q.id)) + 4096*(i%8)
				row["size"] = 1024 * (i%8 + 1) * (1 - 2*(i/8))
			case "ProfileEvent":
				row["event"] = []string{"SelectedRows", "SelectedBytes"}[i%2]
				row["increment"] = 100 + i
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (q pastQuery) queryRows() []logRow {
	start, end := rowAt(q.start), rowAt(q.end())
	for _, row := range []logRow{start, end} {
		setTime(row, "query_start_time", q.start)
		setTime(row, "initial_query_start_time", q.start.Truncate(time.Second))
		row["query_id"] = q.id
		row["initial_query_id"] = q.initialID
		row["is_initial_query"] = q.isInitial()
		row["user"] = "analyst"
		row["query"] = fmt.Sprintf("SELECT count() FROM visits%d WHERE path = 'a\\b\t%d'", q.number%2, q.number)
		row["normalized_query_hash"] = 7000 + q.number%2
		row["query_kind"] = "Select"
		row["tables"] = []string{fmt.Sprint("default.visits", q.number%2)}
		row["Settings"] = map[string]string{
			"query_profiler_cpu_time_period_ns": fmt.Sprint((q.number + 1) * 1e6), "memory_profiler_sample_probability": "0.5",
		}
	}
	start["type"] = "QueryStart"
	end["type"] = "QueryFinish"
	end["read_rows"] = 1000 * q.number
	end["read_bytes"] = 8000 * q.number
	end["memory_usage"] = (20 + q.number) << 20
	end["thread_ids"] = []int{100 * len(q.id), 100*len(q.id) + 1}
	end["ProfileEvents"] = map[string]int{"UserTimeMicroseconds": 9000 * (q.number + 1), "SystemTimeMicroseconds": 1000}
	if q.number%4 == 1 {
		end["type"] = "ExceptionWhileProcessing"
		end["exception_code"] = 241
	}
	return []logRow{start, end}
}

func (q pastQuery) spanRows() []logRow {
	span := func(name string, id, parent int, start, end time.Time, attributes map[string]string) logRow {
		return logRow{
			"trace_id": fmt.Sprintf("00000000-0000-4000-8000-%012d", q.number+1), "span_id": id, "parent_span_id": parent,
			"operation_name": name, "kind": "INTERNAL", "attribute": attributes,
			"start_time_us": start.UnixMicro(), "finish_time_us": end.UnixMicro(), "finish_date": end.Format(time.DateOnly),
			"event_date": end.Format(time.DateOnly), // By 26.11, finish_date is only an alias of this.
		}
	}
	id, parent := 10, 0
	if !q.isInitial() {
		id, parent = 20, 10
	}
	return []logRow{
		span("query", id, parent, q.start, q.end(), map[string]string{"clickhouse.query_id": q.id, "db.statement": "SELECT 'private'"}),
		span("PipelineExecutor::execute()", id+1, id, q.start.Add(2*time.Millisecond), q.end(), map[string]string{"clickhouse.thread_id": "7"}),
	}
}

// insertRolledBack adds the table that a newer version leaves behind when a server is rolled back.
// It holds the workload's rows, with their names and instrumented calls.
func insertRolledBack(t *testing.T, n *testcluster.Node) {
	t.Helper()
	packed, err := os.ReadFile(insertedRows)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := zstd.DecodeTo(nil, packed)
	if err != nil {
		t.Fatal(err)
	}
	header := bufio.NewScanner(bytes.NewReader(rows))
	header.Scan()
	columns := strings.Split(header.Text(), "\t")
	header.Scan()
	for i, typ := range strings.Split(header.Text(), "\t") {
		columns[i] += " " + strings.ReplaceAll(typ, `\'`, "'")
	}
	n.Exec(t, "CREATE TABLE system.trace_log_2 ("+strings.Join(columns, ", ")+") ENGINE = MergeTree ORDER BY (event_date, event_time)")
	n.Insert(t, "INSERT INTO system.trace_log_2 FORMAT TSVWithNamesAndTypes", bytes.NewReader(rows))
}
