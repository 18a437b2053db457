package cli

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// The queries of insertQueries ran in these ten seconds.
const (
	queriesBegan  = "2026-03-01T12:00:00Z"
	queriesEnded  = "2026-03-01T12:00:10Z"
	aroundQueries = " --since 2026-03-01T11:59:00Z --until 2026-03-01T12:01:00Z"
)

// insertQueries logs queries with one CPU sample and two spans each. The samples have 250 stacks.
func insertQueries(t testing.TB, n *testcluster.Node, count int) {
	t.Helper()
	rows := fmt.Sprintf(`(SELECT number, concat('q', toString(tcpPort()), '-', toString(number)) AS id,
		toDateTime64('2026-03-01 12:00:01', 6) + toIntervalMicrosecond(intDiv(number * 8000000, %d)) AS began,
		began + toIntervalMicrosecond(1000 + number) AS ended FROM numbers(%[1]d))`, count)
	n.Exec(t, `INSERT INTO system.query_log (hostname, type, event_date, event_time, event_time_microseconds, query_start_time,
			query_start_time_microseconds, initial_query_start_time, query_id, initial_query_id, is_initial_query, user, query, query_kind, Settings)
		SELECT hostName(), 'QueryFinish', ended, ended, ended, began, began, began, id, id, 1, 'app', 'SELECT planted', 'Select',
			map('query_profiler_cpu_time_period_ns', toString(1000000 * (1 + number % 2))) FROM `+rows)
	n.Exec(t, `INSERT INTO system.trace_log (hostname, event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, trace, symbols, lines)
		SELECT hostName(), began, began, toUnixTimestamp64Nano(began) + 500000, revision(), 'CPU', 1 + number % 7, id,
			[4096 + number % 250, 1000], [concat('leaf', toString(number % 250)), 'main'], ['', ''] FROM `+rows)
	n.Exec(t, `INSERT INTO system.opentelemetry_span_log (trace_id, span_id, parent_span_id, operation_name, start_time_us, finish_time_us, finish_date, attribute)
		SELECT reinterpretAsUUID(MD5(id)), 1 + step, step, ['query', 'step'][1 + step], toUnixTimestamp64Micro(began), toUnixTimestamp64Micro(ended), ended,
			map('clickhouse.query_id', id) FROM `+rows+` ARRAY JOIN [0, 1] AS step WHERE number < 400`)
}

// A settingsProfile is some settings that shape results.
type settingsProfile struct {
	// settings is written as in a URL. A message about the profile must name the first.
	settings string
	// limit names the resource limit that the fixture exceeds. A read may then fail for any user, if it names the limit.
	limit string
	// harmless says that even a user who may change nothing gets every answer.
	harmless bool
}

func (p settingsProfile) first() string {
	name, _, _ := strings.Cut(p.settings, "=")
	return name
}

