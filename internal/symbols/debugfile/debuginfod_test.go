package debugfile

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/core/env"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnIDThatIsNotHexReachesNoPathOrServer(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e = e.With("DEBUGINFOD_URLS", serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) }))
	f := newFinder(t, e)
	for _, id := range []string{"", "a", "aa/../../aa", "aabb?c=dd", "aabbc", strings.Repeat("a", 1000)} {
		if b, err := f.Find(t.Context(), id); b != nil || err != nil || len(f.search.inspected) > 0 {
			t.Errorf("%q: got %v, %v, and looked at %v", id, b, err, f.search.inspected)
		}
	}
}

func endless(start []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, err := w.Write(start); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
	}
}

func TestAFailingServerIsANoticeAndTheNextIsAsked(t *testing.T) {
	t.Parallel()
	debug, other := fixture(t, "program.debug"), fixture(t, "other.debug")
	unnamed := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a host that the user did not name was contacted") })
	for want, handler := range map[string]http.HandlerFunc{
		"status 503":           func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) },
		"99887766554433221100": func(w http.ResponseWriter, _ *http.Request) { w.Write(other) },
		"other than an ELF":    func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("<html>")) },
		"sent nothing for":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"redirects to":         func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, unnamed, http.StatusFound) },
		"16 GiB":               func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "99999999999") },
		"something other":      endless(nil),
		"past the limit":       endless(debug),
		"nothing for 2s": func(w http.ResponseWriter, r *http.Request) {
			w.Write(debug[:100])
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99999")
			w.Write(debug)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t)
			var requests atomic.Int32
			failing := serve(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); handler(w, r) })
			good := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/buildid/"+programID+"/debuginfo" {
					w.WriteHeader(http.StatusNotFound)
				}
				w.Write(debug)
			})
			e = e.With("DEBUGINFOD_URLS", strings.Replace(failing, "//", "//user:secret@", 1)+" "+good+"/")
			f := newFinder(t, e)
			f.maxSilence = 2 * time.Second
			f.maxDownload = 1 << 20
			found, err := f.Find(t.Context(), programID)
			absent, _ := f.Find(t.Context(), "0123456789")
			if err != nil || found == nil || absent != nil || requests.Load() != 1 || !noticed(f, want) || noticed(f, "secret") {
				t.Errorf("got %v, %v after %d requests: %v", found, err, requests.Load(), f.Notices())
			}
			if left := filesIn(e.CacheDir); len(left) != 2 {
				t.Errorf("want the good file and its manifest in the cache, got %v", left)
			}
		})
	}
}

func TestIMAPoliciesAreNoServers(t *testing.T) {
	t.Parallel()
	debug := fixture(t, "program.debug")
	good := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Write(debug) })
	for list, unverified := range map[string]bool{
		"ima:enforcing URL ima:ignore": true,
		"ima:enforcing ima:newer URL":  true,
		"ima:enforcing ima:ignore URL": false,
	} {
		f := newFinder(t, newEnv(t).With("DEBUGINFOD_URLS", strings.Replace(list, "URL", good, 1)))
		found, err := f.Find(t.Context(), programID)
		if err != nil || found == nil || noticed(f, "Entry") || noticed(f, "cannot check signatures") != unverified {
			t.Errorf("%s: got %v, %v: %v", list, found, err, f.Notices())
		}
	}
}

// onLoopback makes a server listen on 127.0.0.1 alone, whatever address it asks for.
func onLoopback(t *testing.T, server *exec.Cmd) *exec.Cmd {
	library := filepath.Join(t.TempDir(), "loopback.so")
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, fixtures+"loopback.c").CombinedOutput(); err != nil {
		t.Fatalf("cc: %v\n%s", err, out)
	}
	server.Env = append(server.Environ(), "LD_PRELOAD="+library)
	return server
}

func TestTheRealDebuginfodCompletesABinary(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	served := t.TempDir()
	put(t, fixture(t, "program.debug"), served, "program.debug")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	_, port, _ := net.SplitHostPort(address)
	server := onLoopback(t, exec.CommandContext(t.Context(), "debuginfod", "--port", port, "--database", ":memory:", "--concurrency", "1", "--scan-file-dir", served))
	if err := server.Start(); err != nil {
		t.Fatalf("install debuginfod: %v", err)
	}
	t.Cleanup(func() { server.Wait() })

	e = e.With("DEBUGINFOD_URLS", "http://"+address)
	binary := put(t, fixture(t, "program"), t.TempDir(), "server")
	// The server answers 404 until it has scanned its folder.
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		f := newFinder(t, e, binary)
		if only(t, f).files[0].grade == dwarf {
			if b, err := f.Find(t.Context(), "0123456789"); b != nil || err != nil || len(f.Notices()) > 0 {
				t.Errorf("an unknown id: %v, %v, %v", b, err, f.Notices())
			}
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("no debug file came: %v", f.Notices())
		}
	}
	e = e.With("DEBUGINFOD_URLS", "")
	if b := only(t, newFinder(t, e, binary)); b.files[0].grade != dwarf || codePath(b) != binary {
		t.Errorf("the download was not kept: %+v", b)
	}
}

func TestADownloadOutsideTheCacheOutlastsReset(t *testing.T) {
	t.Parallel()
	debug := fixture(t, "program.debug")
	for _, unwritable := range []bool{false, true} {
		var requests atomic.Int32
		e := env.Env{}.With("DEBUGINFOD_URLS", serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Write(debug)
		}))
		if unwritable {
			e.CacheDir = put(t, nil, t.TempDir(), "file")
		}
		f := newFinder(t, e)
		for range 2 {
			b, err := f.Find(t.Context(), programID)
			if b == nil || err != nil || requests.Load() != 1 || noticed(f, "CHTRACE_CACHE_DIR") != unwritable {
				t.Errorf("unwritable %t: %v, %v after %d requests: %v", unwritable, b, err, requests.Load(), f.Notices())
			}
			f.Reset()
		}
	}
}
