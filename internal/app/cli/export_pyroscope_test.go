package cli

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/cluster"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/export/pyroscope"
	"github.com/chtrace/chtrace/internal/export/retry"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func (p *pushReceiver) export(args ...string) []string {
	return slices.Concat([]string{"export", "pyroscope", "--endpoint", p.URL}, args)
}

func pprofWeightsByReplica(t *testing.T, column string, args ...string) map[string]int64 {
	t.Helper()
	p, _ := pprofOutput(t, args...)
	sums := map[string]int64{}
	addPushedWeights(sums, p, column, func(s *pprof.Sample) string { return s.Label["replica"][0] })
	return sums
}

func dumpToPush(t *testing.T, rows string) string {
	path := filepath.Join(t.TempDir(), "rows.tsv")
	if err := os.WriteFile(path, []byte("hostname\ttimestamp_ns\ttrace_type\tquery_id\tsize\tmemory_context\ttrace\tsymbols\n"+rows), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPyroscopeTotalsAreThoseOfPprof(t *testing.T) {
	var rows strings.Builder
	for i := range 1000 {
		typ, size := []string{"CPU", "Real", "Memory", "MemorySample", "JemallocSample"}[i%5], 0
		if i%5 > 1 {
			size = 1000 * (i + 1)
		}
		if i%5 > 2 && i%11 == 0 {
			size = -size
		}
		fmt.Fprintf(&rows, "host%d\t%d\t%s\t%s\t%d\tProcess\t[%d]\t['f%[6]d']\n", i%2, int64(1.7e18)+int64(i)*1e7, typ, []string{"", "q", "r"}[i%3], size, 1+i%7)
	}
	for input, weights := range map[string]int{"../../../testdata/named.tsv.zst": 2, "../../../testdata/bundle-v1.chtrace": 2, dumpToPush(t, rows.String()): 6} {
		receiver := startPushReceiver(t, &pushReceiver{anyAge: true})
		mustRun(t, receiver.export("-i", input, "--profile-interval", "1s")...)
		compared := 0
		for _, c := range []struct{ typ, name, pushed, column string }{
			{"CPU", "process_cpu", "cpu", "cpu"}, {"CPU", "process_cpu", "samples", "samples"}, {"Real", "wall", "wall", "wall"},
			{"Memory", "memory", "alloc_space", "space"}, {"MemorySample", "memory_sample", "alloc_space", "alloc_space"},
			{"JemallocSample", "jemalloc_sample", "alloc_space", "alloc_space"},
		} {
			got := receiver.weights(c.name, c.pushed)
			if len(got) == 0 && runChtrace(t, "pprof", "-o", "-", "-i", input, "--type", c.typ).status != 0 {
				continue
			}
			compared++
			if want := pprofWeightsByReplica(t, c.column, "-i", input, "--type", c.typ); !maps.Equal(got, want) {
				t.Errorf("%s, %s: %d stacks were pushed, and differ from pprof's %d", input, c.typ, len(got), len(want))
			}
		}
		if _, repeats := receiver.distinct(); compared != weights || repeats > 0 {
			t.Errorf("%s: %d weights compared, %d pushes repeated", input, compared, repeats)
		}
	}
}

func TestPyroscopeIntervalsAndLabels(t *testing.T) {
	start := time.Now().Add(-10 * time.Minute).Truncate(time.Minute)
	var rows string
	for _, r := range []struct {
		after time.Duration
		rest  string
	}{
		{0, "CPU\tq\t0\tUnknown"}, {15*time.Second - 1, "CPU\tr\t0\tUnknown"}, {15 * time.Second, "CPU\tq\t0\tUnknown"},
		{0, "Real\tdb.t::all_1_2_1\t0\tUnknown"}, {0, "Real\t\t0\tUnknown"},
		{0, "Memory\tq\t7\tProcess"}, {0, "Memory\tq\t-9\tProcess"}, {time.Minute, "Memory\tq\t100\tGlobal"},
	} {
		rows += fmt.Sprintf("a\t%d\t%s\t[1]\t['f']\n", start.Add(r.after).UnixNano(), r.rest)
	}
	t.Setenv(pyroscopePasswordVariable, "pass word")
	receiver := startPushReceiver(t, &pushReceiver{})
	mustRun(t, receiver.export("-i", dumpToPush(t, rows), "--service-name", "db", "--label", `env=a"é,b`, "--tenant", "team", "--auth-user", "me", "--header", "X-Extra: 1")...)
	var got []string
	all, _ := receiver.distinct()
	for _, p := range all {
		got = append(got, fmt.Sprint(time.Unix(0, p.TimeNanos).Sub(start), " ", p.labels["__name__"], " ", p.labels["work"], " ", len(p.Sample), p.Sample[0].Value[0]))
		if l := p.labels; l["service_name"] != "db" || l["env"] != `a"é,b` || l["replica"] != "a" || l["__delta__"] != "false" || p.DurationNanos != 15e9 {
			t.Errorf("labels %v, duration %d", l, p.DurationNanos)
		}
	}
	slices.Sort(got)
	if want := []string{"0s memory query 1 7", "0s process_cpu query 1 2", "0s wall merge 1 1", "0s wall no query 1 1", "15s process_cpu query 1 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	user, password, _ := (&http.Request{Header: receiver.header}).BasicAuth()
	if user != "me" || password != "pass word" || receiver.header.Get("X-Scope-OrgID") != "team" || receiver.header.Get("X-Extra") != "1" {
		t.Errorf("headers %v", receiver.header)
	}
}

func TestPyroscopeSplitsLargeProfiles(t *testing.T) {
	for name, c := range map[string]struct{ stacks, nameLength int }{"by samples": {17_000, 0}, "by bytes": {1100, 4000}} {
		var rows strings.Builder
		now := time.Now().UnixNano()
		for i := range c.stacks {
			a, b := 1+i%1100, 5000+i/1100
			fmt.Fprintf(&rows, "a\t%d\tCPU\tq\t0\tUnknown\t[%d,%d]\t['f%[2]d%[4]s','g%[3]d']\n", now, a, b, strings.Repeat("x", c.nameLength))
		}
		input, receiver := dumpToPush(t, rows.String()), startPushReceiver(t, &pushReceiver{})
		mustRun(t, receiver.export("-i", input)...)
		if got := receiver.weights("process_cpu", "cpu"); len(got) != c.stacks || !maps.Equal(got, pprofWeightsByReplica(t, "cpu", "-i", input)) {
			t.Errorf("%s: %d of %d stacks arrived, or their weights differ", name, len(got), c.stacks)
		}
	}
}

func TestPyroscopeRefusals(t *testing.T) {
	row := func(age time.Duration) string {
		return fmt.Sprintf("a\t%d\tCPU\tq\t0\tUnknown\t[1]\t['f']\n", time.Now().Add(-age).UnixNano())
	}
	input := dumpToPush(t, row(2*time.Hour)+row(0))
	answer := func(status int, text string) *pushReceiver {
		return &pushReceiver{intercept: func(w http.ResponseWriter, _ *http.Request, _ bool) bool { http.Error(w, text, status); return true }}
	}
	for name, c := range map[string]struct {
		receiver         *pushReceiver
		args             []string
		status, profiles int
		says             string
	}{
		"an expired profile spares the new": {&pushReceiver{}, nil, 1, 1, "[profiles-expired]"},
		"an old profile gets a notice":      {&pushReceiver{anyAge: true}, nil, 0, 2, "[profiles-old]"},
		"a refused login":                   {answer(401, "not hidden-token"), []string{"--header", "Authorization=Bearer hidden-token"}, 1, 0, "401"},
		"a web page":                        {answer(200, "<html>"), nil, 1, 0, "Check the endpoint"},
		"no endpoint":                       {&pushReceiver{}, []string{"--endpoint", ""}, 2, 0, "--endpoint"},
		"a bad label":                       {&pushReceiver{}, []string{"--label", "a-b=c"}, 2, 0, "underscores"},
		"a reserved label":                  {&pushReceiver{}, []string{"--label", "replica=c"}, 2, 0, "another name"},
		"a bad header":                      {&pushReceiver{}, []string{"--header", "Bearer hidden-token"}, 2, 0, "NAME=VALUE"},
		"a type that does not add up":       {&pushReceiver{}, []string{"--type", "MemoryPeak"}, 2, 0, "one of"},
		"no rows":                           {&pushReceiver{}, []string{"--type", "Real"}, 1, 0, "no Real rows"},
	} {
		got := runChtrace(t, startPushReceiver(t, c.receiver).export(append(c.args, "-i", input)...)...)
		if all, _ := c.receiver.distinct(); got.status != c.status || len(all) != c.profiles || !strings.Contains(got.stderr, c.says) || strings.Contains(got.stderr, "hidden-token") {
			t.Errorf("%s: status %d, %d profiles\n%s", name, got.status, len(all), got.stderr)
		}
	}
}

func TestPyroscopeLabelsChildrenByTheInitialShape(t *testing.T) {
	first, second := twoNodes(t)
	child := distributed(t, first, second, "pushed-shape", nil)
	insertSamples(t, second, samples{id: child, leaf: "child", count: 3})
	receiver := startPushReceiver(t, &pushReceiver{})
	mustRun(t, receiver.export("--dsn", first.DSN())...)
	hash := first.Query(t, "SELECT toString(any(normalized_query_hash)) FROM system.query_log WHERE query_id = 'pushed-shape' FORMAT RawBLOB")
	if all, _ := receiver.distinct(); len(all) != 1 || all[0].labels["query_hash"] != hash {
		t.Errorf("want one profile with the hash %s, got %v", hash, all)
	}
}

func followToPush(t *testing.T, args []string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), builtBinary(t), args...)
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cmd.Wait() })
	return cmd
}

