package main

import (
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var docsRoot = filepath.Join(packageDir, "..", "..")

func docsRead(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(docsRoot, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// docsPages maps the path of each page to its text.
func docsPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	names, _ := fs.Glob(os.DirFS(docsRoot), "docs/*.md")
	for _, name := range append(names, "README.md") {
		pages[name] = docsRead(t, name)
	}
	return pages
}

// docsHelp maps a command, and each one below it, to its help. Cobra's own are left out.
func docsHelp(t *testing.T, path ...string) map[string]string {
	text := mustRun(t, append(slices.Clone(path), "--help")...).stdout
	all := map[string]string{strings.Join(path, " "): text}
	for line := range strings.Lines(mustRun(t, slices.Concat([]string{"__complete"}, path, []string{""})...).stdout) {
		if name, _, isCommand := strings.Cut(line, "\t"); isCommand && name != "help" && name != "completion" {
			maps.Copy(all, docsHelp(t, append(slices.Clone(path), name)...))
		}
	}
	return all
}

// docsExamples returns what follows "chtrace" in each indented or fenced command.
func docsExamples(text string) (examples []string) {
	fenced, command := false, regexp.MustCompile(`^( *)(?:\$ )?chtrace (.*)`)
	for line := range strings.Lines(text) {
		fenced = fenced != strings.HasPrefix(line, "```")
		if m := command.FindStringSubmatch(line); m != nil && (fenced || m[1] != "") && !strings.Contains(line, "[flags]") && !strings.Contains(line, "[command]") {
			examples = append(examples, m[2])
		}
	}
	return examples
}

func docsWords(line string) (words []string) {
	line, _, _ = strings.Cut(strings.ReplaceAll(line, "--build-id ID", "--build-id abcd"), " < ")
	for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1) {
		words = append(words, strings.Trim(word, "'"))
	}
	return words
}

// docsFolder moves to a new folder with the files that a line names.
func docsFolder(t *testing.T, line string) {
	const rows, elf = "testdata/workload/rows.tsv.zst", "testdata/workload/workload"
	t.Chdir(t.TempDir())
	for name, from := range map[string]string{
		"dump.tsv.zst": rows, "trace_log.tsv.zst": rows, "clickhouse": elf, "clickhouse.debug": elf, "testdata": "testdata",
	} {
		if err := os.Symlink(filepath.Join(docsRoot, from), name); err != nil {
			t.Fatal(err)
		}
	}
	for name, command := range map[string]string{"slow.chtrace": "dump", "dump.chtrace": "dump", "before.chtrace": "dump", "after.chtrace": "dump", "after.pb.gz": "pprof"} {
		if strings.Contains(line, name) && !strings.Contains(line, "-o "+name) {
			mustRun(t, command, "-i", "dump.tsv.zst", "-o", name)
		}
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
	// These name another host, keep running, read stdin, or need data that has no fixture.
	// With --help, a command parses its flags and does nothing.
	onlyParsed := regexp.MustCompile(`--(host|dsn|connection|endpoint|follow|http|open)\b|^record |^export otlp .*--budget|-i - | < |\.deb|(-i|--input) \S+\.json|25h\.\.24h|MemorySample`)
	offline := regexp.MustCompile(`-i |--input |^addr2line |^diff \S+\.chtrace|^--version`)

	trap := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an example for files asked a server") }))
	defer trap.Close()
	t.Setenv("CHTRACE_DSN", trap.URL)
	var online []string
	for _, line := range examples {
		switch {
		case onlyParsed.MatchString(line):
			t.Run("parses/"+line, func(t *testing.T) { mustRun(t, append(docsWords(line), "--help")...) })
		case offline.MatchString(line):
			t.Run("file/"+line, func(t *testing.T) {
				docsFolder(t, line)
				mustRun(t, docsWords(line)...)
			})
		default:
			online = append(online, line)
		}
	}
	t.Run("server", func(t *testing.T) {
		first, second := twoNodes(t)
		t.Setenv("CHTRACE_DSN", first.DSN())
		for _, id := range []string{"docs-fast", "docs-slow"} {
			distributed(t, first, second, id, nil)
			insertSamples(t, first, samples{id: id, leaf: "work", count: 50}, samples{id: id, leaf: "read", count: 50, typ: "Real"})
		}
		first.Exec(t, `INSERT INTO system.trace_log SELECT * REPLACE (t AS trace_type, 4194304 AS size)
			FROM system.trace_log ARRAY JOIN ['Memory', 'MemoryPeak'] AS t WHERE system.trace_log.trace_type = 'CPU'`)
		ids := strings.NewReplacer("FAST_QUERY_ID", "docs-fast", "SLOW_QUERY_ID", "docs-slow", "QUERY_ID", "docs-slow", "--last", "docs-slow")
		for _, line := range online {
			t.Run(line, func(t *testing.T) {
				t.Chdir(t.TempDir())
				mustRun(t, docsWords(ids.Replace(line))...)
			})
		}
	})
}

func TestDocsFirstCommandWritesOneFile(t *testing.T) {
	m := regexp.MustCompile(`(?m)^ *go run \./cmd/chtrace (.*-i .*)`).FindStringSubmatch(docsRead(t, "README.md"))
	if m == nil {
		t.Fatal("the README has no go run line that reads a file")
	}
	docsFolder(t, m[1])
	before, _ := os.ReadDir(".")
	mustRun(t, docsWords(m[1])...)
	if after, _ := os.ReadDir("."); len(after) != len(before)+1 {
		t.Errorf("the folder went from %v to %v", before, after)
	}
}

func TestDocsEveryHelpHasExamples(t *testing.T) {
	all := docsHelp(t)
	if all["export otlp"] == "" {
		t.Error("subcommands were not found")
	}
	for command, text := range all {
		if _, rest, _ := strings.Cut(text, "Examples:\n"); len(docsExamples(rest)) == 0 {
			t.Errorf("chtrace %s --help has no examples", command)
		}
		if strings.Contains(text, "[=true") {
			t.Errorf("chtrace %s --help shows its switches as if they took a value", command)
		}
	}
}

// Codes are found as literals: the first argument of Missing or Assumed, or a hyphenated word before a sentence.
func TestDocsListEveryNoticeCode(t *testing.T) {
	listed, found := docsRead(t, "docs/notices.md"), 0
	code := regexp.MustCompile(`(?:notice\.(?:Missing|Assumed)\(\s*|\bCode:\s+)"([a-z0-9-]+)"|"([a-z]+(?:-[a-z]+)+)",\s+"[A-Z%][^"]* [^"]*\.[ "]`)
	err := fs.WalkDir(os.DirFS(docsRoot), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		for _, m := range code.FindAllStringSubmatch(docsRead(t, name), -1) {
			found++
			if !strings.Contains(listed, "`"+m[1]+m[2]+"`") {
				t.Errorf("%s: %s is not in docs/notices.md", name, m[1]+m[2])
			}
		}
		return nil
	})
	if err != nil || found < 50 {
		t.Errorf("found %d codes: %v", found, err)
	}
}

func TestDocsLinksResolve(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w\n# -]`)
	for name, text := range docsPages(t) {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := name
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(name), m[1])
			}
			if _, err := os.Stat(filepath.Join(docsRoot, target)); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if m[2] != "" {
				slugs := strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(docsRead(t, target), "")), " ", "-")
				if !strings.Contains(slugs, "#-"+m[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", name, target, m[2])
				}
			}
		}
	}
}
