//go:build unix

package cli

import (
	"archive/tar"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
	"github.com/chtrace/chtrace/symbolize"
)

const (
	exampleRows, exampleELF = "testdata/workload/rows.tsv.zst", "testdata/workload/workload"
	exampleTriton           = `[{"id":1,"model_name":"m","model_version":1},{"id":1,"timestamps":[{"name":"REQUEST_START","ns":2000},
		{"name":"QUEUE_START","ns":2100},{"name":"COMPUTE_START","ns":2200},{"name":"COMPUTE_INPUT_END","ns":2300},
		{"name":"COMPUTE_OUTPUT_START","ns":2400},{"name":"COMPUTE_END","ns":2500},{"name":"REQUEST_END","ns":3000}]}]`
)

// examplePackage is a Debian package that holds the workload's program.
func examplePackage(t *testing.T) string {
	program := docsRead(t, exampleELF)
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	w.WriteHeader(&tar.Header{Name: "./usr/lib/debug/usr/bin/clickhouse.debug", Mode: 0o644, Size: int64(len(program))})
	io.WriteString(w, program)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	const member = "%-16s0           0     0     100644  %-10d`\n%s"
	return "!<arch>\n" + fmt.Sprintf(member, "debian-binary", 4, "2.0\n") + fmt.Sprintf(member, "data.tar", data.Len(), &data)
}

// exampleFolder moves to a new folder with the files that a line reads.
func exampleFolder(t *testing.T, line string) {
	t.Chdir(t.TempDir())
	for name, from := range map[string]string{
		"dump.tsv.zst": exampleRows, "trace_log.tsv.zst": exampleRows, "clickhouse": exampleELF, "clickhouse.debug": exampleELF, "testdata": "testdata",
	} {
		if err := os.Symlink(filepath.Join(docsRoot, from), name); err != nil {
			t.Fatal(err)
		}
	}
	words := strings.Fields(line)
	for i, name := range words {
		var text string
		switch {
		case i > 0 && words[i-1] == "-o":
		case strings.HasSuffix(name, ".chtrace"):
			mustRun(t, "dump", "-i", "dump.tsv.zst", "-o", name)
		case strings.HasSuffix(name, ".pb.gz"):
			mustRun(t, "pprof", "-i", "dump.tsv.zst", "-o", name)
		case name == "traces.json" || name == "otlp.jsonl":
			mustRun(t, "export", "otlp", "-i", "dump.tsv.zst", "-o", name)
		case strings.HasPrefix(name, "trace.json"):
			text = strings.ReplaceAll(exampleTriton, `"id":1`, fmt.Sprint(`"id":`, i))
		case strings.HasSuffix(name, ".deb"):
			text = examplePackage(t)
		case name == "slow.sql":
			text = "SELECT count() FROM hits"
		case name == "addresses.txt":
			text = "0x1000\n"
		}
		if text != "" {
			if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// runExample gives a line to a shell. A command that says how to stop it is stopped that way.
func runExample(t *testing.T, line string) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `exec "$0" `+line, builtBinary(t))
	cmd.Stdin = strings.NewReader(docsRead(t, exampleRows))
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(2*time.Minute, func() { cmd.Process.Kill() }).Stop()
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if said = append(said, lines.Text()); strings.Contains(lines.Text(), "Ctrl-C") {
			cmd.Process.Signal(os.Interrupt)
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("chtrace %s: %v\n%s", line, err, strings.Join(said, "\n"))
	}
}

func TestDocsExamplesWork(t *testing.T) {
	var examples []string
	for _, text := range slices.Concat(slices.Collect(maps.Values(docsPages(t))), slices.Collect(maps.Values(docsHelp(t)))) {
		examples = append(examples, docsExamples(text)...)
	}
	slices.Sort(examples)
	examples = slices.Compact(examples)
	if len(examples) < 50 {
		t.Fatalf("found only %d examples", len(examples))
	}

	trap := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an example for files asked a server") }))
	defer trap.Close()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { io.Copy(io.Discard, r.Body) }))
	defer receiver.Close()
	t.Setenv("CHTRACE_DSN", trap.URL)
	t.Setenv("BROWSER", "true")
	program, err := symbolize.Open(filepath.Join(docsRoot, exampleELF))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	standIns := [][2]string{
		{`--(host|dsn|connection) \S+|--ask-password`, ""},
		{`--endpoint https?://[^/ ]+`, "--endpoint " + receiver.URL},
		{`--http \S+`, "--http :0"},
		{`^(timeline .*)--open`, "$1 --format pftrace"}, // the Perfetto UI's port is fixed, and may be taken
		{`^record .*--instrument.*`, "--version"},       // the engine has no XRay
		{`FAST_QUERY_ID`, "docs-fast"},
		{`(SLOW_)?QUERY_ID|--last`, "docs-slow"},
	}
	try := func(t *testing.T, example, more string) {
		t.Run(example, func(t *testing.T) {
			example := strings.Replace(example, "--build-id ID", "--binary clickhouse --build-id "+program.BuildID(), 1)
			line := example
			for _, s := range standIns {
				line = regexp.MustCompile(s[0]).ReplaceAllString(line, s[1])
			}
			exampleFolder(t, example)
			if line != example {
				runExample(t, example+" --help") // parses the flags as they are written, and does nothing
			}
			runExample(t, line+more)
		})
	}
	offline := regexp.MustCompile(`-i |--input |^addr2line |^diff \S+\.chtrace|^--version`).MatchString
	for _, example := range examples {
		if offline(example) {
			try(t, example, "")
		}
	}
	t.Run("server", func(t *testing.T) {
		node := testcluster.Start(t, testcluster.Options{}).Nodes[0]
		t.Setenv("CHTRACE_DSN", node.DSN())
		node.Exec(t, "CREATE VIEW hits AS SELECT toString(number) AS url FROM numbers(10)")
		for _, id := range []string{"docs-fast", "docs-slow"} {
			node.QueryWith(t, "SELECT count() FROM hits", url.Values{"query_id": {id}})
			insertSamples(t, node, samples{id: id, leaf: "work", count: 50}, samples{id: id, leaf: "read", count: 50, typ: "Real"})
		}
		node.Exec(t, `INSERT INTO system.trace_log SELECT * REPLACE (t AS trace_type, 4194304 AS size, 4096 AS ptr)
			FROM system.trace_log ARRAY JOIN ['Memory', 'MemoryPeak', 'MemorySample'] AS t WHERE system.trace_log.trace_type = 'CPU'`)
		insertSamples(t, node, samples{id: "yesterday", leaf: "work", count: 50, at: "now() - INTERVAL 1470 MINUTE"},
			samples{id: "earlier", leaf: "work", count: 50, at: "now() - INTERVAL 5 MINUTE"})
		for _, example := range slices.DeleteFunc(examples, offline) {
			var more string
			if strings.HasPrefix(example, "record ") && !strings.Contains(example, "--instrument") {
				more = " --query-id " + newRecording(t, node).id // the engine has no profiler, so its rows come first
			}
			try(t, example, more)
		}
	})
}

func TestDocsFirstCommandWritesOneFile(t *testing.T) {
	m := regexp.MustCompile(`(?m)^ *go run \./cmd/chtrace (.*-i .*)`).FindStringSubmatch(docsRead(t, "README.md"))
	if m == nil {
		t.Fatal("the README has no go run line that reads a file")
	}
	exampleFolder(t, m[1])
	before, _ := os.ReadDir(".")
	runExample(t, m[1])
	if after, _ := os.ReadDir("."); len(after) != len(before)+1 {
		t.Errorf("the folder went from %v to %v", before, after)
	}
}
