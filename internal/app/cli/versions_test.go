//go:build versions

package cli

// Every command that reads, on each version of ClickHouse, against what 26.7 gives for the same rows.
// To run one version: make test-versions VERSION=24.8

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

const allEras = " --since 2026-03-01T22:00:00Z --until 2026-03-02T01:00:00Z"

// A versionCase is a command line whose result must not depend on the server's version.
type versionCase struct {
	name, args string
	// result runs the command. By default its output is the result.
	result func(sh *shell, args []string) outcome
	// shows is a part of the result, so that two empty results do not pass for equal ones.
	shows string
	// alone reads the first node over HTTP, instead of the cluster. That costs a quarter as much,
	// and dump sends most of the other commands' statements to the cluster.
	alone bool
}

var eraCases = []versionCase{
	{name: "flamegraph", args: "flamegraph --format folded -o -" + allEras, shows: ";0x"},
	{name: "flamegraph of events", args: "flamegraph --format folded -o - --event SelectedRows" + allEras, shows: ";0x", alone: true},
	{name: "pprof", args: "pprof -o - --type MemorySample --labels query,thread past-0 past-4 past-8", result: pprofResult, shows: "past-4", alone: true},
	{name: "top", args: "top --format json --type Memory --match visits1.*a.b" + allEras, shows: `"0x`, alone: true},
	{name: "top by filters", args: "top --format json --query-hash 7000 --thread 600" + allEras, shows: `"0x`, alone: true},
	{name: "timeline", args: "timeline -o - past-1 past-7", shows: "PipelineExecutor", alone: true},
	{name: "diff", args: "diff --format json past-2 past-5", result: withBinary, shows: "Work::", alone: true},
	{name: "summary", args: "summary --format json" + allEras, shows: "visits1", alone: true},
	{name: "queries", args: "queries --format json" + allEras, shows: "past-8", alone: true},
	{name: "dump", args: "dump -o all.chtrace --include-query-text" + allEras, result: dumpResult, shows: "past-8-child"},
	{name: "doctor", args: "doctor --format json past-4", result: doctorResult, shows: "ok"},
	{name: "sample", args: "sample --format json --budget 50%" + allEras, shows: "novelty", alone: true},
	{name: "export otlp", args: "export otlp -o -" + allEras, shows: "past-8", alone: true},
	{name: "export pyroscope", args: "export pyroscope --type CPU,Memory" + allEras, result: pyroscopeResult, shows: "process_cpu", alone: true},
}

// rolledBackCases run once the last node has a table of a newer version too.
var rolledBackCases = []versionCase{
	{name: "flamegraph with names", args: "flamegraph --format folded -o - work-samples past-0 past-8", shows: "Work::"},
	{name: "timeline with calls", args: "timeline -o - --no-stacks work-calls", shows: "Work::executeQuery"},
}

func TestVersions(t *testing.T) {
	t.Parallel()
	// An engine that cannot listen has one node, so it is compared with one node of 26.7.
	references := map[bool]*referenceResults{true: {}, false: {}}
	for _, version := range testcluster.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			listens := testcluster.Listens(version)
			got := resultsOf(t, version, listens)
			want := references[listens].get(t, listens)
			for _, c := range slices.Concat(eraCases, rolledBackCases) {
				t.Run(c.name, func(t *testing.T) { checkSameResult(t, c, got[c.name], want[c.name]) })
			}
		})
	}
}

// referenceResults are those of 26.7, which the first test that needs them collects.
type referenceResults struct {
	once    sync.Once
	results map[string]outcome
}

func (r *referenceResults) get(t *testing.T, asCluster bool) map[string]outcome {
	r.once.Do(func() { r.results = resultsOf(t, "", asCluster) })
	if r.results == nil {
		t.Fatal("26.7 gave no results to compare with")
	}
	return r.results
}

// resultsOf runs every case as a read-only user: on two nodes over the native protocol, or else on one over HTTP.
func resultsOf(t *testing.T, version string, asCluster bool) map[string]outcome {
	options := testcluster.Options{Version: version, Settings: map[string]string{"allow_introspection_functions": "0"}}
	if asCluster {
		options.Nodes = 2
	}
	nodes := testcluster.Start(t, options).Nodes
	overHTTP := nodes[0].HTTPDSN() + "?readonly=1&allow_introspection_functions=0"
	dsn := overHTTP
	if asCluster {
		dsn = dsnAs(nodes[0].DSN(), url.User("reader"))
		overHTTP = dsnAs(nodes[0].HTTPDSN(), url.User("reader"))
	}

	results := map[string]outcome{}
	run := func(cases []versionCase) {
		for _, c := range cases {
			args := append(strings.Fields(c.args), "--dsn", dsn)
			if c.alone {
				args = append(strings.Fields(c.args), "--dsn", overHTTP, "--cluster", "")
			}
			got := c.run(newShell(t), args)
			got.stdout = noIntrospectionNotice.ReplaceAllString(portsAsNames(got.stdout, nodes), "")
			results[c.name] = got
		}
	}
	insertEras(t, nodes)
	checkDumpWithoutHeader(t, nodes[0])
	run(eraCases)
	insertRolledBack(t, nodes[len(nodes)-1])
	if asCluster {
		// A table that only one node has takes merge(), which old servers refuse under readonly=1.
		dsn = nodes[0].DSN() + "?readonly=2&allow_introspection_functions=0"
	}
	run(rolledBackCases)
	for _, n := range nodes {
		n.Stop()
	}
	return results
}

