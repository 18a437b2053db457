//go:build unix && slow

package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestSlowFaultsOfASharedCacheChangeNoName(t *testing.T) {
	t.Parallel()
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
			t.Parallel()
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
			cappedLookup(t, cache, "", "--build-id", programBuildID).mustNameTheInlinedCall(t)
			if left := cacheEntries(cache, "temporary-*"); left != nil {
				t.Errorf("left %q", left)
			}
			if tables := cacheEntries(cache, "table-*"); (tables == nil) != (name == "always evicting") {
				t.Errorf("the tables are %q", tables)
			}
		})
	}
}
