package debugfile

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/chtrace/chtrace/internal/symbols/cache"
	"github.com/chtrace/chtrace/symbolize"
)

const (
	fixtures  = "../../../testdata/debugfile/"
	programID = "aabbccdd00112233"
)

// isolate gives a test a cache of its own, and no debuginfod servers.
func isolate(t testing.TB) (cacheDir string) {
	cacheDir = t.TempDir()
	t.Setenv("CHTRACE_CACHE_DIR", cacheDir)
	t.Setenv("DEBUGINFOD_URLS", "")
	return cacheDir
}

func newFinder(t testing.TB, paths ...string) *Finder {
	f := &Finder{Paths: paths, debugRoot: t.TempDir()}
	t.Cleanup(f.Close)
	return f
}

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(fixtures + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func put(t testing.TB, data []byte, parts ...string) string {
	t.Helper()
	path := filepath.Join(parts...)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func only(t *testing.T, f *Finder) *Build {
	t.Helper()
	builds, err := f.Given(t.Context())
	if err != nil || len(builds) != 1 {
		t.Fatalf("got %d builds, %v", len(builds), err)
	}
	return builds[0]
}

// firstFrames looks up the program's first instruction: two frames from DWARF, one from symbols.
func firstFrames(t *testing.T, b *Build) []symbolize.Frame {
	t.Helper()
	headers, err := elf.NewFile(bytes.NewReader(fixture(t, "program")))
	if err != nil {
		t.Fatal(err)
	}
	found, err := b.Lookup(t.Context(), []uint64{headers.Section(".text").Addr, 1})
	if err != nil || found[1] != nil || len(found[0]) == 0 || found[0][len(found[0])-1].Function != "_ZN6shapes4areaEi" {
		t.Fatalf("got %v, %v", found, err)
	}
	return found[0]
}

func filesIn(dir string) (paths []string) {
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func noticed(f *Finder, text string) bool {
	notices := f.Notices()
	return len(notices) == 1 && strings.Contains(notices[0].Message, text)
}

func TestTheDebugFileOfABinaryIsFound(t *testing.T) {
	for _, place := range []string{"BIN/server.debug", "BIN/.debug/program.debug", "BIN/renamed.debug", "BIN/.build-id/aa/bbccdd00112233.debug",
		"ROOT/BIN/server.debug", "ROOT/.build-id/aa/bbccdd00112233.debug", "ROOT/usr/bin/clickhouse.debug"} {
		t.Run(place, func(t *testing.T) {
			isolate(t)
			binary := put(t, fixture(t, "program"), t.TempDir(), "server")
			put(t, nil, binary+".debug") // a placeholder
			f := newFinder(t, binary)
			debug := put(t, fixture(t, "program.debug"), strings.NewReplacer("BIN", filepath.Dir(binary), "ROOT", f.debugRoot).Replace(place))
			if b := only(t, f); b.ID != programID || b.Name != binary || b.CodePath != binary || b.DebugPath != debug || len(f.Notices()) > 0 {
				t.Errorf("got %+v, %v", b, f.Notices())
			}
		})
	}
}

func TestAFileOfAnotherBuildIsNeverUsed(t *testing.T) {
	isolate(t)
	binary := put(t, fixture(t, "program"), t.TempDir(), "server")
	f := newFinder(t, binary)
	put(t, fixture(t, "other.debug"), binary+".debug")
	put(t, fixture(t, "other.debug"), f.debugRoot, ".build-id/aa/bbccdd00112233.debug")
	if b := only(t, f); b.DebugPath != binary || !noticed(f, "99887766554433221100") {
		t.Errorf("got %+v, %v", b, f.Notices())
	}
	if b, err := f.Find(t.Context(), "99887766554433221100"); err != nil || b == nil || b.CodePath != "" {
		t.Errorf("the other build, by its own id: %+v, %v", b, err)
	}
}

func TestADirectoryGivesABuildPerID(t *testing.T) {
	isolate(t)
	builds, err := newFinder(t, fixtures).Given(t.Context())
	if err != nil || len(builds) != 2 || builds[1].CodePath != fixtures+"program" || builds[1].DebugPath != fixtures+"program.debug" {
		t.Errorf("got %+v, %v", builds, err)
	}
}

func TestAPackageIsUnpackedOnceAndThenFoundByID(t *testing.T) {
	for _, name := range []string{"none.deb", "gzip.deb", "xz.deb", "zstd.deb", "package.tgz"} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			f := newFinder(t, fixtures+name)
			b := only(t, f)
			firstFrames(t, b)
			if !strings.HasPrefix(b.Name, fixtures+name+":") || !strings.HasSuffix(b.Name, "usr/bin/clickhouse.debug") || b.files[0].grade != dwarf || len(f.Notices()) > 0 {
				t.Errorf("got %+v, %v", b, f.Notices())
			}
			if again := only(t, newFinder(t, fixtures+name)); !os.SameFile(again.files[0].info, b.files[0].info) {
				t.Error("it was unpacked again")
			}
			if found, err := newFinder(t).Find(t.Context(), strings.ToUpper(programID)); err != nil || found == nil || found.DebugPath != b.DebugPath {
				t.Errorf("by id: %+v, %v", found, err)
			}
		})
	}
}

