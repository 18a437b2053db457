//go:build unix

package cli

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"
)

// debugMember is the fixture's debug file, padded so that copying it takes a while.
func debugMember(t *testing.T) []byte {
	return append(contentOf(t, addr2lineProgram+".debug"), make([]byte, 4<<20)...)
}

// debugTar returns a tar file in which every regular member has the same content.
func debugTar(t *testing.T, content []byte, members ...tar.Header) string {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, member := range members {
		data := content
		if member.Linkname != "" {
			data = nil
		}
		member.Size = int64(len(data))
		if err := w.WriteHeader(&member); err != nil {
			t.Fatal(err)
		}
		w.Write(data)
	}
	w.Close()
	return archive.String()
}

// cappedLookup asks the real program about the fixture's inlined call, with at most 1 GB of memory and 30 s of CPU time.
func cappedLookup(t *testing.T, cache, setup string, args ...string) *faultRun {
	script := fmt.Sprintf(`ulimit -d 1000000; ulimit -t 30; %s exec "$@" %#x`, setup, addr2lineInlined(t))
	r := newFaultRun(t, "sh", append([]string{"-c", script, "sh", builtBinary(t), "addr2line"}, args...)...)
	r.Env = append(r.Env, "CHTRACE_CACHE_DIR="+cache)
	return r
}

func (r *faultRun) mustNameTheInlinedCall(t *testing.T) {
	t.Helper()
	out, err := r.Output()
	if err != nil || !strings.HasSuffix(string(out), " shapes::square(int) at program.cpp:2\n  inlined into shapes::area(int) at program.cpp:3\n") {
		t.Errorf("got %q, %v: %s", out, err, &r.stderr)
	}
	r.mustLeave(t)
}

func cacheEntries(cache, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(cache, "*", pattern))
	return paths
}

func TestFaultsOfASharedCacheChangeNoName(t *testing.T) {
	archive := savedAs(t, "debug.tar", debugTar(t, debugMember(t), tar.Header{Name: "program.debug"}))
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(cache string) error {
			return filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() || entry.Name() == "manifest" {
					return err
				}
				return os.WriteFile(path, change(contentOf(t, path)), 0o600)
			})
		}
	}
	for name, spoil := range map[string]func(cache string) error{
		"empty":         os.RemoveAll,
		"altered files": rewrite(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("square"), []byte("circle")) }),
		"cut files":     rewrite(func(b []byte) []byte { return b[:len(b)/2] }),
		"no manifest":   func(cache string) error { return os.Remove(cacheEntries(cache, "files-*/manifest")[0]) },
		// A recent set that is all hole keeps the cache past its size, so each run deletes the tables that the others read.
		"always evicting": func(cache string) error {
			hole := filepath.Join(filepath.Dir(cacheEntries(cache, "*")[0]), "files-hole", "0")
			os.Mkdir(filepath.Dir(hole), 0o700)
			os.WriteFile(hole, nil, 0o600)
			return os.Truncate(hole, 21<<30)
		},
	} {
		t.Run(name, func(t *testing.T) {
			cache := t.TempDir()
			cappedLookup(t, cache, "", "--binary", archive).mustNameTheInlinedCall(t)
			if err := spoil(cache); err != nil {
				t.Fatal(err)
			}
			var runs sync.WaitGroup
			for run := range 6 {
				runs.Go(func() {
					// An address of its own makes each run write answers.
					for i := range 3 {
						cappedLookup(t, cache, "", "--binary", archive, fmt.Sprintf("0x%d%d", run, i)).mustNameTheInlinedCall(t)
					}
				})
			}
			runs.Wait()
			cappedLookup(t, cache, "", "--build-id", addr2lineID).mustNameTheInlinedCall(t)
			if left := cacheEntries(cache, "temporary-*"); left != nil {
				t.Errorf("left %q", left)
			}
			if tables := cacheEntries(cache, "table-*"); (tables == nil) != (name == "always evicting") {
				t.Errorf("the tables are %q", tables)
			}
		})
	}
}

func TestFaultOfACacheWithoutRoomCostsOnlyTime(t *testing.T) {
	const full = "ulimit -f 0;"
	archive := filepath.Join(filepath.Dir(addr2lineProgram), "xz.deb")
	cappedLookup(t, t.TempDir(), full, "--binary", addr2lineProgram).mustNameTheInlinedCall(t)

	r := cappedLookup(t, savedAs(t, "no folder", ""), "", "--binary", archive)
	if r.mustNameTheInlinedCall(t); !strings.Contains(r.stderr.String(), "cache-unwritable") {
		t.Errorf("said %q", &r.stderr)
	}

	// With the temporary folder full as well, a package has nowhere to go.
	cache := t.TempDir()
	r = cappedLookup(t, cache, full, "--binary", archive)
	r.Run()
	if r.mustFail(t, "Free some room"); cacheEntries(cache, "*") != nil {
		t.Errorf("left %q", cacheEntries(cache, "*"))
	}
}

// stallingDebuginfod stops half-way through its first answer, and gives later ones whole.
func stallingDebuginfod(t *testing.T) {
	file := debugMember(t)
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Swap(true) {
			w.Write(file)
			return
		}
		w.Write(file[:len(file)/2])
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	t.Setenv("DEBUGINFOD_URLS", server.URL)
}

func TestFaultOfARunEndedHalfWayLeavesTheCacheSound(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			stallingDebuginfod(t)
			cache := t.TempDir()
			stalled := cappedLookup(t, cache, "", "--build-id", addr2lineID)
			if err := stalled.Start(); err != nil {
				t.Fatal(err)
			}
			for deadline := time.Now().Add(20 * time.Second); cacheEntries(cache, "temporary-*/0") == nil; time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("the download did not begin")
				}
			}
			cappedLookup(t, cache, "", "--build-id", addr2lineID).mustNameTheInlinedCall(t)
			if stalled.signal(t, signal); signal == os.Interrupt {
				stalled.mustFail(t, "interrupted")
			}
			if left := cacheEntries(cache, "temporary-*"); (left != nil) != (signal == os.Kill) {
				t.Errorf("left %q", left)
			}
			cappedLookup(t, cache, "DEBUGINFOD_URLS=", "--build-id", addr2lineID).mustNameTheInlinedCall(t)
		})
	}
}

func TestProgressOfADownloadShowsOnATerminal(t *testing.T) {
	stallingDebuginfod(t)
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	r := cappedLookup(t, t.TempDir(), "TERM=xterm", "--build-id", addr2lineID)
	r.Stderr = terminal
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	defer r.interrupt(t)
	defer time.AfterFunc(20*time.Second, func() { r.Process.Kill() }).Stop()
	var shown string
	for b := make([]byte, 4096); !strings.Contains(shown, "Downloading build "+addr2lineID) || !strings.Contains(shown, "MiB read"); {
		n, err := screen.Read(b)
		if shown += string(b[:n]); err != nil {
			t.Fatalf("got %q, %v", shown, err)
		}
	}
}
