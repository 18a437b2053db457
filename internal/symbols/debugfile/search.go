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
	suffix = ".debug"
	// packaged is where, under the debug root, ClickHouse's -dbg package puts its file. No build id links to it.
	packaged = "usr/bin/clickhouse" + suffix
)

// searchDisk adds the files of this machine that have the build's id, until nothing is lacking.
func (f *Finder) searchDisk(b *Build) {
	if !searchable(b.ID) {
		return
	}
	root := cmp.Or(f.debugRoot, "/usr/lib/debug")
	byID := filepath.Join(".build-id", b.ID[:2], b.ID[2:]+suffix)
	var own, others []string
	for _, file := range b.files {
		if !file.kept {
			own = append(own, companions(file, root)...)
		}
	}
	for _, path := range f.onDisk {
		dir := filepath.Dir(path)
		others = append(others, filepath.Join(dir, byID))
		entries, _ := os.ReadDir(dir) // an unreadable folder offers nothing
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), suffix) {
				others = append(others, filepath.Join(dir, entry.Name()))
			}
		}
	}
	stray := ""
	for i, path := range slices.Concat(own, others, []string{filepath.Join(root, byID), filepath.Join(root, packaged)}) {
		if b.complete() {
			return
		}
		if found := f.candidate(path, path); found != nil && found.id == b.ID {
			b.add(found)
		} else if found != nil && i < len(own) && found.grade == dwarf && stray == "" {
			stray = path
		}
	}
	if !b.complete() {
		if f.catalog == nil {
			f.catalog = f.store().Catalog()
		}
		for _, kept := range f.catalog.Tagged(b.ID) {
			if found := f.keptFile(kept, kept.Label); found != nil && found.id == b.ID {
				b.add(found)
			}
		}
	}
	if stray != "" && b.files[0].grade < dwarf {
		f.note(notice.DebugFileSkipped, "%s was passed over: its build id is %s, and that of %s is %s.", stray, cmp.Or(f.inspected[stray].id, "missing"), b.Name, b.ID)
	}
}

// companions lists where a binary's debug file is put by custom, and the other way round.
func companions(of *file, root string) (paths []string) {
	places := []string{of.path}
	if target, err := filepath.EvalSymlinks(of.path); err == nil && target != of.path {
		places = append(places, target)
	}
	for _, place := range places {
		dir, base := filepath.Split(place)
		absolute, _ := filepath.Abs(dir) // on failure, the guess is merely wrong
		for _, name := range []string{base + suffix, cmp.Or(of.link, base+suffix)} {
			paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, suffix, name), filepath.Join(root, absolute, name))
		}
		paths = append(paths, strings.TrimSuffix(place, suffix))
	}
	return paths
}
