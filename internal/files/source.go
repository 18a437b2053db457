// Package files turns input files into events: rows of trace_log, bundles and
// finished profiles. It hands the requests of Triton and OTLP files on as they are.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/content"
	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/rows"
)

// A Source reads the files at some paths, in order. The path "-" is stdin.
type Source []string

// Read implements [chtrace.Source].
func (paths Source) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	return Formatted{Paths: paths}.Read(ctx, sel, visit)
}

// Formatted is a Source whose files all have one format.
type Formatted struct {
	Paths  Source
	Format string // empty to recognise each file's
	// OnRequest gets the selected requests of Triton and OTLP files, and may
	// keep them. Without it, such files are refused.
	OnRequest func(*request.Request) error
}

// Read implements [chtrace.Source].
func (f Formatted) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	return f.read(ctx, sel, false, func(_ *rows.Row, e *chtrace.Event) error { return visit(e) })
}

// ReadRows is Read for a caller that copies rows rather than weighs them: it
// passes each row as it was written, and needs no column but the stack's.
func (f Formatted) ReadRows(ctx context.Context, sel chtrace.Selection, visit func(*rows.Row, *chtrace.Event) error) (*chtrace.Trace, error) {
	return f.read(ctx, sel, true, visit)
}

func (f Formatted) read(ctx context.Context, sel chtrace.Selection, copying bool, visit func(*rows.Row, *chtrace.Event) error) (*chtrace.Trace, error) {
	if err := cmp.Or(CheckFormat(f.Format), f.Paths.check()); err != nil {
		return nil, err
	}
	r := newReader(sel, copying, visit)
	r.onRequest = f.OnRequest
	for _, path := range f.Paths {
		if err := r.readFile(ctx, path, f.Paths.shortName(path), f.Format); err != nil {
			return nil, err
		}
	}
	if err := r.finishOTLP(ctx); err != nil {
		return nil, err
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
				return fmt.Errorf("%s is given twice, which would count its rows twice; name it once", content.Name(path))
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
	return content.Name(base)
}
