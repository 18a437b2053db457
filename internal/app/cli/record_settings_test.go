package cli

import (
	"crypto/rand"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// withoutSetting returns the URL of a node that seems to lack a setting. Sending it fails the test.
func withoutSetting(t *testing.T, n *testcluster.Node, name string) string {
	return startRewritingProxy(t, n, func(sql string, params url.Values) string {
		if params.Has(name) || strings.Contains(sql, name+" = ") {
			t.Errorf("%s was sent with: %s", name, sql)
		}
		return strings.ReplaceAll(sql, "FROM system.settings", "FROM (SELECT * FROM system.settings WHERE name != "+conn.Quote(name)+")")
	})
}

// checkEventsAreFiltered records on a server that lacks trace_profile_events_list, and has no profiler.
func checkEventsAreFiltered(t *testing.T, n *testcluster.Node, dsn string) {
	r := recording{"events-" + rand.Text(), filepath.Join(t.TempDir(), "out")}
	n.Exec(t, `INSERT INTO system.trace_log (event_date, event_time, timestamp_ns, trace_type, query_id, trace, event, increment)
		SELECT today(), now(), toUnixTimestamp64Nano(now64(9)), if(number = 0, 'CPU', 'ProfileEvent'), `+conn.Quote(r.id)+`, [1000 + number],
		['', 'SelectedRows', 'SelectedRows', 'ContextLock', 'SelectedBytes'][number + 1], 1 FROM numbers(5)`)
	got := runChtrace(t, r.args(dsn, "--memory", "--processors", "--event", "SelectedRows, selectedbytes", "SELECT 1")...)
	expectRecorded(t, got, 0, "traces every profile event", "(1 CPU, 2 ProfileEvent)", "no row of the profile event selectedbytes.")
	settings := r.logged(t, n, "[Settings['trace_profile_events'], Settings['memory_profiler_sample_probability'], Settings['max_untracked_memory']]")
	if settings != "['1','0.01','']" {
		t.Errorf("settings %s", settings)
	}
}

func TestRecordSendsOnlySettingsThatTheServerHas(t *testing.T) {
	t.Parallel()
	n := borrowNode(t)
	t.Run("events are filtered", func(t *testing.T) {
		checkEventsAreFiltered(t, n, withoutSetting(t, n, "trace_profile_events_list"))
	})
	t.Run("untracked memory is turned off", func(t *testing.T) {
		r := newRecording(t, n)
		dsn := withoutSetting(t, n, "memory_profiler_sample_min_allocation_size")
		expectRecorded(t, runChtrace(t, r.args(dsn, "--memory", "SELECT 1")...), 0, "max_untracked_memory = 0")
		if got := r.logged(t, n, "Settings['max_untracked_memory']"); got != "0" {
			t.Errorf("max_untracked_memory was %q", got)
		}
	})
	t.Run("what nothing replaces is refused", func(t *testing.T) {
		r := newRecording(t, n)
		got := runChtrace(t, r.args(withoutSetting(t, n, "opentelemetry_trace_processors"), "--processors", "SELECT 1")...)
		expectRecorded(t, got, failed, "does not have the setting opentelemetry_trace_processors", "was not run")
		if ran := r.logged(t, n, "query"); ran != "" {
			t.Errorf("ran %q", ran)
		}
	})
}
