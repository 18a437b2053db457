//go:build unix

package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

var (
	debugProgram   = fixture("debugfile/program")
	otherDebugFile = fixture("debugfile/other.debug")
)

const programBuildID = "aabbccdd00112233"

// inlinedAddress returns the address of the fixture's first instruction, which is of square, inlined into area.
func inlinedAddress(t *testing.T) uint64 {
	t.Helper()
	file, err := elf.Open(debugProgram)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return file.Section(".text").Addr
}

// debugMember is the fixture's debug file, padded so that copying it takes a while.
func debugMember(t *testing.T) []byte {
	return append(contentOf(t, debugProgram+".debug"), make([]byte, 4<<20)...)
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

// cappedLookup prepares to ask about the fixture's inlined call, with at most 1 GB of memory and 30 s of CPU time.
// Setup is shell text that goes before the command: more limits, or variables.
func cappedLookup(t *testing.T, cache, setup string, args ...string) *process {
	script := fmt.Sprintf(`ulimit -d 1000000; ulimit -t 30; %s exec "$@" %#x`, setup, inlinedAddress(t))
	p := newShellProcess(t, script, append([]string{"addr2line"}, args...)...)
	p.Env = append(p.Env, "CHTRACE_CACHE_DIR="+cache)
	return p
}

func (p *process) mustNameTheInlinedCall(t *testing.T) {
	t.Helper()
	out, err := p.Output()
	if err != nil || !strings.HasSuffix(string(out), " shapes::square(int) at program.cpp:2\n  inlined into shapes::area(int) at program.cpp:3\n") {
		t.Errorf("got %q, %v: %s", out, err, &p.stderr)
	}
	p.mustLeave(t)
}

func cacheEntries(cache, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(cache, "*", pattern))
	return paths
}

func TestFaultOfACacheWithoutRoomCostsOnlyTime(t *testing.T) {
	t.Parallel()
	const full = "ulimit -f 0;"
	archive := filepath.Join(filepath.Dir(debugProgram), "xz.deb")
	cappedLookup(t, t.TempDir(), full, "--binary", debugProgram).mustNameTheInlinedCall(t)

	p := cappedLookup(t, savedAs(t, "no folder", ""), "", "--binary", archive)
	p.mustNameTheInlinedCall(t)
	if !strings.Contains(p.stderr.String(), "cache-unwritable") {
		t.Errorf("said %q", &p.stderr)
	}

	// With the temporary folder full as well, a package has nowhere to go.
	cache := t.TempDir()
	p = cappedLookup(t, cache, full, "--binary", archive)
	p.run(t).mustFail(t, "Free some room")
	if cacheEntries(cache, "*") != nil {
		t.Errorf("left %q", cacheEntries(cache, "*"))
	}
}

// stallingDebuginfod stops half-way through its first answer, and gives later ones whole.
// It returns the assignment that makes a shell command use it.
func stallingDebuginfod(t *testing.T) string {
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
	return "DEBUGINFOD_URLS=" + server.URL
}

func TestFaultOfARunEndedHalfWayLeavesTheCacheSound(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			online := stallingDebuginfod(t)
			cache := t.TempDir()
			stalled := cappedLookup(t, cache, online, "--build-id", programBuildID).start(t)
			stalled.await(t, "the download", func() bool { return cacheEntries(cache, "temporary-*/0") != nil })
			cappedLookup(t, cache, online, "--build-id", programBuildID).mustNameTheInlinedCall(t)
			stalled.signal(t, signal)
			if signal == os.Interrupt {
				stalled.mustFail(t, "interrupted")
			}
			if left := cacheEntries(cache, "temporary-*"); (left != nil) != (signal == os.Kill) {
				t.Errorf("left %q", left)
			}
			cappedLookup(t, cache, "", "--build-id", programBuildID).mustNameTheInlinedCall(t)
		})
	}
}

func TestAPackagesPathsAndLinksLeadNowhere(t *testing.T) {
	t.Parallel()
	outside, cache := t.TempDir(), t.TempDir()
	archive := debugTar(t, contentOf(t, debugProgram+".debug"),
		tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside},
		tar.Header{Name: "soft.debug", Typeflag: tar.TypeSymlink, Linkname: otherDebugFile},
		tar.Header{Name: "hard.debug", Typeflag: tar.TypeLink, Linkname: otherDebugFile},
		tar.Header{Name: "link/through"},
		tar.Header{Name: outside + "/absolute"},
		tar.Header{Name: strings.Repeat("../", 20) + outside + "/climbing"})
	// Following a link would add a second build, which addr2line refuses.
	cappedLookup(t, cache, "", "--binary", savedAs(t, "debug.tar", archive)).mustNameTheInlinedCall(t)
	if written, err := os.ReadDir(outside); err != nil || len(written) > 0 {
		t.Errorf("wrote %v, %v", written, err)
	}
	filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
			t.Errorf("%s is no plain file: %v", path, err)
		}
		return nil
	})
}
