package cli

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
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

// everythingShown returns a command's messages and the files of the shell's folder, unpacked.
func (s *shell) everythingShown(got outcome) string {
	t := s.t
	t.Helper()
	all := bytes.NewBufferString(got.stdout + got.stderr)
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		data, err := os.ReadFile(s.Path(entry.Name()))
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

// expectNoPassword runs a command, and searches all that it shows for the phrase and for a password.
func (s *shell) expectNoPassword(status int, phrase string, args ...string) {
	s.t.Helper()
	got := s.run(args...)
	shown := s.everythingShown(got)
	if got.status != status || !strings.Contains(shown, phrase) || strings.Contains(shown, passwordCore) {
		s.t.Errorf("chtrace %q: want status %d, %q and no password: %+v", args, status, phrase, got)
	}
}

// passwordWays are the ways to log in to a node as the user "keeper".
var passwordWays = map[string]func(sh *shell, n *testcluster.Node, password string) []string{
	"DSN": func(_ *shell, n *testcluster.Node, password string) []string {
		return []string{"--dsn", dsnAs(n.DSN(), url.UserPassword("keeper", password))}
	},
	"DSN parameter": func(_ *shell, n *testcluster.Node, password string) []string {
		return []string{"--dsn", n.HTTPDSN() + "?username=keeper&password=" + url.QueryEscape(password)}
	},
	"CHTRACE_DSN": func(sh *shell, n *testcluster.Node, password string) []string {
		sh.setenv("CHTRACE_DSN", dsnAs(n.HTTPDSN(), url.UserPassword("keeper", password)))
		return nil
	},
	"flag": func(_ *shell, n *testcluster.Node, password string) []string {
		return []string{"--host", "127.0.0.1", "--port", fmt.Sprint(n.TCPPort), "-u", "keeper", "--password", password}
	},
	"variable": func(sh *shell, n *testcluster.Node, password string) []string {
		sh.setenv("CLICKHOUSE_PASSWORD", password)
		return []string{"--dsn", dsnAs(n.HTTPDSN(), url.User("keeper"))}
	},
	"file": func(sh *shell, n *testcluster.Node, password string) []string {
		path := filepath.Join(sh.t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, "{host: 127.0.0.1, port: %d, user: keeper, password: %q}", n.TCPPort, password), 0o600); err != nil {
			sh.t.Fatal(err)
		}
		return []string{"--config-file", path}
	},
}

// startWithKeeper starts a node with the user "keeper", who has run the query q.
func startWithKeeper(t *testing.T) *testcluster.Node {
	keeper := testcluster.User{Name: "keeper", Password: awkwardPassword, Grants: []string{"GRANT SELECT, SYSTEM FLUSH LOGS ON *.*"}}
	n := testcluster.Start(t, testcluster.Options{Users: []testcluster.User{keeper}}).Nodes[0]
	// This query is traced, and has the password in its URL.
	n.QueryWith(t, "SELECT 1", url.Values{"query_id": {"q"}, "user": {"keeper"}, "password": {awkwardPassword}, "opentelemetry_start_trace_probability": {"1"}})
	insertSamples(t, n, samples{id: "q", leaf: "hotLeaf", count: 2})
	return n
}

func TestPasswordsAppearNowhere(t *testing.T) {
	t.Parallel()
	n := startWithKeeper(t)
	each := func(name string, test func(sh *shell, login []string)) {
		for way, login := range passwordWays {
			t.Run(way+"/"+name, func(t *testing.T) {
				sh := newShell(t)
				test(sh, login(sh, n, awkwardPassword))
			})
		}
	}
	each("results", func(sh *shell, login []string) {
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
			sh.expectNoPassword(tt.status, tt.phrase, append(tt.args, login...)...)
		}
	})
	t.Run("a wrong one", func(t *testing.T) {
		sh := newShell(t)
		for _, login := range [][]string{{"-u", "keeper", "--password", passwordCore}, {"-u", "keeper:" + passwordCore}} {
			for _, command := range []string{"top", "doctor", "record SELECT(1)"} {
				sh.expectNoPassword(failed, "refused the user", slices.Concat(strings.Fields(command), login, []string{"--dsn", n.HTTPDSN()})...)
			}
		}
	})
	n.Stop()
	each("refused connection", func(sh *shell, login []string) {
		for _, command := range []string{"dump", "doctor", "record SELECT(1)"} {
			sh.expectNoPassword(failed, "cannot connect to", append(strings.Fields(command), login...)...)
		}
	})
}

