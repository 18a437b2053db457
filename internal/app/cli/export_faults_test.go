//go:build unix

package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
)

func eachExporter(t *testing.T, test func(t *testing.T, exporter string)) {
	for _, exporter := range []string{"otlp", "pyroscope"} {
		t.Run(exporter, func(t *testing.T) {
			t.Parallel()
			test(t, exporter)
		})
	}
}

func exportOnce(exporter, endpoint string, more ...string) []string {
	return slices.Concat([]string{"export", exporter, "--endpoint", endpoint, "-i", workloadDump}, more)
}

// A backlog is one request with one profile, which a server has and a follower has yet to send.
type backlog struct {
	dsn, id      string
	since, until time.Time
}

func newBacklog(t *testing.T) backlog {
	node, _ := sharedNodes(t)
	b := backlog{dsn: node.DSN(), id: rand.Text(), since: time.Now().Add(-20 * time.Second)}
	insertSamples(t, node, samples{id: b.id, leaf: "work", count: 3, at: sqlTime(b.since.Add(time.Second))})
	runFollowed(t, node, b.id)
	b.until = time.Now().Add(time.Second)
	return b
}

// shell returns a shell whose clock stands at the backlog's end, so a follower reads it at once and then idles.
func (b backlog) shell(t *testing.T) *shell {
	sh := newShell(t)
	sh.stopClock(b.until)
	return sh
}

// follow returns a command line that sends the backlog, and keeps its state in the file "state".
func (b backlog) follow(exporter, endpoint string, more ...string) []string {
	return append([]string{
		"export", exporter, "--endpoint", endpoint, "--dsn", b.dsn, "--cluster", "",
		"--id-match", b.id, "--since", b.since.Format(time.RFC3339),
		"--follow", "--state", "state", "--lag", "0s", "--interval", "100ms",
	}, more...)
}

// awaitPosts waits until a follower has sent so many requests.
func awaitPosts(follower *job, receiver *receivers.Stub, posts int) {
	follower.t.Helper()
	follower.await(fmt.Sprint(posts, " requests"), func() bool { return receiver.Posts() >= posts })
}

// expectStopped interrupts a follower. It must end well, say what a pattern matches, and leave only its state.
func expectStopped(t *testing.T, sh *shell, follower *job, says string) {
	t.Helper()
	if said := follower.stop().stderr; !regexp.MustCompile(says).MatchString(said) {
		t.Errorf("want %q in:\n%s", says, said)
	}
	if left := sh.listFiles(); left != "state state.lock" {
		t.Errorf("left %q", left)
	}
}

// expectFollowFails runs a follower that must fail by itself, name a cause, and leave only some files.
func expectFollowFails(t *testing.T, sh *shell, args []string, cause, left string) outcome {
	t.Helper()
	got := sh.start(args...).wait()
	if got.status != failed || !strings.Contains(got.stderr, cause) {
		t.Errorf("got %+v, want a failure with %q", got, cause)
	}
	if files := sh.listFiles(); files != left {
		t.Errorf("left %q, want %q", files, left)
	}
	return got
}

func TestFollowStopsWhileTheReceiverStallsOrIsBusy(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	for name, answer := range map[string]http.HandlerFunc{"stalls": receivers.Stall, "busy": receivers.Busy} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachExporter(t, func(t *testing.T, exporter string) {
				sh := b.shell(t)
				receiver := receivers.StartStub(t, answer)
				follower := sh.start(b.follow(exporter, receiver.URL, "--send-timeout", "1h")...)
				awaitPosts(follower, receiver, 1)
				expectStopped(t, sh, follower, "(Sent|Pushed) 0 ")

				// What was not acknowledged is sent on resuming. Ctrl-C waits for the answer to that.
				pressed, press := context.WithCancel(t.Context())
				defer press()
				receiver = receivers.StartStub(t, func(http.ResponseWriter, *http.Request) {
					<-pressed.Done()
					time.Sleep(100 * time.Millisecond)
				})
				resumed := sh.start(b.follow(exporter, receiver.URL)...)
				awaitPosts(resumed, receiver, 1)
				resumed.interrupt()
				press()
				expectStopped(t, sh, resumed, "(Sent|Pushed) 1 ")
			})
		})
	}
}

func TestExportGivesUpOnAStalledReceiver(t *testing.T) {
	t.Parallel()
	inTheBody := func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		receivers.Stall(w, r)
	}
	eachExporter(t, func(t *testing.T, exporter string) {
		for _, answer := range []http.HandlerFunc{receivers.Stall, inTheBody} {
			endpoint := receivers.StartStub(t, answer).URL
			got := runChtrace(t, exportOnce(exporter, endpoint, "--send-timeout", "200ms", "--retry-for", "0s")...)
			if got.status != failed || !strings.Contains(got.stderr, "no answer within 200ms (--send-timeout). Gave up") {
				t.Errorf("got %+v", got)
			}
		}
	})
}