func (p *pushReceiver) await(t *testing.T, want map[string]int64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !maps.Equal(p.weights("process_cpu", "samples"), want); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %v, want %v", p.weights("process_cpu", "samples"), want)
		}
	}
}

func TestPyroscopeFollowSurvivesAnOutageAndAKill(t *testing.T) {
	first, second := twoNodes(t)
	for i := range 5 {
		at := fmt.Sprintf("now() - %d", 100*(i+1))
		insertSamples(t, first, samples{id: "a", leaf: "early", count: i + 1, at: at})
		insertSamples(t, second, samples{leaf: "idle", count: 2, at: at})
	}
	var requests atomic.Int32
	held := make(chan struct{})
	receiver := startPushReceiver(t, &pushReceiver{intercept: func(w http.ResponseWriter, r *http.Request, late bool) bool {
		if !late && requests.Add(1) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		if late && requests.Load() == 4 { // stored, but never acknowledged
			close(held)
			<-r.Context().Done()
		}
		return false
	}})
	args := receiver.export("--dsn", first.DSN(), "--follow", "--state", filepath.Join(t.TempDir(), "state"), "--since", "10m",
		"--interval", "500ms", "--profile-interval", "1s", "--lag", "6s")
	cmd := followToPush(t, args)
	select {
	case <-held:
	case <-time.After(time.Minute):
		t.Fatal("the pushes did not come")
	}
	cmd.Process.Kill()
	cmd.Wait()
	followToPush(t, args)
	// The second replica's row comes after a newer one of the first.
	insertSamples(t, first, samples{id: "b", leaf: "prompt", count: 7})
	insertSamples(t, second, samples{id: "b", leaf: "late", count: 9, at: "now() - 2"})
	receiver.await(t, pprofWeightsByReplica(t, "samples", "--dsn", first.DSN()))
	if _, repeats := receiver.distinct(); repeats != 1 {
		t.Errorf("%d pushes were repeated, want only the unacknowledged one", repeats)
	}
}