// Once it is read, a password is only a field of the connection, so one way to give it for each protocol will do.
func TestNoCommandShowsAPassword(t *testing.T) {
	t.Parallel()
	checkNoCommandShowsAPassword(t, "DSN")
}

func checkNoCommandShowsAPassword(t *testing.T, way string) {
	n := startWithKeeper(t)
	sh := newShell(t)
	login := passwordWays[way](sh, n, awkwardPassword)
	for _, command := range []string{
		"flamegraph q", "timeline q", "timeline q -o t.pftrace", "queries --format json", "summary q",
		"export otlp q -o spans.json --include-query-text",
	} {
		sh.expectNoPassword(0, "", append(strings.Fields(command), login...)...)
	}
	insertSamples(t, n, samples{id: "recorded", leaf: "hotLeaf", count: 2})
	sh.expectNoPassword(0, "SELECT 2", append([]string{"record", "SELECT 2", "--query-id", "recorded", "--include-query-text"}, login...)...)
	sh.expectNoPassword(failed, "the query failed", append([]string{"record", "SELECT throwIf(1)", "-o", "failed"}, login...)...)
	if got := followUntilSaved(t, sh, login); strings.Contains(sh.everythingShown(got), passwordCore) {
		t.Errorf("an export shows the password: %+v", got)
	}
}

// followUntilSaved follows a server until there is a state file.
func followUntilSaved(t *testing.T, sh *shell, login []string) outcome {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	awaitState := func() {
		for deadline := time.Now().Add(time.Minute); !sh.IsFile("state") && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
		}
	}
	follow := strings.Fields("export otlp --follow --state state --since 1h --lag 0s --batch-delay 1ms --endpoint " + receiver.URL)
	got := sh.interruptWhen(awaitState, append(follow, login...)...)
	if !sh.IsFile("state") {
		t.Errorf("no state file was saved:\n%s", got.stderr)
	}
	return got
}

func TestMisplacedPasswordsAreNotQuoted(t *testing.T) {
	t.Parallel()
	unused := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a case got as far as connecting")
	}))
	defer unused.Close()
	address := unused.Listener.Addr().String()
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
		"& for ?":              {args: []string{"--dsn", unused.URL + "/db&password=hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"? for &":              {args: []string{"--dsn", unused.URL + "?username=me?password=hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"a semicolon":          {args: []string{"--dsn", unused.URL + "?password=a;hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"a bad option":         {args: []string{"--dsn", dsn + "?read_timeout=hunter2"}, status: wrongUsage, phrase: "not a valid URL"},
		"as a query id":        {args: []string{dsn}, status: wrongUsage, phrase: "belongs after --dsn"},
		"as an id, by name":    {args: []string{unused.URL + "?password=hunter2"}, status: wrongUsage, phrase: "belongs after --dsn"},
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
			sh := newShell(t)
			sh.setenv("CLICKHOUSE_HOST", cmp.Or(tt.host, address))
			for _, command := range []string{"top", "timeline"} {
				sh.expectNoPassword(tt.status, tt.phrase, append([]string{command}, tt.args...)...)
			}
		})
	}
}

// The server masks the secrets that it knows before it logs a query. Any other literal is
// kept from bundles and exports.
func TestSecretsInQueryText(t *testing.T) {
	t.Parallel()
	n := borrowNode(t)
	sh := newShell(t)
	r := newRecording(t, n)
	sql := "SELECT encrypt('aes-128-ecb', 'x', " + conn.Quote(passwordCore+"123456789") + "), 'private literal'"
	got := sh.mustRun("record", sql, "--query-id", r.id, "--dsn", n.DSN(), "--cluster", "")
	if shown := sh.everythingShown(got); strings.Contains(shown, "private literal") || strings.Contains(shown, passwordCore) {
		t.Error("record saved the text")
	}
	for command, showsText := range map[string]bool{
		"dump": false, "pprof": false, "summary": false, "export otlp -o spans.json": false,
		"queries": true, "flamegraph": true, "timeline": true, "top --by query": true,
		"dump --include-query-text": true, "export otlp -o spans.json --include-query-text": true,
	} {
		t.Run(command, func(t *testing.T) {
			sh := newShell(t)
			shown := sh.everythingShown(sh.mustRun(append(strings.Fields(command), r.id, "--dsn", n.HTTPDSN(), "--cluster", "")...))
			if strings.Contains(shown, passwordCore) || strings.Contains(shown, "private literal") != showsText {
				t.Errorf("the key is shown: %t; the literal: %t", strings.Contains(shown, passwordCore), strings.Contains(shown, "private literal"))
			}
		})
	}
}
