//go:build unix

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
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"
)

// An exportTarget is a receiver for either exporter, to which an empty answer is an acknowledgement.
type exportTarget struct {
	url     string
	posts   atomic.Int32
	arrived chan struct{}
}

func newExportTarget(t *testing.T, answer http.HandlerFunc) *exportTarget {
	target := &exportTarget{arrived: make(chan struct{}, 1)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body) // or the server would not see the client leave
		if target.posts.Add(1) == 1 {
			close(target.arrived)
		}
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(server.Close)
	target.url = server.URL
	return target
}

func (target *exportTarget) await(t *testing.T) {
	t.Helper()
	select {
	case <-target.arrived:
	case <-time.After(time.Minute):
		t.Error("nothing was sent")
	}
}

func exportStalls(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func eachExporter(t *testing.T, test func(t *testing.T, exporter string)) {
	for _, exporter := range []string{"otlp", "pyroscope"} {
		t.Run(exporter, func(t *testing.T) { test(t, exporter) })
	}
}

func exportOnce(exporter, endpoint string, more ...string) []string {
	return slices.Concat([]string{"export", exporter, "--endpoint", endpoint, "-i", filepath.Join(docsRoot, "testdata/workload/rows.tsv.zst")}, more)
}

func exportFollowing(exporter, dsn, endpoint string, more ...string) []string {
	return slices.Concat([]string{"export", exporter, "--endpoint", endpoint, "--dsn", dsn, "--follow", "--state", "state", "--lag", "0s", "--interval", "100ms"}, more)
}

// exportBacklog gives a server one request with one profile, and returns the flags that select them.
func exportBacklog(t *testing.T) (dsn string, selection []string) {
	first, _ := twoNodes(t)
	id := fmt.Sprint("export-fault-", time.Now().UnixNano())
	since := time.Now().Add(-20 * time.Second).Format(time.RFC3339)
	runFollowed(t, first, id, 1)
	insertSamples(t, first, samples{id: id + "0", leaf: "work", count: 3, at: "now() - 15"})
	return first.DSN(), []string{"--id-match", "^" + id, "--since", since}
}

func startExport(t *testing.T, args ...string) *faultRun {
	r := newFaultRun(t, builtBinary(t), args...)
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	return r
}

// mustStop checks a follower after Ctrl-C. What it says is a pattern.
func (r *faultRun) mustStop(t *testing.T, says string, left ...string) {
	t.Helper()
	if !r.ProcessState.Success() || !regexp.MustCompile(says).MatchString(r.stderr.String()) {
		t.Errorf("%v with %q, want an orderly stop with %q", r.ProcessState, &r.stderr, says)
	}
	r.mustLeave(t, left...)
}

func TestExportFaultCtrlCWhileReading(t *testing.T) {
	eachExporter(t, func(t *testing.T, exporter string) {
		target := newExportTarget(t, nil)
		endWhileReading(t, os.Interrupt, faultRows, strings.SplitAfter(faultRows, "\n")[1], "export", exporter, "--endpoint", target.url, "-i", "-")

		server := newExportTarget(t, exportStalls)
		r := startExport(t, exportFollowing(exporter, server.url, target.url)...)
		server.await(t)
		r.interrupt(t)
		r.mustStop(t, "(Sent|Pushed) 0 ", "state.lock")
		if target.posts.Load() > 0 {
			t.Error("part of a read was sent")
		}
	})
}

func TestExportFaultCtrlCWhileTheReceiverStallsOrIsBusy(t *testing.T) {
	busy := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3000")
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	for name, answer := range map[string]http.HandlerFunc{"stalls": exportStalls, "busy": busy} {
		t.Run(name+"/once", func(t *testing.T) {
			eachExporter(t, func(t *testing.T, exporter string) {
				target := newExportTarget(t, answer)
				r := startExport(t, exportOnce(exporter, target.url, "--send-timeout", "1h", "--retry-for", "1h")...)
				target.await(t)
				r.interrupt(t)
				r.mustFail(t, "interrupted")
			})
		})
		t.Run(name+"/following", func(t *testing.T) {
			dsn, backlog := exportBacklog(t)
			eachExporter(t, func(t *testing.T, exporter string) {
				target := newExportTarget(t, answer)
				r := startExport(t, exportFollowing(exporter, dsn, target.url, append(backlog, "--send-timeout", "1h")...)...)
				target.await(t)
				r.interrupt(t)
				r.mustStop(t, "(Sent|Pushed) 0 ", "state", "state.lock")

				// What was not acknowledged is sent on resuming. Ctrl-C waits for the answer to that.
				pressed := make(chan struct{})
				target = newExportTarget(t, func(http.ResponseWriter, *http.Request) {
					<-pressed
					time.Sleep(100 * time.Millisecond)
				})
				resumed := startExport(t, exportFollowing(exporter, dsn, target.url, append(backlog, "--state", filepath.Join(r.Dir, "state"))...)...)
				target.await(t)
				close(pressed)
				resumed.interrupt(t)
				resumed.mustStop(t, "(Sent|Pushed) 1 ")
			})
		})
	}
}

func TestExportFaultAStalledReceiverIsNotWaitedForWithoutEnd(t *testing.T) {
	inTheBody := func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		exportStalls(w, r)
	}
	eachExporter(t, func(t *testing.T, exporter string) {
		for _, answer := range []http.HandlerFunc{exportStalls, inTheBody} {
			got := runChtrace(t, exportOnce(exporter, newExportTarget(t, answer).url, "--send-timeout", "200ms", "--retry-for", "0s")...)
			if got.status != failed || !strings.Contains(got.stderr, "no answer within 200ms (--send-timeout). Gave up") {
				t.Errorf("got %+v", got)
			}
		}
		t.Run("following", func(t *testing.T) {
			dsn, backlog := exportBacklog(t)
			again := make(chan struct{}, 100)
			target := newExportTarget(t, func(w http.ResponseWriter, r *http.Request) {
				again <- struct{}{}
				exportStalls(w, r)
			})
			r := startExport(t, exportFollowing(exporter, dsn, target.url, append(backlog, "--send-timeout", "200ms")...)...)
			for range 2 {
				select {
				case <-again:
				case <-time.After(time.Minute):
					t.Error("the batch was not sent twice")
				}
			}
			r.interrupt(t)
			r.mustStop(t, "no answer within 200ms", "state", "state.lock")
		})
	})
}