func (p settingsProfile) values() map[string]string {
	values := map[string]string{}
	for pair := range strings.SplitSeq(p.settings, "&") {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

// A freedom is how far a user may change a profile's first setting.
type freedom string

const (
	writable   freedom = "writable"
	readOnly2  freedom = "readonly2"
	changeable freedom = "changeable" // in spite of readonly = 1
	ownChoice  freedom = "dsn"        // the settings are in the DSN
	readOnly1  freedom = "readonly1"
	constant   freedom = "const"
)

func (f freedom) mayOverride() bool { return f != readOnly1 && f != constant }

// user returns an account that has the profile.
func (p settingsProfile) user(name string, f freedom) testcluster.User {
	u := testcluster.User{Name: name, Settings: p.values(), Grants: []string{"GRANT SELECT, REMOTE, CREATE TEMPORARY TABLE ON *.*"}}
	switch f {
	case readOnly2:
		u.Settings["readonly"] = "2"
	case readOnly1:
		u.Settings["readonly"] = "1"
	case changeable:
		u.Settings["readonly"] = "1"
		u.Constraints = map[string]string{p.first(): "<changeable_in_readonly/>"}
	case constant:
		u.Constraints = map[string]string{p.first(): "<const/>"}
	case ownChoice:
		u.Settings = nil
	}
	return u
}

// A settingsCase runs one command under a profile.
type settingsCase struct {
	settingsProfile
	freedom freedom
	// via is native, http or proxy.
	via     string
	command string
	// cluster is "" for one node, "default" for all, or "own" if the profile is that of the cluster's connections alone.
	cluster string
}

func (c settingsCase) String() string {
	return fmt.Sprintf("%s under %s (%s, %s, cluster %q)", c.command, c.settings, c.freedom, c.via, c.cluster)
}

// readCommands are the commands that read a server, with outputs that can be compared.
var readCommands = map[string]string{
	"top":        "top --format json --limit 1000",
	"top-match":  "top --format json --limit 1000 --match planted",
	"flamegraph": "flamegraph --format folded -o -",
	"pprof":      "pprof -o - --labels query,thread",
	"timeline":   "timeline -o -",
	"summary":    "summary --format json",
	"queries":    "queries --format json --limit 1000",
	"sample":     "sample --format json --budget 50%",
	"dump":       "dump -o all.chtrace",
	"otlp":       "export otlp -o -",
	"pyroscope":  "export pyroscope --type CPU",
	"diff":       "diff --format json --limit 1000",
}

var suggestedCommand = regexp.MustCompile(`"command": ".*`)

// readWith runs one of readCommands under --strict. The output is in a form that does not depend on the order of rows.
func readWith(t testing.TB, command string, connect ...string) outcome {
	sh := newShell(t)
	args := slices.Concat(strings.Fields(readCommands[command]+aroundQueries), connect, []string{"--strict"})
	var receiver *receivers.Pyroscope
	switch command {
	case "pyroscope":
		receiver = receivers.StartPyroscope(t, receivers.PyroscopeOptions{AnyAge: true})
		args = append(args, "--endpoint", receiver.URL)
	case "diff":
		args = slices.Concat(strings.Fields(readCommands[command]), connect, []string{"--strict",
			queriesBegan + "..2026-03-01T12:00:02Z", "2026-03-01T12:00:02Z.." + queriesEnded})
	}
	got := sh.run(args...)
	if got.status != 0 {
		return got
	}
	// A command that is suggested repeats the DSN.
	got.stdout = suggestedCommand.ReplaceAllString(got.stdout, "")
	switch command {
	case "pyroscope":
		got.stdout = fmt.Sprint(receiver.Weights("process_cpu", "cpu"))
	case "dump":
		got.stdout = sh.mustRun("queries", "--format", "json", "--limit", "1000", "-i", "all.chtrace").stdout +
			fmt.Sprint(sh.folded("-i", "all.chtrace"))
	case "pprof":
		p, err := pprof.Parse(bytes.NewReader([]byte(got.stdout)))
		if err != nil {
			t.Fatal(err)
		}
		weights := map[string]int64{}
		for _, s := range p.Sample {
			weights[fmt.Sprint(s.Label, s.NumLabel, s.Location[0].Line[0].Function.Name)] += s.Value[len(s.Value)-1]
		}
		got.stdout = fmt.Sprint(weights)
	}
	return got
}

const constraintsReplace = "<access_control_improvements><settings_constraints_replace_previous>true" +
	"</settings_constraints_replace_previous></access_control_improvements>"

// checkSettingsCases starts nodes with a user for each case, and compares each result with that of a user without settings.
func checkSettingsCases(t *testing.T, nodeCount, queries int, cases []settingsCase) {
	options := testcluster.Options{Nodes: nodeCount, Config: map[int]string{0: constraintsReplace, 1: constraintsReplace}}
	for i, c := range cases {
		u := c.user(fmt.Sprint("u", i), c.freedom)
		u.HasCluster = c.cluster == "own"
		options.Users = append(options.Users, u)
	}
	nodes := testcluster.Start(t, options).Nodes
	for _, n := range nodes {
		insertQueries(t, n, queries)
	}
	dsns := map[string]string{"native": nodes[0].DSN(), "http": nodes[0].HTTPDSN(), "proxy": nodes[0].StrictProxy(t) + "/clickhouse/"}
	references := map[string]string{}
	for i, c := range cases {
		user := fmt.Sprint("u", i)
		dsn := dsnAs(dsns[c.via], url.User(user))
		cluster := c.cluster
		if c.cluster == "own" {
			dsn, cluster = dsns[c.via], user
		}
		if c.freedom == ownChoice {
			query := url.Values{}
			for name, value := range c.values() {
				query.Set(name, value)
			}
			dsn += "?" + query.Encode()
		}
		wholeCluster := map[bool]string{true: "default"}[c.cluster != ""]
		key := c.command + wholeCluster
		if references[key] == "" {
			want := readWith(t, c.command, "--dsn", nodes[0].DSN(), "--cluster", wholeCluster)
			if want.status != 0 {
				t.Fatalf("%s without settings: %s", c.command, want.stderr)
			}
			references[key] = want.stdout
		}
		c.check(t, readWith(t, c.command, "--dsn", dsn, "--cluster", cluster), references[key])
	}
}

var wrongBlame = regexp.MustCompile(`(?i)GRANT |did not answer|stopped answering|lost a replica|has no table|expired`)

// check accepts the right answer. Where a setting cannot be overridden or a limit is exceeded, it also accepts a failure that names it.
func (c settingsCase) check(t *testing.T, got outcome, want string) {
	t.Helper()
	mayFail := c.limit != "" || !c.freedom.mayOverride() && !c.harmless
	// A proxy may keep the server from saying how much it has read.
	mayFail = mayFail || c.via == "proxy" && !c.freedom.mayOverride() && strings.Contains(c.settings, "overflow")
	namesSetting := slices.ContainsFunc(slices.Collect(maps.Keys(c.values())), func(name string) bool {
		return regexp.MustCompile(`\b` + name + `\b( =| hides)`).MatchString(got.stderr)
	})
	t.Logf("%v: status %d", c, got.status)
	switch {
	case got.status == 0 && got.stdout != want:
		t.Errorf("%v: a wrong answer passed --strict:\n%.300s\nwant:\n%.300s", c, got.stdout, want)
	case got.status == 0:
	case !mayFail:
		t.Errorf("%v: want the answer, got:\n%.1000s", c, got.stderr)
	case !namesSetting && (c.limit == "" || !strings.Contains(got.stderr, c.limit)):
		t.Errorf("%v: the failure names no setting:\n%.1000s", c, got.stderr)
	case wrongBlame.MatchString(got.stderr):
		t.Errorf("%v: the failure blames something else:\n%.1000s", c, got.stderr)
	}
}

// breaksAt returns a profile that gives a partial result at a limit which the fixture exceeds. Small blocks let it stop early.
func breaksAt(mode, limit string, value int) settingsProfile {
	return settingsProfile{settings: fmt.Sprintf("%s=break&%s=%d&max_block_size=32&max_threads=1", mode, limit, value), limit: limit}
}

// wouldBreakAt returns a profile with a limit that the fixture does not reach.
func wouldBreakAt(mode, limit string) settingsProfile {
	return settingsProfile{settings: fmt.Sprintf("%s=break&%s=1000000000", mode, limit), harmless: true}
}
