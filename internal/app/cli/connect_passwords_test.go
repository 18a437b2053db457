package cli

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// Every password below holds passwordCore, which no encoding of a URL changes.
const (
	passwordCore    = "hunter2"
	awkwardPassword = `p@/?#%&;'"\ é` + passwordCore
)

// everythingShown returns a command's messages and the files of the current folder, unpacked.
func everythingShown(t *testing.T, got outcome) string {
	t.Helper()
	all := bytes.NewBufferString(got.stdout + got.stderr)
	names, _ := filepath.Glob("*")
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(data)
		if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			io.Copy(all, r)
		}
		if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
			archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
			for _, member := range archive.File {
				r, err := member.Open()
				if err != nil {
					t.Fatal(err)
				}
				packed, _ := io.ReadAll(r)
				all.Write(packed)
				if inner, err := zstd.NewReader(bytes.NewReader(packed)); err == nil {
					io.Copy(all, inner)
					inner.Close()
				}
			}
		}
	}
	return all.String()
}

func expectNoPassword(t *testing.T, got outcome, status int, phrase string) {
	t.Helper()
	if shown := everythingShown(t, got); got.status != status || !strings.Contains(shown, phrase) || strings.Contains(shown, passwordCore) {
		t.Errorf("want status %d, %q and no password: %+v", status, phrase, got)
	}
}

// passwordWays are the ways to log in to a node as the user "keeper".
var passwordWays = map[string]func(t *testing.T, n *testcluster.Node, password string) []string{
	"DSN": func(_ *testing.T, n *testcluster.Node, password string) []string {
		return []string{"--dsn", dsnAs(n.DSN(), url.UserPassword("keeper", password))}
	},
	"DSN parameter": func(_ *testing.T, n *testcluster.Node, password string) []string {
		return []string{"--dsn", n.HTTPDSN() + "?username=keeper&password=" + url.QueryEscape(password)}
	},
	"CHTRACE_DSN": func(t *testing.T, n *testcluster.Node, password string) []string {
		t.Setenv("CHTRACE_DSN", dsnAs(n.HTTPDSN(), url.UserPassword("keeper", password)))
		return nil
	},
	"flag": func(_ *testing.T, n *testcluster.Node, password string) []string {
		return []string{"--host", "127.0.0.1", "--port", fmt.Sprint(n.TCPPort), "-u", "keeper", "--password", password}
	},
	"variable": func(t *testing.T, n *testcluster.Node, password string) []string {
		t.Setenv("CLICKHOUSE_PASSWORD", password)
		return []string{"--dsn", dsnAs(n.HTTPDSN(), url.User("keeper"))}
	},
	"file": func(t *testing.T, n *testcluster.Node, password string) []string {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, "{host: 127.0.0.1, port: %d, user: keeper, password: %q}", n.TCPPort, password), 0o600); err != nil {
			t.Fatal(err)
		}
		return []string{"--config-file", path}
	},
}

