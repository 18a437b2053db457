package record

import (
	"context"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/app/inspect"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// Profiles reads each type of a saved recording, with CPU first if it has such samples.
// The spec says how functions are named.
func (o Options) Profiles(ctx context.Context, saved *inspect.Inspector, spec inspect.Spec) ([]*profile.Profile, error) {
	if len(o.Events) > 0 {
		// An event alone would ask for its profile first.
		spec.Types = []chtrace.Type{chtrace.CPU}
		spec.Weights.Event = o.Events[0]
	}
	profiles, err := saved.Profiles(ctx, spec)
	// A query that only waited has no CPU samples.
	if empty := notice.IsEmpty(err); empty != nil && len(profile.TypesIn(empty.Trace)) > 0 {
		spec.Types = profile.TypesIn(empty.Trace)[:1]
		return saved.Profiles(ctx, spec)
	}
	return profiles, err
}
