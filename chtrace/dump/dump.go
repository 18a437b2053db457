// Package dump reads system.trace_log rows that were exported to files.
package dump

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/rows"
)

// Files returns a source that streams the files in order. The path "-" is
// stdin, which can be read only once.
//
// A file is TSVWithNames, TSVWithNamesAndTypes or JSONEachRow, plain or
// compressed with gzip or zstd, whatever its name. It needs a trace or a
// symbols column, and those that the selection uses.
//
// Files have no query_log, so periods are unknown, child queries are not
// followed, and a selection by Last, Match, QueryHashes or OnlyChildren fails.
func Files(paths ...string) chtrace.Source { return files(slices.Clone(paths)) }

type files []string

func (paths files) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	if err := paths.check(); err != nil {
		return nil, err
	}
	r, err := newReader(sel, visit)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := r.readFile(ctx, path, paths.shortName(path)); err != nil {
			return nil, err
		}
	}
	return r.finish()
}

func (paths files) check() error {
	if len(paths) == 0 {
		return errors.New("no dump file was named")
	}
	infos := make([]os.FileInfo, len(paths))
	for i, path := range paths {
		if path != "-" {
			infos[i], _ = os.Stat(path) // opening the file reports the error
		}
		for j := range i {
			if paths[j] == path || os.SameFile(infos[j], infos[i]) {
				return fmt.Errorf("%s is given twice, which would count its rows twice; name it once", rows.Name(path))
			}
		}
	}
	return nil
}

// shortName leaves out a file's folder, unless only that tells it from another.
func (paths files) shortName(path string) string {
	base := filepath.Base(path)
	if slices.ContainsFunc(paths, func(p string) bool { return p != path && filepath.Base(p) == base }) {
		return path
	}
	return rows.Name(base)
}