func TestFollowSendsAgainToAStalledReceiver(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		sh := b.shell(t)
		receiver := receivers.StartStub(t, receivers.Stall)
		follower := sh.start(b.follow(exporter, receiver.URL, "--send-timeout", "200ms")...)
		awaitPosts(follower, receiver, 2)
		expectStopped(t, sh, follower, "no answer within 200ms")
	})
}

func TestFaultsOfTheStateLoseNothing(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		sh := b.shell(t)
		receiver := receivers.StartStub(t, nil)
		first := sh.start(b.follow(exporter, receiver.URL)...)
		awaitPosts(first, receiver, 1)
		state := sh.Path("state")

		unused := receivers.StartStub(t, nil)
		refused := func(t *testing.T, cause, left string, more ...string) {
			t.Helper()
			expectFollowFails(t, b.shell(t), b.follow(exporter, unused.URL, more...), cause, left)
		}
		t.Run("two followers", func(t *testing.T) {
			link := filepath.Join(t.TempDir(), "link")
			if err := os.Symlink(state, link); err != nil {
				t.Fatal(err)
			}
			refused(t, "another process", "", "--state", state)
			refused(t, "another process", "", "--state", link)
		})
		expectStopped(t, sh, first, "(Sent|Pushed) 1 ")
		saved := string(contentOf(t, state))

		t.Run("unwritable", func(t *testing.T) {
			refused(t, "another --state", "", "--state", savedAs(t, "no folder", "")+"/state")
			refused(t, "not a plain file", "", "--state", ".")
		})
		t.Run("a mistake leaves no state to refuse its correction", func(t *testing.T) {
			refused(t, "absent", "state.lock", "--table", "system.absent", "--lag", "1h")
		})
		newer := strings.Replace(saved, `"chtrace_state":1`, `"chtrace_state":2`, 1)
		for name, c := range map[string]struct{ text, cause string }{
			"empty":    {"", "damaged"},
			"cut":      {saved[:len(saved)/2], "damaged"},
			"no times": {saved[:strings.Index(saved, `"state":`)] + `"state":{}}`, "damaged"},
			"newer":    {newer, "has version 2, and this chtrace reads up to 1. Upgrade"},
			"an input": {string(contentOf(t, workloadELF)), "not a state file"},
		} {
			t.Run(name, func(t *testing.T) {
				path := savedAs(t, "file", c.text)
				refused(t, c.cause, "", "--state", path, "--binary", path)
				if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || string(contentOf(t, path)) != c.text {
					t.Errorf("the file was changed, or has company: %v", entries)
				}
			})
		}
		if unused.Posts() > 0 {
			t.Error("something was sent that no state could record")
		}
	})
}

func TestAStateThatFailsLaterEndsTheExport(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		folder := filepath.Join(t.TempDir(), "folder")
		receiver := receivers.StartStub(t, func(http.ResponseWriter, *http.Request) { os.Rename(folder, folder+"-moved") })
		expectFollowFails(t, b.shell(t), b.follow(exporter, receiver.URL, "--state", folder+"/state"), "cannot write the state", "")
	})
}

// exportEcho refuses a request, and quotes all that it was told.
func exportEcho(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	var cookies []string
	for _, c := range r.Cookies() {
		cookies = append(cookies, c.Value)
	}
	http.Error(w, fmt.Sprint("echo ", []any{user, password, r.URL.RawQuery, r.URL.Query(), r.Header["Authorization"], r.Header["X-Key"], cookies}), http.StatusUnauthorized)
}

