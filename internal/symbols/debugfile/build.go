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
	ID        string // lowercase hex, or ""
	Name      string // its first file, as the user knows it; PACKAGE:MEMBER inside a package
	CodePath  string // a file that has the instructions, or ""
	DebugPath string // the best file for symbols and DWARF; it can improve on the first use of a build from a directory

	finder *Finder
	files  []*file // best first
	asked  bool    // debuginfod servers have been asked
}

func (b *Build) add(f *file) {
	if slices.ContainsFunc(b.files, func(known *file) bool { return os.SameFile(known.info, f.info) }) {
		return
	}
	b.Name = cmp.Or(b.Name, f.name)
	if f.code {
		b.CodePath = cmp.Or(b.CodePath, f.path)
	}
	b.files = append(b.files, f)
	slices.SortStableFunc(b.files, func(x, y *file) int { return cmp.Compare(y.grade, x.grade) })
	b.DebugPath = b.files[0].path
}

func (b *Build) complete() bool { return b.CodePath != "" && b.files[0].grade == dwarf }

// sources returns the files to ask, in order: the best one, and then the best of a lower grade,
// which may have a symbol table that the first lacks.
func (b *Build) sources(ctx context.Context) ([]*file, error) {
	if err := b.finder.searchServers(ctx, b); err != nil {
		return nil, err
	}
	best := b.files[0]
	if i := slices.IndexFunc(b.files, func(f *file) bool { return f.grade < best.grade }); i >= 0 {
		return []*file{best, b.files[i]}, nil
	}
	return []*file{best}, nil
}

func (b *Build) open(f *file) (*symbolize.File, error) {
	if f.reader == nil {
		reader, err := symbolize.Open(f.path)
		if err != nil {
			return nil, err
		}
		if reader.BuildID() != f.id {
			reader.Close()
			return nil, fmt.Errorf("%s was replaced by another build while it was in use. Try again", f.name)
		}
		f.reader = reader
	}
	return f.reader, nil
}

// Lookup returns the frames at each ELF virtual address, innermost first, or nil where there are none.
// Equal addresses share one slice.
func (b *Build) Lookup(ctx context.Context, addresses []uint64) ([][]symbolize.Frame, error) {
	sources, err := b.sources(ctx)
	if err != nil {
		return nil, err
	}
	distinct := slices.Clone(addresses)
	slices.Sort(distinct)
	distinct = slices.Compact(distinct)
	defer progress.Step(ctx, "Looking up "+human.Count(len(distinct), "address")+" in "+filepath.Base(sources[0].name), nil)()
	known := map[uint64][]symbolize.Frame{}
	for _, source := range sources {
		distinct = slices.DeleteFunc(distinct, func(address uint64) bool { return known[address] != nil })
		answers, err := b.lookupIn(ctx, source, distinct)
		if err != nil {
			return nil, err
		}
		for i, frames := range answers {
			if len(frames) > 0 {
				known[distinct[i]] = frames
			}
		}
	}
	found := make([][]symbolize.Frame, len(addresses))
	for i, address := range addresses {
		found[i] = known[address]
	}
	return found, b.noteUnsupported(ctx, sources[0])
}