func TestPasswordsAppearNowhere(t *testing.T) {
	n := testcluster.Start(t, testcluster.Options{Users: []testcluster.User{
		{Name: "keeper", Password: awkwardPassword, Grants: []string{"GRANT SELECT, SYSTEM FLUSH LOGS ON *.*"}}}}).Nodes[0]
	// This query is traced, and has the password in its URL.
	n.QueryWith(t, "SELECT 1", url.Values{"query_id": {"q"}, "user": {"keeper"}, "password": {awkwardPassword}, "opentelemetry_start_trace_probability": {"1"}})
	insertSamples(t, n, samples{id: "q", leaf: "hotLeaf", count: 2})
	each := func(name string, test func(t *testing.T, way string, login func(password string) []string)) {
		for way, login := range passwordWays {
			t.Run(way+"/"+name, func(t *testing.T) {
				t.Chdir(t.TempDir())
				test(t, way, func(password string) []string { return login(t, n, password) })
			})
		}
	}
	each("results", func(t *testing.T, way string, login func(string) []string) {
		for _, tt := range []struct {
			args   []string
			status int
			phrase string
		}{
			{[]string{"pprof", "q"}, 0, "hotLeaf"},
			{[]string{"dump", "q", "--include-query-text"}, 0, "SELECT 1"},
			{[]string{"doctor", "q", "--format", "json"}, 0, "as user keeper"},
			{[]string{"flamegraph", "nobody"}, failed, "unknown query id"},
			{[]string{"top", "-i", "dump.chtrace", "--cluster", ""}, wrongUsage, "is for a server"},
		} {
			expectNoPassword(t, runChtrace(t, append(tt.args, login(awkwardPassword)...)...), tt.status, tt.phrase)
		}
	})
	// By now a password is only a field of the connection, so one way for each protocol will do.
	for _, way := range []string{"DSN", "DSN parameter"} {
		t.Run(way+"/other commands", func(t *testing.T) {
			t.Chdir(t.TempDir())
			login := passwordWays[way](t, n, awkwardPassword)
			for _, command := range []string{"flamegraph q", "timeline q", "timeline q -o t.pftrace", "queries --format json", "summary q", "export otlp q -o spans.json --include-query-text"} {
				expectNoPassword(t, runChtrace(t, append(strings.Fields(command), login...)...), 0, "")
			}
			id := "recorded by " + way
			insertSamples(t, n, samples{id: id, leaf: "hotLeaf", count: 2})
			expectNoPassword(t, runChtrace(t, append([]string{"record", "SELECT 2", "--query-id", id, "--include-query-text"}, login...)...), 0, "SELECT 2")
			expectNoPassword(t, runChtrace(t, append([]string{"record", "SELECT throwIf(1)", "-o", "failed"}, login...)...), failed, "the query failed")
			expectNoPassword(t, followUntilSaved(t, login), 0, "state")
		})
	}
	t.Run("a wrong one", func(t *testing.T) {
		t.Chdir(t.TempDir())
		for _, login := range [][]string{{"-u", "keeper", "--password", passwordCore}, {"-u", "keeper:" + passwordCore}} {
			for _, command := range []string{"top", "doctor", "record SELECT(1)"} {
				expectNoPassword(t, runChtrace(t, slices.Concat(strings.Fields(command), login, []string{"--dsn", n.HTTPDSN()})...), failed, "refused the user")
			}
		}
	})
	n.Stop()
	each("refused connection", func(t *testing.T, _ string, login func(string) []string) {
		for _, command := range []string{"dump", "doctor", "record SELECT(1)"} {
			expectNoPassword(t, runChtrace(t, append(strings.Fields(command), login(awkwardPassword)...)...), failed, "cannot connect to")
		}
	})
}

// followUntilSaved follows a server until there is a state file.
func followUntilSaved(t *testing.T, login []string) outcome {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	go func() {
		for _, err := os.Stat("state"); err != nil && ctx.Err() == nil; _, err = os.Stat("state") {
			time.Sleep(20 * time.Millisecond)
		}
		stop()
	}()
	var stdout, stderr strings.Builder
	run(ctx, append([]string{"export", "otlp", "--follow", "--state", "state", "--since", "1h", "--lag", "0s", "--batch-delay", "1ms", "--endpoint", receiver.URL}, login...), &stdout, &stderr)
	if _, err := os.Stat("state"); err != nil {
		t.Errorf("%v\n%s", err, &stderr)
	}
	return outcome{stdout: stdout.String() + "state", stderr: stderr.String()}
}

