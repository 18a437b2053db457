package naming

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/symbolize"
)

const (
	fixtures = "../../../testdata/loadaddr/"
	rawBase  = 0x55d0c0ffe000
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func buildID(binary string) string {
	file := must(symbolize.Open(fixtures + binary))
	defer file.Close()
	return file.BuildID()
}

// rows describes a trace of one stack, whose addresses come from llvm-objdump.
type rows struct {
	binary string
	id     string
	base   uint64
	depth  int // 0 for all of the fixture's return addresses
}

func (r rows) trace() *chtrace.Trace {
	run := &chtrace.Run{Replica: &chtrace.Replica{Name: "h"}, BuildID: r.id}
	for line := range strings.Lines(string(must(os.ReadFile(fixtures + r.binary + ".returns")))) {
		var address uint64
		must(fmt.Sscan(line, &address))
		run.Frames = append(run.Frames, &chtrace.Frame{Run: run, Address: r.base + address})
	}
	if r.depth > 0 {
		run.Frames = run.Frames[len(run.Frames)/2:][:r.depth]
	}
	stack := &chtrace.Stack{Run: run, Frames: append([]*chtrace.Frame(nil), run.Frames...)}
	return &chtrace.Trace{Runs: []*chtrace.Run{run}, Stacks: []*chtrace.Stack{stack}}
}

// outcome resolves the rows, and returns the error, the notices and the names as text.
func outcome(ctx context.Context, resolver *Resolver, r rows) string {
	trace := r.trace()
	err := resolver.Resolve(ctx, trace)
	text := fmt.Sprintln(err, trace.Notices)
	for _, f := range trace.Runs[0].Frames {
		text += fmt.Sprint(f.Object, f.Lines)
	}
	return text
}

func newResolver(t *testing.T, e env.Env, binaries ...string) *Resolver {
	r := New(e, Options{Binaries: binaries})
	t.Cleanup(r.Close)
	return r
}

func copyFixture(t *testing.T, name, to string) string {
	t.Helper()
	if err := os.WriteFile(to, must(os.ReadFile(fixtures+name)), 0o600); err != nil {
		t.Fatal(err)
	}
	return to
}

// withServer returns an environment whose only debuginfod server is the handler.
func withServer(t *testing.T, handler http.HandlerFunc) env.Env {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return env.Env{}.With("DEBUGINFOD_URLS", server.URL)
}

func TestATraceIsResolvedAsByANewResolver(t *testing.T) {
	t.Parallel()
	id := buildID("freebsd")
	traces := []rows{
		{binary: "freebsd", base: rawBase},
		{binary: "freebsd", base: rawBase, depth: 2}, // fits that load address, but cannot prove it
		{binary: "freebsd", base: rawBase + 0x1000, id: id},
		{binary: "freebsd", id: id},
		{binary: "freebsd-patched", id: buildID("freebsd-patched")},
		{binary: "aarch64", base: rawBase},
		{binary: "aarch64", id: "0123456789"},
	}
	failing := withServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	for name, binaries := range map[string][]string{
		"executable":   {fixtures + "freebsd"},
		"debug file":   {fixtures + "debug/freebsd.debug"},
		"symbols only": {fixtures + "symbols/freebsd.debug"},
		"directory":    {fixtures + "debug"},
		"no binary":    nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := map[rows]string{}
			for _, r := range traces {
				want[r] = outcome(t.Context(), newResolver(t, failing, binaries...), r)
			}
			shared := newResolver(t, failing, binaries...)
			check := func(r rows) {
				if got := outcome(t.Context(), shared, r); got != want[r] {
					t.Errorf("%+v:\n got %.500s\nwant %.500s", r, got, want[r])
				}
			}
			for _, r := range traces {
				check(r)
			}
			var calls sync.WaitGroup
			for _, r := range traces {
				calls.Go(func() { check(r) })
			}
			calls.Wait()
		})
	}
}

func TestAFileStillServesOnceItIsDeleted(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"freebsd", "debug/freebsd.debug"} {
		path := copyFixture(t, name, filepath.Join(t.TempDir(), "server"))
		later := rows{binary: "freebsd", base: rawBase}
		want := outcome(t.Context(), newResolver(t, env.Env{}, path), later)

		// The first call is answered from the cache, and needs no load address.
		e := env.Env{CacheDir: t.TempDir()}
		first := rows{binary: "freebsd", id: buildID("freebsd"), depth: 1}
		outcome(t.Context(), newResolver(t, e, path), first)
		resolver := newResolver(t, e, path)
		outcome(t.Context(), resolver, first)
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		if got := outcome(t.Context(), resolver, later); got != want || !strings.Contains(got, "step20") {
			t.Errorf("%s:\n got %.500s\nwant %.500s", name, got, want)
		}
	}
}

func TestAReplacedFileGivesWayToTheNewOne(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "server")
	resolver := newResolver(t, env.Env{}, path)
	for _, binary := range []string{"freebsd", "aarch64"} {
		copyFixture(t, binary, path)
		r := rows{binary: binary, base: rawBase}
		want := outcome(t.Context(), newResolver(t, env.Env{}, path), r)
		if got := outcome(t.Context(), resolver, r); got != want || !strings.Contains(got, "step20") {
			t.Errorf("%s:\n got %.500s\nwant %.500s", binary, got, want)
		}
	}
}

func TestACancelledCallHarmsNoOther(t *testing.T) {
	t.Parallel()
	debug := must(os.ReadFile(fixtures + "debug/freebsd.debug"))
	downloading := make(chan struct{})
	var requests atomic.Int32
	resolver := newResolver(t, withServer(t, func(w http.ResponseWriter, request *http.Request) {
		if requests.Add(1) == 1 {
			close(downloading)
			<-request.Context().Done()
			return
		}
		w.Write(debug)
	}))
	r := rows{binary: "freebsd", id: buildID("freebsd")}

	var calls sync.WaitGroup
	start := func(what string) context.CancelFunc {
		ctx, cancel := context.WithCancel(t.Context())
		calls.Go(func() {
			if err := resolver.Resolve(ctx, r.trace()); !errors.Is(err, context.Canceled) {
				t.Errorf("the %s call: got %v", what, err)
			}
		})
		return cancel
	}
	cancelDownload := start("downloading")
	<-downloading
	cancelWaiting := start("waiting")
	cancelWaiting()
	cancelDownload()
	calls.Wait()

	if got := outcome(t.Context(), resolver, r); !strings.HasPrefix(got, "<nil> []") || !strings.Contains(got, "step20") {
		t.Errorf("afterwards: %.500s", got)
	}
}

func TestTheCacheIsWrittenBeforeClose(t *testing.T) {
	t.Parallel()
	e := env.Env{CacheDir: t.TempDir()}
	outcome(t.Context(), newResolver(t, e, fixtures+"freebsd"), rows{binary: "freebsd", base: rawBase})
	if segments := must(filepath.Glob(e.CacheDir + "/chtrace/*/table-*/*")); len(segments) == 0 {
		t.Error("the cache is empty")
	}
}

func TestAClosedResolverFails(t *testing.T) {
	t.Parallel()
	resolver := newResolver(t, env.Env{}, fixtures+"freebsd")
	resolver.Close()
	if err := resolver.Resolve(t.Context(), rows{binary: "freebsd"}.trace()); !errors.Is(err, errClosed) {
		t.Errorf("got %v", err)
	}
}