func TestExportFaultsOfTheStateLoseNothing(t *testing.T) {
	dsn, backlog := exportBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		target := newExportTarget(t, nil)
		first := startExport(t, exportFollowing(exporter, dsn, target.url, backlog...)...)
		state := filepath.Join(first.Dir, "state")
		target.await(t)
		unused := newExportTarget(t, nil)
		with := func(path string, more ...string) []string {
			return exportFollowing(exporter, dsn, unused.url, slices.Concat(backlog, []string{"--state", path}, more)...)
		}
		refused := func(t *testing.T, cause string, args []string, left ...string) {
			t.Helper()
			r := startExport(t, args...)
			defer time.AfterFunc(time.Minute, func() { r.Process.Kill() }).Stop()
			r.Wait()
			r.mustFail(t, cause, left...)
		}
		t.Run("two followers", func(t *testing.T) {
			link := filepath.Join(t.TempDir(), "link")
			if err := os.Symlink(state, link); err != nil {
				t.Fatal(err)
			}
			refused(t, "another process", with(state))
			refused(t, "another process", with(link))
		})
		first.interrupt(t)
		first.mustStop(t, "(Sent|Pushed) 1 ", "state", "state.lock")
		saved := string(contentOf(t, state))

		t.Run("full disk", func(t *testing.T) {
			underFullDisk(t, "", with(state)...).mustFail(t, "cannot write the state "+state+": file too large", "old")
			first.mustLeave(t, "state", "state.lock")
			if now := string(contentOf(t, state)); now != saved {
				t.Errorf("the state went from %s to %s", saved, now)
			}
		})
		t.Run("unwritable", func(t *testing.T) {
			refused(t, "another --state", with(builtBinary(t)+"/state"))
			refused(t, "not a plain file", with("."))
		})
		t.Run("a mistake leaves no state to refuse its correction", func(t *testing.T) {
			refused(t, "absent", with("state", "--table", "system.absent", "--lag", "1h"), "state.lock")
		})
		for name, c := range map[string]struct{ text, cause string }{
			"empty":    {"", "damaged"},
			"cut":      {saved[:len(saved)/2], "damaged"},
			"no times": {saved[:strings.Index(saved, `"state":`)] + `"state":{}}`, "damaged"},
			"newer":    {strings.Replace(saved, `"chtrace_state":1`, `"chtrace_state":2`, 1), "has version 2, and this chtrace reads up to 1. Upgrade"},
			"an input": {string(contentOf(t, filepath.Join(docsRoot, "testdata/workload/workload"))), "not a state file"},
		} {
			t.Run(name, func(t *testing.T) {
				path := savedAs(t, "file", c.text)
				refused(t, c.cause, with(path, "--binary", path))
				if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || string(contentOf(t, path)) != c.text {
					t.Errorf("the file was changed, or has company: %v", entries)
				}
			})
		}
		if unused.posts.Load() > 0 {
			t.Error("something was sent that no state could record")
		}
	})
}