// checkDumpWithoutHeader checks that the columns of this version's trace_log are recognised without their names.
func checkDumpWithoutHeader(t *testing.T, n *testcluster.Node) {
	read := func(format string) outcome {
		sh := newShell(t)
		sh.Stdin = strings.NewReader(n.Query(t, "SELECT * FROM system.trace_log FORMAT "+format))
		return sh.run("flamegraph", "--format", "folded", "-o", "-", "--event", "SelectedRows", "-i", "-")
	}
	if got, want := read("TSV"), read("TSVWithNames"); got.stdout != want.stdout || want.stdout == "" {
		t.Errorf("a dump without a header gave\n%s%s\nand one with it\n%s%s", got.stdout, got.stderr, want.stdout, want.stderr)
	}
}

// noIntrospectionNotice is left out of results. The tables of 23.10 have no build id, so nobody tries to ask it for names.
var noIntrospectionNotice = regexp.MustCompile(`\s*\{\s*"code": ?"no-introspection",[^}]*\},|,\s*\{\s*"code": ?"no-introspection",[^}]*\}`)

// portsAsNames replaces the nodes' ports, which differ from run to run, where they follow a host.
func portsAsNames(text string, nodes []*testcluster.Node) string {
	hostname, _ := os.Hostname()
	for i, n := range nodes {
		for _, host := range []string{hostname, "127.0.0.1"} {
			text = strings.ReplaceAll(text, fmt.Sprint(host, ":", n.TCPPort), fmt.Sprint(host, ":native", i))
			text = strings.ReplaceAll(text, fmt.Sprint(host, ":", n.HTTPPort), fmt.Sprint(host, ":http", i))
		}
	}
	return text
}

func (c versionCase) run(sh *shell, args []string) outcome {
	if c.result == nil {
		return sh.run(args...)
	}
	return c.result(sh, args)
}

func checkSameResult(t *testing.T, c versionCase, got, want outcome) {
	if want.status != 0 || !strings.Contains(want.stdout, c.shows) {
		t.Fatalf("on 26.7, %s gave status %d and no %q:\n%.1000s\n%.1500s", c.args, want.status, c.shows, want.stdout, want.stderr)
	}
	if got.status != 0 {
		t.Fatalf("%s: status %d\n%.1500s", c.args, got.status, got.stderr)
	}
	if got.stdout == want.stdout {
		return
	}
	same := 0
	for same < min(len(got.stdout), len(want.stdout)) && got.stdout[same] == want.stdout[same] {
		same++
	}
	from := max(0, same-200)
	t.Errorf("%s differs at byte %d. It gave\n%.600s\nand on 26.7\n%.600s\n%.1500s", c.args, same, got.stdout[from:], want.stdout[from:], got.stderr)
}

// withBinary names the frames offline. The rotated tables have no build id, and their made-up stacks prove no load address.
func withBinary(sh *shell, args []string) outcome {
	return sh.run(append(args, "--binary", filepath.Join(packageDir, "../../../testdata/workload/workload"), "--load-address", "0")...)
}

// pprofResult gives the samples of a profile. Its mappings are left out, since they hold the server's build id.
func pprofResult(sh *shell, args []string) outcome {
	got := sh.run(args...)
	if got.status != 0 {
		return got
	}
	p, err := pprof.Parse(bytes.NewReader([]byte(got.stdout)))
	if err != nil {
		sh.t.Fatal(err)
	}
	got.stdout = samplesText(p)
	return got
}

func samplesText(p *pprof.Profile) string {
	var lines []string
	for _, s := range p.Sample {
		line := fmt.Sprint(s.Value, s.Label, s.NumLabel)
		for _, l := range s.Location {
			line += fmt.Sprintf(" %#x", l.Address)
		}
		lines = append(lines, line+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// dumpResult gives what other commands read from a bundle.
func dumpResult(sh *shell, args []string) outcome {
	got := sh.run(args...)
	if got.status == 0 {
		got.stdout = sh.mustRun("timeline", "-o", "-", "-i", "all.chtrace").stdout +
			sh.mustRun("queries", "--format", "json", "-i", "all.chtrace").stdout
	}
	return got
}

// doctorResult gives the status of each check. The messages name versions and sizes.
func doctorResult(sh *shell, args []string) outcome {
	got := sh.run(args...)
	var report struct {
		Findings []struct{ Check, Status string }
	}
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil && got.status == 0 {
		sh.t.Fatal(err)
	}
	got.stderr += got.stdout
	got.stdout = ""
	for _, finding := range report.Findings {
		// A version before 25.1 stores no names, and doctor rightly warns of that.
		if finding.Check == "symbols" {
			finding.Status = "any"
		}
		got.stdout += fmt.Sprintln(finding)
	}
	return got
}

// pyroscopeResult gives the profiles that a receiver got.
func pyroscopeResult(sh *shell, args []string) outcome {
	receiver := receivers.StartPyroscope(sh.t, receivers.PyroscopeOptions{AnyAge: true})
	got := sh.run(append(args, "--endpoint", receiver.URL)...)
	profiles, _ := receiver.Profiles()
	var texts []string
	for _, p := range profiles {
		texts = append(texts, fmt.Sprintln(p.TimeNanos, p.Labels)+samplesText(p.Profile))
	}
	slices.Sort(texts)
	got.stdout = strings.Join(texts, "")
	return got
}