func TestAPackageWorksWithoutTheCacheAndLeavesNothing(t *testing.T) {
	for _, unwritable := range []bool{false, true} {
		dir := isolate(t)
		f := newFinder(t, fixtures+"gzip.deb")
		if f.NoCache = !unwritable; unwritable {
			t.Setenv("CHTRACE_CACHE_DIR", put(t, nil, t.TempDir(), "file"))
		}
		b := only(t, f)
		firstFrames(t, b)
		f.Close()
		if _, err := os.Stat(b.DebugPath); err == nil || len(filesIn(dir)) > 0 || noticed(f, "CHTRACE_CACHE_DIR") != unwritable {
			t.Errorf("unwritable %t: %v, %v, %v", unwritable, err, filesIn(dir), f.Notices())
		}
	}
}

// tarWith declares a member of some size, and writes what there is of it.
func tarWith(name string, size int, data []byte) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	w.WriteHeader(&tar.Header{Name: name, Size: int64(size)})
	w.Write(data)
	w.Close()
	return archive.Bytes()
}

func TestAMembersPathIsOnlyALabel(t *testing.T) {
	dir, outside := isolate(t), filepath.Join(t.TempDir(), "outside")
	debug := fixture(t, "program.debug")
	b := only(t, newFinder(t, put(t, tarWith(strings.Repeat("../", 10)+outside, len(debug), debug), t.TempDir(), "p.tar")))
	if _, err := os.Stat(outside); err == nil || !strings.HasPrefix(b.DebugPath, dir) {
		t.Errorf("unpacked to %s; outside: %v", b.DebugPath, err)
	}
}

func selfExtractingDownload(t *testing.T) []byte {
	data := fixture(t, "program")
	start := len(data)
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	data = encoder.EncodeAll(fixture(t, "other.debug"), data)
	end := len(data)
	for _, n := range []int{start, end, len("clickhouse\x00"), 1000, 0o755} {
		data = binary.LittleEndian.AppendUint64(data, uint64(n))
	}
	data = append(data, "clickhouse\x00"...)
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, 1), uint64(end))
}

func TestWhatCannotBeUsedIsExplained(t *testing.T) {
	deb, tgz, download := fixture(t, "xz.deb"), fixture(t, "package.tgz"), selfExtractingDownload(t)
	badSum := bytes.Clone(tgz)
	badSum[len(badSum)-6] ^= 1
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"self-extracting":    {download, "self-extracting"},
		"the same, packaged": {tarWith("clickhouse", len(download), download), "input:clickhouse is ClickHouse's self-extracting"},
		"rpm":                {[]byte(rpmMagic + "rest"), "rpm2cpio"},
		"empty":              {nil, "placeholder"},
		"only placeholders":  {tarWith("clickhouse.debug", 0, nil), "placeholders"},
		"text":               {[]byte("<html>Not found</html>"), "ELF"},
		"cut deb":            {deb[:len(deb)-100], "cut short"},
		"cut tgz":            {tgz[:len(tgz)/2], "cut short"},
		"bad checksum":       {badSum, "damaged"},
		"too large":          {tarWith("huge", maxBytes+1, nil), "past the limit"},
	} {
		isolate(t)
		path := put(t, c.data, t.TempDir(), "input")
		if _, err := newFinder(t, path).Given(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestCachedSymbolsDoNotHideALaterDebugFile(t *testing.T) {
	isolate(t)
	binary := put(t, fixture(t, "program"), t.TempDir(), "server")
	if got := firstFrames(t, only(t, newFinder(t, binary))); len(got) != 1 {
		t.Errorf("from symbols: %v", got)
	}
	put(t, fixture(t, "program.debug"), binary+".debug")
	if got := firstFrames(t, only(t, newFinder(t, binary))); len(got) != 2 || got[0].Line != 2 {
		t.Errorf("from DWARF: %v", got)
	}
}

func TestASecondRunAnswersFromTheCache(t *testing.T) {
	isolate(t)
	var runs [2][]any
	for i := range runs {
		b := only(t, newFinder(t, fixtures+"program"))
		returns, err := b.ReturnAddresses(t.Context())
		if err != nil || len(returns) == 0 {
			t.Errorf("return addresses: %v, %v", returns, err)
		}
		runs[i] = []any{firstFrames(t, b), returns}
		if opened := b.files[0].reader != nil; opened != (i == 0) {
			t.Errorf("run %d: opened the file: %t", i, opened)
		}
	}
	if !reflect.DeepEqual(runs[0], runs[1]) {
		t.Errorf("got %v, then %v", runs[0], runs[1])
	}
}

func TestUnsupportedDWARFIsANoticeOnEveryRun(t *testing.T) {
	isolate(t)
	for range 2 {
		f := newFinder(t, "../../../testdata/symbolize/split5.elf")
		if _, err := only(t, f).Lookup(t.Context(), []uint64{1}); err != nil || !noticed(f, "split DWARF") {
			t.Errorf("got %v, %v", err, f.Notices())
		}
	}
}

func FuzzPackage(f *testing.F) {
	for _, name := range []string{"none.deb", "gzip.deb", "xz.deb", "zstd.deb", "package.tgz"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		files, err := cache.At(dir).Files("package", func(set *cache.Set) error {
			return unpack(t.Context(), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), set)
		})
		if left := filesIn(dir); err != nil && len(left) > 0 || err == nil && len(left) != len(files)+1 {
			t.Errorf("%d files, %v, and on disk %v", len(files), err, left)
		}
	})
}
