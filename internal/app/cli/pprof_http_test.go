package cli

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestPprofServesItsUIUntilInterrupted(t *testing.T) {
	home := t.TempDir()
	cmd := exec.CommandContext(t.Context(), builtBinary(t), "pprof", "demo-uniq", "-i", sampledDump, "--http", ":0", "--open")
	opened := filepath.Join(t.TempDir(), "opened")
	if err := os.WriteFile(opened+".sh", []byte(`echo "$1" > "${0%.sh}"`), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home, "XDG_CONFIG_HOME=", "BROWSER=sh "+opened+".sh")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var root, said string
	for lines := bufio.NewScanner(stderr); root == "" && lines.Scan(); {
		said += lines.Text() + "\n"
		root = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(said)
	}
	if root == "" {
		t.Fatalf("no URL in:\n%s", said)
	}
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
	for want, args := range map[string][]string{"any free port": {strings.TrimPrefix(root, "http://")}, "host:port": {"web"}, "writes no file": {":0", "-o", "x.pb.gz"}} {
		if got := runChtrace(t, append([]string{"pprof", "-i", sampledDump, "--http"}, args...)...); got.status == 0 || !strings.Contains(got.stderr, want) {
			t.Errorf("--http %q: got %+v, want %q", args, got, want)
		}
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if got, _ := os.ReadFile(opened); string(got) == root+"/ui/flamegraph\n" {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the browser was given %q", got)
		}
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if left, err := os.ReadDir(home); err != nil || len(left) > 0 {
		t.Errorf("the home directory holds %v, %v", left, err)
	}
}
