package cli

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestConnectFindsTheClientsFile(t *testing.T) {
	t.Parallel()
	first := borrowNode(t)
	insertSamples(t, first, samples{id: "q", leaf: "f", count: 2})
	// Unlike newShell's, this shell searches for clickhouse-client's files.
	home := t.TempDir()
	sh := &shell{t: t, Env: env.Env{Dir: home, Home: home}}
	sh.setenv("XDG_CONFIG_HOME", home)
	write := func(name, content string) {
		name = sh.Path(name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sh.setenv("ODD", oddPassword)
	write(".clickhouse-client/config.yml", fmt.Sprintf("connections_credentials:\n  connection:\n    name: test\n    hostname: 127.0.0.1\n"+
		"    port: %d\n    user: odd\n    password: {'@from_env': ODD}\n", first.TCPPort))
	sh.expectLeaves(leaves{"f": 2}, "q", "--connection", "test", "--cluster", "")

	write("clickhouse-client.xml", "<config>\n<password>a&hunter2</password>")
	if stderr := expectFailureOf(t, sh.run, 1, "clickhouse-client.xml, line 2", "q", "--connection", "test"); strings.Contains(stderr, "hunter2") {
		t.Errorf("the password is shown: %s", stderr)
	}
	sh.expectLeaves(leaves{"f": 2}, "q", "--dsn", first.DSN())
	sh.expectLeaves(leaves{"f": 2}, "q", "--connection", "test", "-C", ".clickhouse-client/config.yml", "--cluster", "", "-d", "system", "--table", "trace_log")
}

func TestConnectWithCertificates(t *testing.T) {
	t.Parallel()
	first := borrowNode(t)
	insertSamples(t, first, samples{id: "q", leaf: "f", count: 2})
	for scheme, port := range map[string]int{"clickhouse": first.TCPPort, "https": first.HTTPPort} {
		t.Run(scheme, func(t *testing.T) {
			address, ca, cert, key := testcluster.MutualTLSProxy(t, port)
			server := []string{"q", "--secure", "--dsn", scheme + "://secret:" + testcluster.SecretPassword + "@" + address}
			identified := slices.Concat(server, []string{"--cert-file", cert, "--key-file", key})
			expectFailure(t, 1, "--ca-file", identified...)
			expectFailure(t, 1, address, append(server, "--ca-file", ca)...)
			expectLeaves(t, leaves{"f": 2}, append(identified, "--ca-file", ca)...)
			expectLeaves(t, leaves{"f": 2}, append(identified, "--ca-file", filepath.Dir(ca))...)
			expectLeaves(t, leaves{"f": 2}, append(identified, "--accept-invalid-certificate")...)
			if scheme == "clickhouse" {
				host, port, _ := net.SplitHostPort(address)
				file := filepath.Join(t.TempDir(), "config.xml")
				if err := os.WriteFile(file, fmt.Appendf(nil, `<config><host>%s</host><port>%s</port><secure>true</secure><openSSL><client><caConfig>%s</caConfig>
					<certificateFile>%s</certificateFile><privateKeyFile>%s</privateKeyFile></client></openSSL></config>`, host, port, ca, cert, key), 0o600); err != nil {
					t.Fatal(err)
				}
				expectLeaves(t, leaves{"f": 2}, "q", "--config-file", file)
			}
		})
	}
}

func TestConnectThroughAStrictProxy(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, testcluster.Options{DeadReplicas: 1}).Nodes[0]
	insertSamples(t, node, samples{id: "q", leaf: "f", count: 2})
	proxy := dsnAs(node.StrictProxy(t), url.UserPassword("secret", testcluster.SecretPassword))
	// The dead replica is skipped only if the setting gets through.
	for _, path := range []string{"/clickhouse/", "/clickhouse", "?http_path=/clickhouse/"} {
		expectLeaves(t, leaves{"f": 2}, "q", "--dsn", proxy+path, "--cluster", "default")
	}
	node.Exec(t, "SYSTEM FLUSH LOGS")
	if got := node.Query(t, `SELECT max(Settings['skip_unavailable_shards'] = '1'), min(startsWith(query_id, 'chtrace-read-'))
		FROM system.query_log WHERE user = 'secret' AND is_initial_query`); got != "1\t1\n" {
		t.Errorf("the setting and the ids arrived: %q", got)
	}
	expectFailure(t, 1, "HTTP 404", "q", "--dsn", proxy+"/wrong/")
}

func TestConnectShowsNoPasswordToOthers(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	for message, handler := range map[string]http.HandlerFunc{
		"redirects to " + elsewhere.URL: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+"/?password=hunter2", http.StatusTemporaryRedirect)
		},
		"HTTP 401": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "hunter2 is wrong", http.StatusUnauthorized)
		},
		"text/html": func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "<html>Log in, hunter2") },
	} {
		gateway := httptest.NewServer(handler)
		defer gateway.Close()
		if stderr := expectFailure(t, 1, message, "--dsn", dsnAs(gateway.URL, url.UserPassword("u", "hunter2"))); strings.Contains(stderr, "hunter2") {
			t.Errorf("the password is shown: %s", stderr)
		}
	}
}