func TestFaultsOfAnExportShowNoCredential(t *testing.T) {
	t.Parallel()
	const secret, encoded = "hunter2", "aHVudGVyM" // the second starts the first's base64
	notHTTP := func(w http.ResponseWriter, r *http.Request) {
		if c, _, err := w.(http.Hijacker).Hijack(); err == nil {
			fmt.Fprintf(c, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			c.Close()
		}
	}
	at := func(userinfo string, answer http.HandlerFunc) string {
		return strings.Replace(receivers.StartStub(t, answer).URL, "//", "//"+userinfo, 1)
	}
	// The password starts with the port, so that it spills into a URL that parses.
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(at("", exportEcho), "http://"))
	for name, c := range map[string]struct {
		only, endpoint, says string
		args, env            []string
	}{
		"a password":                {endpoint: at("me:hunter2@", exportEcho), says: "echo [me ***"},
		"a token as the user":       {endpoint: at("hunter2@", exportEcho), says: "echo [***"},
		"a query":                   {endpoint: at("", exportEcho) + "?key=hunter2%21", says: "echo"},
		"a query, and no HTTP back": {endpoint: at("", notHTTP) + "?key=hunter2", says: "malformed HTTP"},
		"a slash in the password":   {endpoint: "http://127.0.0.1:" + port + "/hunter2@127.0.0.1", says: "percent-encode"},
		"no URL":                    {endpoint: "me:hunter2@127.0.0.1", says: "full URL"},
		"headers":                   {args: []string{"--header", "X-Key: hunter2a", "--header", "Cookie=a=1; b=hunter2b"}, says: "echo"},
		"a typed Basic header":      {args: []string{"--header", "Authorization=Basic bWU6aHVudGVyMg=="}, says: "echo [me ***"},
		"a header without quotes":   {args: []string{"--header", "Authorization=Bearer", "hunter2"}, says: "quotes"},
		"--auth-user":               {only: "pyroscope", args: []string{"--auth-user", "me"}, env: []string{pyroscopePasswordVariable, secret}, says: "echo [me ***"},
		"headers in a variable":     {only: "otlp", env: []string{"OTEL_EXPORTER_OTLP_HEADERS", "x-key=hunter2"}, says: "echo"},
		"a bad list in a variable":  {only: "otlp", env: []string{"OTEL_EXPORTER_OTLP_HEADERS", "x-key=hunter2%"}, says: "percent-encoded"},
		"a bad resource":            {only: "otlp", env: []string{"OTEL_RESOURCE_ATTRIBUTES", "=hunter2"}, says: "key=value"},
		"a key in place of a path": {only: "otlp", args: []string{"--endpoint-cert", "cert.pem"},
			env: []string{"OTEL_EXPORTER_OTLP_CLIENT_KEY", "-----BEGIN PRIVATE KEY-----\nhunter2"}, says: "in a file"},
	} {
		for _, exporter := range []string{"otlp", "pyroscope"} {
			if c.only != "" && c.only != exporter {
				continue
			}
			t.Run(name+"/"+exporter, func(t *testing.T) {
				sh := newShell(t)
				if c.env != nil {
					sh.setenv(c.env[0], c.env[1])
				}
				if c.endpoint == "" {
					c.endpoint = at("", exportEcho)
				}
				got := sh.run(exportOnce(exporter, c.endpoint, append(c.args, "--retry-for", "0s")...)...)
				if got.status == 0 || !strings.Contains(got.stderr, c.says) || strings.Contains(got.stderr, secret) || strings.Contains(got.stderr, encoded) {
					t.Errorf("want %q and no secret, got %+v", c.says, got)
				}
			})
		}
	}
}

func TestFaultsOfAFollowerShowNoCredential(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	b.dsn = dsnAs(b.dsn, url.UserPassword("odd", oddPassword))
	eachExporter(t, func(t *testing.T, exporter string) {
		sh := b.shell(t)
		endpoint := strings.Replace(receivers.StartStub(t, exportEcho).URL, "//", "//me:hunter2@", 1) + "?key=hunter2q"
		got := expectFollowFails(t, sh, b.follow(exporter, endpoint, "--header", "X-Key=hunter2h"), "echo", "state state.lock")
		written := got.stderr + string(contentOf(t, sh.Path("state")))
		for _, secret := range []string{"hunter2", "w?rd", "w%3Frd"} {
			if strings.Contains(written, secret) {
				t.Errorf("%s is in %s", secret, written)
			}
		}
	})
}

func TestFollowShowsNoProgressWhileIdle(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		// The receiver keeps the follower at work until the line has appeared.
		seen, see := context.WithCancel(t.Context())
		defer see()
		receiver := receivers.StartStub(t, func(http.ResponseWriter, *http.Request) { <-seen.Done() })
		screen, terminal := openTerminal(t)
		follower := &job{t: t}
		go io.Copy(&follower.stderr, screen)
		follower.begin(b.shell(t).With("TERM", "xterm"), b.follow(exporter, receiver.URL, "--interval", "1h"), terminal)
		follower.awaitSaid(" s  Exporting from")
		see()
		awaitPosts(follower, receiver, 1)

		// A line that is shown is drawn again five times a second.
		follower.await("a still screen without the line", func() bool {
			shown := follower.stderr.String()
			if strings.LastIndex(shown, "\r\x1b[K") < strings.LastIndex(shown, "Exporting from") {
				return false
			}
			time.Sleep(time.Second)
			return follower.stderr.String() == shown
		})
		follower.stop()
	})
}
