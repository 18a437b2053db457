//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestPprofServesItsUIUntilInterrupted(t *testing.T) {
	t.Parallel()
	browser := savedAs(t, "browser.sh", `echo "$1" > "$0.opened"`)
	p := newProcess(t, "pprof", "demo-uniq", "-i", sampledDump, "--http", ":0", "--open")
	p.Env = append(p.Env, "BROWSER=sh "+browser)
	p.start(t)
	var root string
	p.await(t, "a URL", func() bool {
		root = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(p.stderr.String())
		return root != ""
	})
	const name = "DB::Aggregator::executeOnBlock"
	for _, tt := range []struct {
		method, path, host string
		status             int
		want               string
	}{
		{"GET", "/ui/flamegraph", "", 200, name},
		{"GET", "/ui/top", "localhost:8080", 200, name},
		{"GET", "/", "", 200, name},
		{"GET", "/ui/top", "other.example", 403, "localhost"},
		{"POST", "/ui/saveconfig?config=mine", "", 403, "settings"},
	} {
		request, err := http.NewRequest(tt.method, root+tt.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Host = tt.host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != tt.status || !strings.Contains(string(body), tt.want) {
			t.Errorf("%+v: status %d, %v: %.200s", tt, response.StatusCode, err, body)
		}
	}
	for advice, args := range map[string][]string{
		"any free port":  {strings.TrimPrefix(root, "http://")},
		"host:port":      {"web"},
		"writes no file": {":0", "-o", "x.pb.gz"},
	} {
		refused := newProcess(t, append([]string{"pprof", "-i", sampledDump, "--http"}, args...)...).run(t)
		if refused.ProcessState.Success() || !strings.Contains(refused.stderr.String(), advice) {
			t.Errorf("--http %q: %v with %q, want %q", args, refused.ProcessState, &refused.stderr, advice)
		}
	}
	p.await(t, "the browser to get the flame graph's URL", func() bool {
		opened, _ := os.ReadFile(browser + ".opened")
		return string(opened) == root+"/ui/flamegraph\n"
	})
	p.interrupt(t)
	p.mustSucceed(t)
}
