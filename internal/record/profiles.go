package record

import (
	"context"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/profile"
)

// Profiles reads each type of a saved recording, with CPU first if it has such samples.
func (o Options) Profiles(ctx context.Context, saved chtrace.Source, view *frames.View) ([]*profile.Profile, error) {
	options := profile.Options{View: view, Local: true}
	if len(o.Events) > 0 {
		options.Event = o.Events[0]
	}
	whole := chtrace.Selection{Detail: chtrace.QueryDetails}
	profiles, err := profile.ReadAll(ctx, saved, whole, options)
	// A query that only waited has no CPU samples.
	if empty := notice.IsEmpty(err); empty != nil && len(profile.TypesIn(empty.Trace)) > 0 {
		options.Type = profile.TypesIn(empty.Trace)[0]
		return profile.ReadAll(ctx, saved, whole, options)
	}
	return profiles, err
}