func TestPyroscopeFollowReturnsForAnAbsentReplica(t *testing.T) {
	nodes := testcluster.Start(t, testcluster.Options{Nodes: 2}).Nodes
	// Until its initiator is back, the child's rows are labelled with its own shape.
	child := distributed(t, nodes[1], nodes[0], "absent-initiator", nil)
	flushFollowed(t, nodes[1], "absent-initiator")
	for i, id := range []string{child, "absent-initiator"} {
		nodes[i].Exec(t, fmt.Sprintf(`INSERT INTO system.trace_log (hostname, event_date, event_time, timestamp_ns, revision, trace_type, query_id, trace, symbols, lines)
			SELECT 'host%d', event_date, event_time, toUInt64(event_time) * 1000000000, revision(), 'CPU', query_id, [4096], ['f'], ['']
			FROM system.query_log WHERE query_id = '%s' LIMIT 1`, i, id))
	}
	nodes[1].Stop()
	receiver := startPushReceiver(t, &pushReceiver{})
	followToPush(t, receiver.export("--dsn", nodes[0].DSN(), "--follow", "--state", filepath.Join(t.TempDir(), "state"), "--since", "2m",
		"--interval", "500ms", "--profile-interval", "1s", "--lag", "1s"))
	receiver.await(t, map[string]int64{"host0;f": 1})
	nodes[1].Restart(t)
	receiver.await(t, map[string]int64{"host0;f": 1, "host1;f": 1})
	if _, repeats := receiver.distinct(); repeats != 0 {
		t.Errorf("%d pushes were repeated", repeats)
	}
}

func TestPyroscopeFollowTellsOfRowsThatCameTooLate(t *testing.T) {
	first, second := twoNodes(t)
	src, err := cluster.Open(t.Context(), first.DSN(), cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	receiver := startPushReceiver(t, &pushReceiver{})
	client, err := pyroscope.NewClient(pyroscope.Settings{Endpoint: receiver.URL}, retry.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	start := time.Now().Add(-20 * time.Minute).Truncate(time.Minute)
	f, err := client.Follow(filepath.Join(t.TempDir(), "state"), follow.Owner{}, chtrace.Selection{Since: start},
		pyroscope.Options{Interval: time.Minute, Service: "clickhouse", Types: []chtrace.Type{chtrace.CPU}}, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	minute := func(n int64) string { return fmt.Sprintf("toDateTime(%d)", start.Unix()+60*n) }
	insertSamples(t, first, samples{id: "a", leaf: "prompt", count: 2, at: minute(0)}, samples{id: "a", leaf: "prompt", count: 5, at: minute(1)})
	var told []string
	for n := range int64(5) {
		_, notices, err := f.Step(t.Context(), plan.Adapt(src), start.Add(time.Duration(n+1)*time.Minute))
		if err != nil {
			t.Fatal(err)
		}
		for _, notice := range notices {
			if notice.Code == "profiles-late" {
				told = append(told, notice.Message)
			}
		}
		if n == 1 {
			insertSamples(t, second, samples{id: "a", leaf: "late", count: 3, at: minute(1)}, samples{id: "a", leaf: "unwanted", count: 4, at: minute(0), typ: "Real"})
		}
	}
	if len(told) != 1 || !strings.Contains(told[0], "from "+start.Add(time.Minute).UTC().Format(time.RFC3339)) || !strings.Contains(told[0], "lack 3 rows") {
		t.Errorf("got %q", told)
	}
}
