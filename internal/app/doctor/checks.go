package doctor

import (
	"fmt"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/source/server"
)

const (
	sampleFaster = "Run the query with SETTINGS query_profiler_cpu_time_period_ns = 10000000, query_profiler_real_time_period_ns = 10000000"
	sampleSlower = "Raise query_profiler_cpu_time_period_ns and query_profiler_real_time_period_ns, to 10000000 or more"

	// largeLog is the size from which a log that never expires is worth a warning.
	largeLog = 10 << 30
	// lostShare is the part of the profiler's signals that may be dropped without a warning.
	lostShare = 0.01
)

// clusterFix returns the remedy for a notice about the cluster, unless the notice states it itself.
func clusterFix(n chtrace.Notice) string {
	if notice.Is(n, notice.ReplicaUnavailable) {
		return "Start the replica, or remove it from <remote_servers>"
	}
	return ""
}

func addLog(name string) string {
	return fmt.Sprintf("Add <%s><database>system</database><table>%[1]s</table></%[1]s> to the server's configuration and restart it", name)
}

type examination struct {
	*Findings
	*server.Health
}

// where names the replicas that meet a condition.
func (e examination) where(condition func(*server.ReplicaHealth) bool) string {
	var names []string
	for _, r := range e.Replicas {
		if condition(r) {
			names = append(names, r.Name)
		}
	}
	return human.List(names)
}

func (e examination) tables() {
	untraced := e.where(func(r *server.ReplicaHealth) bool { return !r.TraceLog })
	unlogged := e.where(func(r *server.ReplicaHealth) bool { return !r.QueryLog })
	if untraced != "" {
		e.add("tables", Warning, addLog("trace_log")+". If it exists: GRANT SELECT ON system.trace_log TO "+e.Grantee, "%s has no trace_log that can be read.", untraced)
	}
	if unlogged != "" {
		e.add("tables", Warning, "GRANT SELECT ON system.query_log TO "+e.Grantee+". If it does not exist: "+addLog("query_log"),
			"%s has no query_log that can be read, so child queries and profiler periods are unknown.", unlogged)
	}
	if untraced+unlogged == "" {
		e.add("tables", OK, "", "trace_log and query_log can be read on %s.", human.Count(len(e.Replicas), "replica"))
	}
}

func (e examination) grants() {
	if e.Unflushed != nil {
		e.add("grants", Warning, "Wait 10 seconds after a query before you read it", "%s", e.Unflushed.Message)
	}
	if e.Introspection != nil {
		e.add("grants", Warning, fmt.Sprintf("GRANT INTROSPECTION ON *.* TO %s; ALTER USER %[1]s SETTINGS allow_introspection_functions = 1", e.Grantee),
			"The server cannot be asked to name addresses: %s.", conn.Reason(e.Introspection))
	}
	if e.Unflushed == nil && e.Introspection == nil {
		e.add("grants", OK, "", "The logs can be flushed, and the server can be asked to name addresses.")
	}
}

func (e examination) profiler() {
	switch {
	case e.RealPeriod == 0 || e.CPUPeriod == 0:
		e.add("profiler", Warning, sampleFaster, "The profiler is off for this user's queries: the Real period is %s and the CPU period %s.", e.RealPeriod, e.CPUPeriod)
	default:
		e.add("profiler", OK, "", "This user's queries are sampled every %s (Real) and %s (CPU) on each thread. Shorter ones may leave no samples.", e.RealPeriod, e.CPUPeriod)
	}
	if !e.LogsQueries || !e.LogsSettings {
		e.add("profiler", Warning, "Set log_queries = 1 and log_query_settings = 1 in the user's profile",
			"This user's queries or their settings are not logged, so profiler periods are unknown.")
	}
	if idle := e.where(func(r *server.ReplicaHealth) bool { return r.TraceLog && r.Recent == 0 }); idle != "" && e.Unchecked[server.CheckSymbols] == nil {
		e.add("profiler", Warning, sampleFaster+". If that writes none, this build has no profiler, as on macOS, FreeBSD and with sanitizers",
			"No rows were written on %s in the last 15 minutes.", idle)
	}
}

func (e examination) symbols() {
	if e.Unchecked[server.CheckSymbols] != nil {
		return
	}
	const offline = "pass the clickhouse-common-static-dbg package of the server's build with --binary"
	old := e.where(func(r *server.ReplicaHealth) bool { return r.TraceLog && !r.SymbolsColumn })
	blank := e.where(func(r *server.ReplicaHealth) bool { return r.SymbolsColumn && r.Recent > 0 && r.Named == 0 })
	if old != "" {
		e.add("symbols", Warning, "Allow introspection, or "+offline, "trace_log on %s has no symbols column.", old)
	}
	if blank != "" {
		e.add("symbols", Warning, "Add <symbolize>true</symbolize> to <trace_log> in the server's configuration, or "+offline, "Recent rows on %s have no symbols.", blank)
	}
	if named := e.where(func(r *server.ReplicaHealth) bool { return r.Named > 0 }); named != "" {
		e.add("symbols", OK, "", "Recent rows on %s have symbols.", named)
	} else if old+blank == "" {
		e.add("symbols", OK, "", "trace_log has a symbols column, and no recent rows to judge it by.")
	}
}

func (e examination) xray() {
	if e.Unchecked[server.CheckXRay] != nil {
		return
	}
	if without := e.where(func(r *server.ReplicaHealth) bool { return r.XRay == 0 }); without != "" {
		e.add(server.CheckXRay, Warning, "For timelines of calls, run a Linux build of 25.12 or later, and: GRANT SELECT ON system.instrumentation TO "+e.Grantee,
			"No system.instrumentation is seen on %s, so the build seems to lack XRay. Profiles do not need it.", without)
	} else {
		e.add(server.CheckXRay, OK, "", "Calls can be recorded with SYSTEM INSTRUMENT ADD 'function' PROFILE.")
	}
}

func (e examination) losses() {
	if e.Unchecked[server.CheckLosses] != nil {
		return
	}
	var taken, lost uint64
	for _, r := range e.Replicas {
		taken, lost = taken+r.Taken, lost+r.Lost
	}
	status, fix := OK, ""
	if float64(lost) > lostShare*float64(taken) {
		status, fix = Warning, sampleSlower
	}
	e.add(server.CheckLosses, status, fix, "The profiler has taken %s and dropped %s since the start.", human.Count(int64(taken), "sample"), human.Number(int64(lost)))
}

func (e examination) size() {
	if e.Unchecked[server.CheckSize] != nil {
		return
	}
	var sizes []string
	for _, r := range e.Replicas {
		size := fmt.Sprintf("%s: %s, %s, in %s", r.Name, human.Count(int64(r.Rows), "row"), human.Quantity(int64(r.Bytes), human.UnitBytes), human.Count(int64(r.Tables), "table"))
		if r.Bytes >= largeLog && r.Expiring < r.Tables {
			e.add(server.CheckSize, Warning, "Add <ttl>event_date + INTERVAL 14 DAY DELETE</ttl> to <trace_log> in the server's configuration, and drop old system.trace_log_N tables",
				"%s, and not all of it expires.", size)
		} else if r.TraceLog {
			sizes = append(sizes, size)
		}
	}
	if len(sizes) > 0 {
		e.add(server.CheckSize, OK, "", "%s.", strings.Join(sizes, "; "))
	}
}
