package inspect

import (
	"context"
	"errors"

	"github.com/chtrace/chtrace/internal/analysis/querylist"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/source/bundle"
	"github.com/chtrace/chtrace/internal/source/files"
	"github.com/chtrace/chtrace/internal/source/refill"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// Queries lists the queries and background jobs that have selected rows.
func (in *Inspector) Queries(ctx context.Context, spec Spec, o querylist.Options) (*querylist.List, error) {
	// The list shows no frame, so no name is looked up.
	list, err := querylist.Read(ctx, in.rows(), spec.Selection, o)
	if err != nil {
		return nil, in.Failure(err)
	}
	list.Notices = in.wording.Notices(list.Notices)
	return list, nil
}

// Bundle collects everything about the selection. It succeeds even if there is
// nothing: see [bundle.Draft.WhyEmpty]. The caller must close the draft.
func (in *Inspector) Bundle(ctx context.Context, spec Spec) (*bundle.Draft, error) {
	draft, err := bundle.Collect(ctx, in.Rows(), spec.Selection)
	if err != nil {
		return nil, in.Failure(err)
	}
	return draft, nil
}

// Symbolize copies the selected rows of dump files, with the names of their frames filled in.
// The notices are in the copy's Trace. The caller must close the copy.
func (in *Inspector) Symbolize(ctx context.Context, spec Spec, encoding rows.Encoding) (*refill.Copy, error) {
	dumps, ok := in.input.Source.(files.Source)
	if !ok {
		return nil, errors.New("only the rows of dump files can be copied")
	}
	copied, err := refill.Read(ctx, dumps, spec.Selection, encoding)
	if err != nil {
		return nil, in.Failure(err)
	}
	for _, resolver := range in.resolvers {
		if err := resolver.Resolve(ctx, copied.Trace); err != nil {
			copied.Close()
			return nil, in.Failure(err)
		}
	}
	copied.Trace.Notices = append(copied.Trace.Notices, frames.Notices(copied.Trace)...)
	in.wording.Trace(copied.Trace)
	return copied, nil
}
