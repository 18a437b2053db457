package files

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/source/otlpjson"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// A reader holds what the files of one Read share.
type reader struct {
	sel      plan.Plan
	stdin    io.Reader
	filter   *plan.Filter
	visit    func(*rows.Row, *chtrace.Event) error
	copying  bool
	table    *intern.Table
	replicas map[string]*replica
	types    map[string]chtrace.Type // by the text in the rows
	scopes   map[*intern.Scope]*stacks
	samples  int64  // the CPU and Real samples that counts have stood for
	hostless string // a file whose rows have no hostname

	onRequest func(*request.Request) error
	otlp      otlpjson.Reader
}

func newReader(sel plan.Plan, copying bool, visit func(*rows.Row, *chtrace.Event) error) *reader {
	return &reader{
		sel: sel, filter: plan.NewFilter(sel.Selection), visit: visit, copying: copying, table: intern.New(),
		replicas: map[string]*replica{}, types: map[string]chtrace.Type{}, scopes: map[*intern.Scope]*stacks{},
	}
}

func (r *reader) readFile(ctx context.Context, path, name, format string) error {
	in, err := input.Open(ctx, path, r.stdin)
	if err != nil {
		return cmp.Or(ctx.Err(), unopened(path, err))
	}
	defer in.Close()
	kind := inputKindOf(in.Peek(), format)
	if err := r.filter.WithoutLog(); err != nil && (kind == nil || !kind.logged && !kind.requests) {
		return err
	}
	if kind == nil {
		err = r.readRows(ctx, in, name, format)
	} else {
		err = kind.read(ctx, r, in, name)
	}
	return cmp.Or(ctx.Err(), err)
}

func (r *reader) readRows(ctx context.Context, in *input.Stream, name, format string) error {
	file, err := rows.Open(ctx, in, format)
	if err != nil {
		return r.advise(in, err)
	}
	defer file.Close()
	var d *decoder
	for {
		row, err := file.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return r.advise(in, err)
		}
		if d == nil || d.header != row.Header {
			if d, err = newDecoder(r, name, row.Header); err != nil {
				return r.advise(in, file.Fail(err))
			}
		}
		event, err := d.decode(row)
		if d.rec.err != nil {
			return r.advise(in, file.FailRow(err))
		} else if err != nil {
			return r.advise(in, file.Fail(err))
		}
		if event != nil {
			if err := r.visit(row, event); err != nil {
				return err
			}
		}
	}
}

func (r *reader) finish() (*chtrace.Trace, error) {
	if r.hostless != "" {
		for _, name := range r.sel.Replicas {
			if r.replicas[name] == nil {
				return nil, fmt.Errorf("%s: %w; leave out "+option.Replica,
					r.hostless, lacks("hostname", fmt.Sprintf("selecting the replica %q", name)))
			}
		}
	}
	r.noticeChildren()
	return r.table.Finish(), nil
}

func (r *reader) assume(code notice.Code, format string, args ...any) {
	r.table.Notify(notice.New(code, format, args...))
}

func (r *reader) stacks(b intern.Build) *stacks {
	scope := r.table.Scope(b)
	s := r.scopes[scope]
	if s == nil {
		s = newStacks(r.table, scope)
		r.scopes[scope] = s
	}
	return s
}

func (r *reader) parseType(text []byte) chtrace.Type {
	t, ok := r.types[string(text)]
	if !ok {
		t, _ = chtrace.ParseType(string(text))
		r.types[string(text)] = t
	}
	return t
}
