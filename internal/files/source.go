// Package files turns the rows of dump files into events.
package files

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

// A Source reads the files at some paths, in order. The path "-" is stdin.
type Source []string

// Read implements [chtrace.Source].
func (paths Source) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	return paths.read(ctx, sel, false, func(_ *rows.Row, e *chtrace.Event) error { return visit(e) })
}

// ReadRows is Read for a caller that copies rows rather than weighs them: it
// passes each row as it was written, and needs no column but the stack's.
func (paths Source) ReadRows(ctx context.Context, sel chtrace.Selection, visit func(*rows.Row, *chtrace.Event) error) (*chtrace.Trace, error) {
	return paths.read(ctx, sel, true, visit)
}

func (paths Source) read(ctx context.Context, sel chtrace.Selection, copying bool, visit func(*rows.Row, *chtrace.Event) error) (*chtrace.Trace, error) {
	if err := paths.check(); err != nil {
		return nil, err
	}
	r, err := newReader(sel, copying, visit)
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

func (paths Source) check() error {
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
func (paths Source) shortName(path string) string {
	base := filepath.Base(path)
	if slices.ContainsFunc(paths, func(p string) bool { return p != path && filepath.Base(p) == base }) {
		return path
	}
	return rows.Name(base)
}
