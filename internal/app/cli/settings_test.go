package cli

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/app/doctor"
	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

var (
	limitProfile    = settingsProfile{settings: "limit=200"}
	offsetProfile   = settingsProfile{settings: "offset=1"}
	extremesProfile = settingsProfile{settings: "extremes=1", harmless: true}
	cacheProfile    = settingsProfile{settings: "use_query_cache=1"}
	groupsProfile   = breaksAt("group_by_overflow_mode", "max_rows_to_group_by", 100)
	readProfile     = breaksAt("read_overflow_mode", "max_rows_to_read", 200)
)

func TestSettingsNeverChangeAResultSilently(t *testing.T) {
	t.Parallel()
	checkSettingsCases(t, 1, 300, []settingsCase{
		{limitProfile, writable, "native", "summary", ""},
		{limitProfile, readOnly1, "http", "summary", ""},
		{offsetProfile, changeable, "proxy", "top", ""},
		{offsetProfile, readOnly1, "native", "top", ""},
		{extremesProfile, readOnly1, "native", "top", ""},
		{cacheProfile, ownChoice, "native", "top", ""},
		{settingsProfile{settings: "session_timezone=Pacific/Kiritimati", harmless: true}, readOnly1, "native", "summary", ""},
		{groupsProfile, readOnly2, "http", "top", ""},
		{readProfile, constant, "native", "summary", ""},
		{wouldBreakAt("read_overflow_mode", "max_rows_to_read"), readOnly1, "http", "top", ""},
	})
}

// One node serves these tests, since each needs users of its own.
func TestSettingsInOtherCommands(t *testing.T) {
	t.Parallel()
	recorder := settingsProfile{settings: "limit=2&offset=1&use_query_cache=1"}.user("recorder", writable)
	recorder.Grants = []string{"GRANT SELECT, SYSTEM FLUSH LOGS ON *.*"}
	node := testcluster.Start(t, testcluster.Options{Users: []testcluster.User{
		limitProfile.user("cut", readOnly1),
		offsetProfile.user("blind", readOnly1),
		groupsProfile.user("free", writable),
		recorder,
	}}).Nodes[0]
	insertQueries(t, node, 300)
	as := func(user string) string { return dsnAs(node.DSN(), url.User(user)) }

	t.Run("a cut result is shown with a notice", func(t *testing.T) {
		got := newShell(t).mustRun(strings.Fields("top --format json --dsn " + as("cut") + aroundQueries)...)
		if !strings.Contains(got.stdout, `"setting-cut"`) || !strings.Contains(got.stdout, "leaf") || wrongBlame.MatchString(got.stderr) {
			t.Errorf("got %.500s\n%s", got.stdout, got.stderr)
		}
	})

	t.Run("doctor lists the settings", func(t *testing.T) {
		for user, want := range map[string]doctor.Finding{
			"cut":   {Status: doctor.Warning, Message: "limit = 200", Fix: "limit = 0"},
			"blind": {Status: doctor.Problem, Message: "offset = 1", Fix: "offset = 0"},
			"free":  {Status: doctor.OK, Message: "max_rows_to_group_by = 100", Fix: "group_by_overflow_mode = 'throw'"},
		} {
			out := newShell(t).run("doctor", "--format", "json", "--dsn", as(user)).stdout
			var report struct{ Findings doctor.Findings }
			if err := json.Unmarshal([]byte(out), &report); err != nil {
				t.Fatal(err)
			}
			found := false
			for _, f := range report.Findings {
				found = found || f.Check == "settings" && f.Status == want.Status &&
					strings.Contains(f.Message, want.Message) && strings.Contains(f.Fix, want.Fix)
			}
			if !found {
				t.Errorf("%s: want a finding like %+v in %s", user, want, out)
			}
		}
	})

	t.Run("followers do not move past a cut read", func(t *testing.T) {
		spans := receivers.StartOTLP(t, receivers.OTLPOptions{})
		profiles := receivers.StartPyroscope(t, receivers.PyroscopeOptions{AnyAge: true})
		began, _ := time.Parse(time.RFC3339, queriesBegan)
		for _, args := range [][]string{
			{"export", "otlp", "--endpoint", spans.URL, "--no-calls"},
			pushTo(profiles, "--type", "CPU"),
		} {
			sh := newShell(t)
			start := began.Add(-time.Minute)
			clock := sh.stopClock(start)
			follower := sh.start(append(args, "--dsn", as("cut"), "--follow", "--state", "state", "--interval", "50ms",
				"--since", start.Format(time.RFC3339))...)
			follower.await("the state", func() bool {
				_, err := os.Stat(filepath.Join(sh.Dir, "state"))
				return err == nil
			})
			clock.set(began.Add(3 * time.Minute))
			follower.awaitSaid("limit = 200")
			follower.interrupt()
			follower.wait()

			// Another user finds every row still to be sent.
			follower = sh.start(append(args, "--dsn", node.DSN(), "--follow", "--state", "state", "--interval", "50ms")...)
			follower.await("every row", func() bool {
				var samples int64
				for _, count := range profiles.Weights("process_cpu", "samples") {
					samples += count
				}
				return args[1] == "otlp" && len(spans.Queries()) == 300 || samples == 300
			})
			follower.stop()
		}
	})

	t.Run("record leaves the query its settings", func(t *testing.T) {
		got := newShell(t).run("record", "--dsn", as("recorder"), "--query-id", "mine", "-o", "out.chtrace", "SELECT number FROM numbers(10)")
		logged := node.Query(t, "SELECT result_rows, Settings['use_query_cache'] FROM system.query_log WHERE query_id = 'mine' AND type = 'QueryFinish'")
		if logged != "2\t1\n" || strings.Contains(got.stderr, "error") {
			t.Errorf("query_log has %q, and record said:\n%s", logged, got.stderr)
		}
	})
}
