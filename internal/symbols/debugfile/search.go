package debugfile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/notice"
)

const (
	debugSuffix = ".debug"
	// packagedPath is where, under the debug root, ClickHouse's -dbg package puts its file.
	// No build id links to it.
	packagedPath = "usr/bin/clickhouse" + debugSuffix
)

// searchDisk adds the files of this machine that have the build's id, until nothing is lacking.
func (f *Finder) searchDisk(b *Build) {
	if !searchable(b.ID) {
		return
	}
	root := cmp.Or(f.debugRoot, "/usr/lib/debug")
	var companions []string
	for _, file := range b.files {
		if !file.saved {
			companions = append(companions, companionPaths(file, root)...)
		}
	}
	f.addMatching(b, companions)
	f.addMatching(b, f.commonPaths(b.ID, root))
	f.addDeleted(b)
	f.addCached(b)
	f.notifyOfWrongCompanion(b, companions)
}

// addMatching adds those of the paths that hold a file of the build, until it is complete.
func (f *Finder) addMatching(b *Build, paths []string) {
	for _, path := range paths {
		if b.complete() {
			return
		}
		if found := f.candidate(path, path); found != nil && found.id == b.ID {
			b.add(found)
		}
	}
}

// addDeleted adds the build's files that an earlier search opened, and that no path leads to any more.
func (f *Finder) addDeleted(b *Build) {
	if b.complete() {
		return
	}
	var paths []string
	for path, file := range f.files {
		if file.id == b.ID && file.outlivedPath() {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, path := range paths {
		b.add(f.files[path])
	}
}

// addCached adds the build's files from earlier packages and downloads.
func (f *Finder) addCached(b *Build) {
	if b.complete() {
		return
	}
	if f.search.catalog == nil {
		f.search.catalog = f.store().Catalog()
	}
	for _, saved := range f.search.catalog.Tagged(b.ID) {
		if found := f.savedCandidate(saved); found != nil && found.id == b.ID {
			b.add(found)
		}
	}
}

// notifyOfWrongCompanion says so if a build lacks DWARF, and another build's lies where its own should.
func (f *Finder) notifyOfWrongCompanion(b *Build, companions []string) {
	if b.hasDWARF() {
		return
	}
	for _, path := range companions {
		if other := f.candidate(path, path); other != nil && other.grade == dwarf {
			f.notify(notice.New(notice.DebugFileSkipped,
				"%s was passed over: its build id is %s, and that of %s is %s.",
				path, cmp.Or(other.id, "missing"), b.Name, b.ID))
			return
		}
	}
}

// companionPaths lists where a binary's debug file is put by custom, and the other way round.
func companionPaths(of *file, root string) []string {
	places := []string{of.path}
	if target, err := filepath.EvalSymlinks(of.path); err == nil && target != of.path {
		places = append(places, target)
	}
	var paths []string
	for _, place := range places {
		dir, base := filepath.Split(place)
		absoluteDir, _ := filepath.Abs(dir) // on failure, the guess is merely wrong
		for _, name := range []string{base + debugSuffix, cmp.Or(of.debugLink, base+debugSuffix)} {
			paths = append(paths,
				filepath.Join(dir, name),
				filepath.Join(dir, ".debug", name),
				filepath.Join(root, absoluteDir, name))
		}
		paths = append(paths, strings.TrimSuffix(place, debugSuffix))
	}
	return paths
}

// commonPaths lists where any build's debug file may be: beside the given files, and under the debug root.
func (f *Finder) commonPaths(id, root string) []string {
	byID := filepath.Join(".build-id", id[:2], id[2:]+debugSuffix)
	var paths []string
	for _, given := range f.search.givenFiles {
		dir := filepath.Dir(given)
		paths = append(paths, filepath.Join(dir, byID))
		entries, _ := os.ReadDir(dir) // an unreadable folder offers nothing
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), debugSuffix) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return append(paths, filepath.Join(root, byID), filepath.Join(root, packagedPath))
}
