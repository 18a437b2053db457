package debugfile

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/symbolize"
)

// A Build is the files of one build id, or one file that has no id.
type Build struct {
	ID   string // lowercase hex, or ""
	Name string // its first file, as the user knows it; PACKAGE:MEMBER inside a package

	finder       *Finder
	files        []*file // best first; a download can join on the first use of a build from a directory
	code         *file   // the first file that has the instructions, or nil
	askedServers bool
}

func (b *Build) add(f *file) {
	if slices.ContainsFunc(b.files, f.sameAs) {
		return
	}
	b.Name = cmp.Or(b.Name, f.name)
	if b.code == nil && f.hasCode {
		b.code = f
	}
	b.files = append(b.files, f)
	slices.SortStableFunc(b.files, func(x, y *file) int { return cmp.Compare(y.grade, x.grade) })
}

func (b *Build) hasDWARF() bool { return len(b.files) > 0 && b.files[0].grade == dwarf }

// complete reports whether no further file could add anything.
func (b *Build) complete() bool { return b.code != nil && b.hasDWARF() }

// lookupOrder returns the files to ask about an address: the best one, and then the best of a lower
// grade, which may have a symbol table that the first lacks.
func (b *Build) lookupOrder() []*file {
	best := b.files[0]
	for _, f := range b.files {
		if f.grade < best.grade {
			return []*file{best, f}
		}
	}
	return []*file{best}
}

// keepOpen opens the files that the build may read, so that they still serve once they are deleted.
// A failure is left for the read that needs the file to report.
func (b *Build) keepOpen() {
	for _, f := range append(b.lookupOrder(), b.code) {
		if f != nil {
			_ = f.open()
		}
	}
}

// prepare asks the debuginfod servers for what the build lacks, and opens its files.
func (b *Build) prepare(ctx context.Context) error {
	if err := b.finder.searchServers(ctx, b); err != nil {
		return err
	}
	b.keepOpen()
	return nil
}

// Files returns the build's file with the instructions, and its best file for symbols and DWARF.
// If none has the instructions, both are the latter. They belong to the Finder. A later search
// returns the same handles for as long as the files are unchanged.
func (b *Build) Files() (code, debug *os.File, err error) {
	best := b.files[0]
	withCode := cmp.Or(b.code, best)
	for _, f := range []*file{withCode, best} {
		if err := f.open(); err != nil {
			return nil, nil, fmt.Errorf("cannot read %s: %w", f.path, err)
		}
	}
	return withCode.handle, best.handle, nil
}

// Lookup returns the frames at each ELF virtual address, innermost first, or nil where there are none.
// Equal addresses share one slice.
func (b *Build) Lookup(ctx context.Context, addresses []uint64) ([][]symbolize.Frame, error) {
	if err := b.prepare(ctx); err != nil {
		return nil, err
	}
	best := b.files[0]
	pending := slices.Clone(addresses)
	slices.Sort(pending)
	pending = slices.Compact(pending)
	doing := "Looking up " + human.Count(len(pending), "address") + " in " + filepath.Base(best.name)
	defer progress.Step(ctx, doing, nil)()

	known := map[uint64][]symbolize.Frame{}
	for _, f := range b.lookupOrder() {
		pending = slices.DeleteFunc(pending, func(address uint64) bool { return known[address] != nil })
		answers, err := b.lookupIn(ctx, f, pending)
		if err != nil {
			return nil, err
		}
		for i, frames := range answers {
			if len(frames) > 0 {
				known[pending[i]] = frames
			}
		}
	}
	found := make([][]symbolize.Frame, len(addresses))
	for i, address := range addresses {
		found[i] = known[address]
	}
	return found, b.notifyIfUnsupported(ctx, best)
}
