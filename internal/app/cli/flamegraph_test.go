package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheFlamePageIsTheDefaultAndAlwaysTheSame(t *testing.T) {
	first, second := mustRun(t, "flamegraph", "-i", sampledDump, "-o", "-").stdout, mustRun(t, "flamegraph", "-i", sampledDump, "-o", "-").stdout
	if !strings.HasPrefix(first, "<!DOCTYPE html>") || !strings.Contains(first, "default-src &#39;none&#39;") || first != second {
		t.Errorf("got pages of %d and %d bytes, starting %.300q", len(first), len(second), first)
	}
}

func TestOpenHandsTheResultToTheBrowser(t *testing.T) {
	script := filepath.Join(t.TempDir(), "my browser")
	if err := os.WriteFile(script, []byte("#!/bin/sh\necho \"$@\" > opened\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		name, browser string
		args          []string
		status        int
		opened, says  string
	}{
		{"the default file", script, nil, 0, "/flamegraph.html", "Wrote flamegraph.html"},
		{"an odd name", script, []string{"-o", "-a #1.svg"}, 0, "/-a%20%231.svg", "Wrote"},
		{"stdout", script, []string{"-o", "-"}, 2, "", "--open needs a file"},
		{"folded stacks", script, []string{"-o", "x.folded"}, 2, "", "cannot show the folded format"},
		{"a missing browser", script + "-missing", nil, 1, "", "set BROWSER"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			t.Setenv("BROWSER", tt.browser)
			got := runChtrace(t, append([]string{"flamegraph", "-i", sampledDump, "--open"}, tt.args...)...)
			opened, _ := os.ReadFile("opened") // absent unless the browser ran
			var want string
			if tt.opened != "" {
				want = "file://" + dir + tt.opened + "\n"
			}
			if got.status != tt.status || !strings.Contains(got.stderr, tt.says) || string(opened) != want {
				t.Errorf("status %d, opened %q, want %d and %q\n%s", got.status, opened, tt.status, want, got.stderr)
			}
		})
	}
}

func TestTheFlamePageShowsTheQueryAndNotItsChildren(t *testing.T) {
	first, second := twoNodes(t)
	child := distributed(t, first, second, "flame-page", nil)
	insertSamples(t, second, samples{id: child, leaf: "f", count: 2})
	page := mustRun(t, "flamegraph", "flame-page", "--dsn", first.HTTPDSN(), "-o", "-").stdout
	if strings.Count(page, "<pre>") != 1 || !strings.Contains(page, "<pre>SELECT sum(number) AS spread FROM cluster(") {
		_, queries, _ := strings.Cut(page, "<header>")
		t.Errorf("got %.1500s", queries)
	}
}