func TestExportFaultAStateThatFailsLaterEndsTheExport(t *testing.T) {
	dsn, backlog := exportBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		folder := filepath.Join(t.TempDir(), "folder")
		target := newExportTarget(t, func(http.ResponseWriter, *http.Request) { os.Rename(folder, folder+"-moved") })
		r := startExport(t, exportFollowing(exporter, dsn, target.url, append(backlog, "--state", folder+"/state")...)...)
		defer time.AfterFunc(time.Minute, func() { r.Process.Kill() }).Stop()
		r.Wait()
		r.mustFail(t, "cannot write the state")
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

func TestExportFaultsShowNoCredential(t *testing.T) {
	const secret, encoded = "hunter2", "aHVudGVyM" // the second starts the first's base64
	notHTTP := func(w http.ResponseWriter, r *http.Request) {
		if c, _, err := w.(http.Hijacker).Hijack(); err == nil {
			fmt.Fprintf(c, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			c.Close()
		}
	}
	at := func(userinfo string, answer http.HandlerFunc) string {
		return strings.Replace(newExportTarget(t, answer).url, "//", "//"+userinfo, 1)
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
				if c.env != nil {
					t.Setenv(c.env[0], c.env[1])
				}
				if c.endpoint == "" {
					c.endpoint = at("", exportEcho)
				}
				got := runChtrace(t, exportOnce(exporter, c.endpoint, append(c.args, "--retry-for", "0s")...)...)
				if got.status == 0 || !strings.Contains(got.stderr, c.says) || strings.Contains(got.stderr, secret) || strings.Contains(got.stderr, encoded) {
					t.Errorf("want %q and no secret, got %+v", c.says, got)
				}
			})
		}
	}
	t.Run("following", func(t *testing.T) {
		dsn, backlog := exportBacklog(t)
		eachExporter(t, func(t *testing.T, exporter string) {
			r := startExport(t, exportFollowing(exporter, dsnAs(dsn, url.UserPassword("odd", oddPassword)), at("me:hunter2@", exportEcho)+"?key=hunter2q",
				append(backlog, "--header", "X-Key=hunter2h")...)...)
			defer time.AfterFunc(time.Minute, func() { r.Process.Kill() }).Stop()
			r.Wait()
			r.mustFail(t, "echo", "state", "state.lock")
			if all := r.stderr.String() + string(contentOf(t, filepath.Join(r.Dir, "state"))); strings.Contains(all, secret) || strings.Contains(all, "w?rd") || strings.Contains(all, "w%3Frd") {
				t.Errorf("a secret is in %s", all)
			}
		})
	})
}

func TestExportShowsNoProgressWhileIdle(t *testing.T) {
	dsn, backlog := exportBacklog(t)
	eachExporter(t, func(t *testing.T, exporter string) {
		screen, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer screen.Close()
		// A slow answer makes the line appear.
		target := newExportTarget(t, func(http.ResponseWriter, *http.Request) { time.Sleep(1200 * time.Millisecond) })
		r := newFaultRun(t, builtBinary(t), exportFollowing(exporter, dsn, target.url, append(backlog, "--interval", "1h")...)...)
		r.Env, r.Stderr = append(r.Env, "TERM=xterm"), terminal
		time.Sleep(time.Second) // there is one poll, by which the request's second must be over
		if err := r.Start(); err != nil {
			t.Fatal(err)
		}
		terminal.Close()
		defer r.interrupt(t)
		drawn := make(chan string, 1000)
		go func() {
			for buffer := make([]byte, 4096); ; {
				n, err := screen.Read(buffer)
				if err != nil {
					return
				}
				drawn <- string(buffer[:n])
			}
		}()
		target.await(t)
		shown := ""
		for deadline := time.After(30 * time.Second); ; {
			select {
			case text := <-drawn:
				shown += text
			case <-time.After(time.Second):
				if strings.Contains(shown, " s  Exporting from") && strings.LastIndex(shown, "\r\x1b[K") > strings.LastIndex(shown, "Exporting from") {
					return
				}
			case <-deadline:
				t.Fatalf("want progress, and then a still screen without it: %q", shown)
			}
		}
	})
}
