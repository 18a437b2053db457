// Package debugfile finds the files that can name a build's addresses: those that the user gave, and
// those that a build id leads to. docs/debug-files.md describes the search.
package debugfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/symbols/cache"
)

// A Finder finds builds, and owns them until Close. Neither it nor they are safe for concurrent use.
type Finder struct {
	Env     env.Env  // gives the cache and the debuginfod servers
	Paths   []string // executables, debug files, directories and packages
	NoCache bool     // neither read nor write the cache

	debugRoot string        // replaces /usr/lib/debug
	patience  time.Duration // replaces defaultPatience
	largest   int64         // replaces maxBytes for downloads

	loaded    bool
	given     []*Build
	byID      map[string]*Build // holds a build without files for an id that was not found
	onDisk    []string          // the paths of the given files, other than members of packages
	inspected map[string]*file  // by path; nil for what is of no use
	catalog   cache.Catalog     // read on the first search that gets so far
	broken    []string          // debuginfod servers that are not asked again
	temporary string
	notices   []chtrace.Notice
}

// Given returns the builds that Paths hold, in their order. Files with one build id form one Build,
// together with what a search for that id finds.
func (f *Finder) Given(ctx context.Context) ([]*Build, error) {
	if err := f.load(ctx); err != nil {
		return nil, err
	}
	return slices.Clone(f.given), nil
}

// Find returns the build with an id, in any letter case, or nil if there is none.
// The id may be any text.
func (f *Finder) Find(ctx context.Context, buildID string) (*Build, error) {
	id := strings.ToLower(buildID)
	if err := f.load(ctx); err != nil {
		return nil, err
	}
	b := f.byID[id]
	if b == nil {
		if !searchable(id) {
			return nil, nil
		}
		b = &Build{ID: id, finder: f}
		f.byID[id] = b
		f.searchDisk(b)
	}
	if err := f.searchServers(ctx, b); err != nil || len(b.files) == 0 {
		return nil, err
	}
	return b, nil
}

// searchable reports whether an id may become part of a path or a URL.
func searchable(id string) bool {
	return len(id) >= 4 && len(id) <= 128 && len(id)%2 == 0 && strings.Trim(id, "0123456789abcdef") == ""
}

func (f *Finder) load(ctx context.Context) error {
	if f.loaded {
		return nil
	}
	f.given, f.onDisk, f.byID, f.inspected = nil, nil, map[string]*Build{}, map[string]*file{}
	var named []*Build
	for _, path := range f.Paths {
		files, err := f.filesAt(ctx, path)
		if err != nil {
			return err
		}
		for _, file := range files {
			b := f.byID[file.id]
			if b == nil || file.id == "" && b.files[0].path != file.path {
				b = &Build{ID: file.id, finder: f}
				f.byID[file.id] = b
				f.given = append(f.given, b)
			}
			b.add(file)
			if len(files) == 1 {
				named = append(named, b)
			}
		}
	}
	delete(f.byID, "")
	for _, b := range f.given {
		if err := ctx.Err(); err != nil {
			return err
		}
		f.searchDisk(b)
	}
	// A directory can hold hundreds of builds. Servers are asked for those only once they are used.
	for _, b := range named {
		if err := f.searchServers(ctx, b); err != nil {
			return err
		}
	}
	f.loaded = true
	return nil
}

// Notices returns the doubts that have come up so far, in searches and in look-ups.
func (f *Finder) Notices() []chtrace.Notice {
	return slices.Clone(f.notices)
}

func (f *Finder) note(code notice.Code, format string, args ...any) {
	if n := notice.New(code, format, args...); !slices.Contains(f.notices, n) {
		f.notices = append(f.notices, n)
	}
}

// Close closes the builds' files and deletes temporary ones. The builds must not be used afterwards.
func (f *Finder) Close() {
	for _, file := range f.inspected {
		if file != nil && file.reader != nil {
			file.reader.Close()
		}
	}
	if f.temporary != "" {
		os.RemoveAll(f.temporary)
	}
	f.loaded, f.inspected, f.catalog, f.temporary = false, nil, nil, ""
}

// store returns the cache, or nil.
func (f *Finder) store() *cache.Store {
	if f.NoCache {
		return nil
	}
	return cache.User(f.Env)
}

// keep puts a set of files in the cache or, failing that, in a folder that lasts until Close.
func (f *Finder) keep(name string, fill func(*cache.Set) error) ([]cache.File, error) {
	if store := f.store(); store != nil {
		files, err := store.Files(name, fill)
		if !errors.Is(err, cache.ErrUnwritable) {
			return files, err
		}
		f.note(notice.CacheUnwritable, "The cache cannot be written, so debug files are unpacked or downloaded on every run. Set CHTRACE_CACHE_DIR to a folder with room.")
	}
	files, err := f.keepForNow(name, fill)
	if errors.Is(err, cache.ErrUnwritable) {
		err = fmt.Errorf("%w. Free some room, or set CHTRACE_CACHE_DIR or TMPDIR to a folder that has it", err)
	}
	return files, err
}

func (f *Finder) keepForNow(name string, fill func(*cache.Set) error) (_ []cache.File, err error) {
	if f.temporary == "" {
		if f.temporary, err = os.MkdirTemp("", "chtrace-"); err != nil {
			return nil, fmt.Errorf("%w: %w", cache.ErrUnwritable, err)
		}
	}
	return cache.At(f.temporary).Files(name, fill)
}
