// Package cache keeps work between runs: tables of small answers, and sets of large files.
//
// It takes no locks. Whatever a run writes gets a temporary name and is then renamed, and is
// never changed afterwards, so another run sees all of it or none.
package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// defaultLimit holds a handful of ClickHouse's debug files, which near 4 GB each.
	defaultLimit = 20 << 30
	// inUse is how long a set of files is spared after a run asked for it, since that run may be about to open them.
	inUse = 10 * time.Minute
	// abandoned is the age at which a temporary entry is taken for the remains of a killed run.
	abandoned = 24 * time.Hour
)

// Each entry is a folder of the store, with one of these prefixes.
const (
	tablePrefix     = "table-"
	filesPrefix     = "files-"
	temporaryPrefix = "temporary-"
)

// A Store is a folder of bounded size. The entry that was used longest ago goes first.
type Store struct {
	dir   string
	limit int64
}

// At returns the store in dir. It keeps to a folder of its own there, and deletes nothing outside it.
func At(dir string) *Store {
	return &Store{dir: filepath.Join(dir, "symbols-v1"), limit: defaultLimit}
}

// User returns the store in $CHTRACE_CACHE_DIR, else under the user's cache directory, else nil.
func User() *Store {
	if dir := os.Getenv("CHTRACE_CACHE_DIR"); dir != "" {
		return At(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil
	}
	return At(filepath.Join(dir, "chtrace"))
}

// entry hashes the name, so that no name can shape a path.
func (s *Store) entry(prefix, name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(s.dir, prefix+hex.EncodeToString(sum[:16]))
}

// touch records a use. A store that is only readable still serves.
func touch(entry string) {
	now := time.Now()
	_ = os.Chtimes(entry, now, now)
}

// children lists a folder. What cannot be read, or vanishes meanwhile, is left out.
func children(dir string) (infos []os.FileInfo) {
	list, _ := os.ReadDir(dir)
	for _, child := range list {
		if info, err := child.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

// trim deletes entries until the store is within its limit.
func (s *Store) trim() {
	entries := children(s.dir)
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	sizes := make([]int64, len(entries))
	var total int64
	for i, entry := range entries {
		for _, file := range children(filepath.Join(s.dir, entry.Name())) {
			sizes[i] += file.Size()
		}
		total += sizes[i]
	}
	for i, entry := range entries {
		name, age := entry.Name(), time.Since(entry.ModTime())
		spare := strings.HasPrefix(name, tablePrefix) || strings.HasPrefix(name, filesPrefix) && age > inUse
		if spare && total > s.limit || strings.HasPrefix(name, temporaryPrefix) && age > abandoned {
			if os.RemoveAll(filepath.Join(s.dir, name)) == nil {
				total -= sizes[i]
			}
		}
	}
}