func TestMisplacedPasswordsAreNotQuoted(t *testing.T) {
	// Nothing listens here, and no case gets as far as connecting.
	gone := httptest.NewServer(nil)
	gone.Close()
	address := gone.Listener.Addr().String()
	dsn := "clickhouse://me:" + passwordCore + "@" + address
	for name, tt := range map[string]struct {
		args   []string
		host   string
		status int
		phrase string
	}{
		"no scheme":            {args: []string{"--dsn", "me:hunter2@" + address}, status: wrongUsage, phrase: "must begin with"},
		"no host":              {args: []string{"--dsn", "clickhouse://me:hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"an unescaped slash":   {args: []string{"--dsn", "http://me:1/hunter2@" + address}, status: wrongUsage, phrase: "percent-encoded"},
		"& for ?":              {args: []string{"--dsn", gone.URL + "/db&password=hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"? for &":              {args: []string{"--dsn", gone.URL + "?username=me?password=hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"a semicolon":          {args: []string{"--dsn", gone.URL + "?password=a;hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"a bad option":         {args: []string{"--dsn", dsn + "?read_timeout=hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"as a query id":        {args: []string{dsn}, status: wrongUsage, phrase: "belongs after --dsn"},
		"as an id, by name":    {args: []string{gone.URL + "?password=hunter2"}, status: wrongUsage, phrase: "belongs after --dsn"},
		"after one dash":       {args: []string{"-dsn=" + dsn}, status: wrongUsage, phrase: "belongs after --dsn"},
		"as an input":          {args: []string{"-i", dsn}, status: wrongUsage, phrase: "belongs after --dsn"},
		"as a connection":      {args: []string{"--connection", dsn}, status: wrongUsage, phrase: "belongs after --dsn"},
		"as a port":            {args: []string{"--port", dsn}, status: wrongUsage, phrase: "belongs after --dsn"},
		"as a host":            {args: []string{"--host", "me:hunter2@" + address}, status: wrongUsage, phrase: "--host takes a name"},
		"in CLICKHOUSE_HOST":   {host: dsn, status: failed, phrase: "must be a name"},
		"as mysql takes it":    {args: []string{"-phunter2"}, status: wrongUsage, phrase: "unknown flag: -p"},
		"a flag with one dash": {args: []string{"-password=hunter2"}, status: wrongUsage, phrase: "two dashes"},
		"a misspelt flag":      {args: []string{"--pasword=hunter2"}, status: wrongUsage, phrase: "unknown flag"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if t.Setenv("CLICKHOUSE_HOST", address); tt.host != "" {
				t.Setenv("CLICKHOUSE_HOST", tt.host)
			}
			for _, command := range []string{"top", "timeline"} {
				expectNoPassword(t, runChtrace(t, append([]string{command}, tt.args...)...), tt.status, tt.phrase)
			}
		})
	}
}

// The server masks the secrets that it knows before it logs a query. Any other literal is
// kept from bundles and exports.
func TestSecretsInQueryText(t *testing.T) {
	n, _ := twoNodes(t)
	t.Chdir(t.TempDir())
	r := newRecording(t, n)
	sql := "SELECT encrypt('aes-128-ecb', 'x', " + conn.Quote(passwordCore+"123456789") + "), 'private literal'"
	got := mustRun(t, "record", sql, "--query-id", r.id, "--dsn", n.DSN(), "--cluster", "")
	if shown := everythingShown(t, got); strings.Contains(shown, "private literal") || strings.Contains(shown, passwordCore) {
		t.Error("record saved the text")
	}
	for command, showsText := range map[string]bool{
		"dump": false, "pprof": false, "summary": false, "export otlp -o spans.json": false,
		"queries": true, "flamegraph": true, "timeline": true, "top --by query": true,
		"dump --include-query-text": true, "export otlp -o spans.json --include-query-text": true,
	} {
		t.Run(command, func(t *testing.T) {
			t.Chdir(t.TempDir())
			shown := everythingShown(t, mustRun(t, append(strings.Fields(command), r.id, "--dsn", n.HTTPDSN(), "--cluster", "")...))
			if strings.Contains(shown, passwordCore) || strings.Contains(shown, "private literal") != showsText {
				t.Errorf("the key is shown: %t; the literal: %t", strings.Contains(shown, passwordCore), strings.Contains(shown, "private literal"))
			}
		})
	}
}
