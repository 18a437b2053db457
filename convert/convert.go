// Package convert turns the rows of a [chtrace.Source] into a pprof profile or a timeline.
package convert

import (
	"context"
	"io"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/profile"
	"github.com/chtrace/chtrace/internal/timeline"
)

// Options adjust a conversion. The zero value gives a CPU profile with short names.
type Options struct {
	// Type is the trace type of a profile.
	Type chtrace.Type
	// Labels adds query or thread labels to a profile's samples.
	Labels chtrace.Detail
	// Period overrides the profiler's period, which a dump does not record.
	Period time.Duration
	// FullNames keeps parameters and template arguments.
	FullNames bool
	// RawFrames keeps the profiler's own frames.
	RawFrames bool
}

func (o Options) view() *frames.View {
	return &frames.View{FullNames: o.FullNames, RawFrames: o.RawFrames}
}

// Pprof reads a selection as a profile. It fails if there are no rows of the type.
// The selection's Types and Detail are ignored.
func Pprof(ctx context.Context, src chtrace.Source, sel chtrace.Selection, o Options) (*pprof.Profile, []chtrace.Notice, error) {
	p, err := profile.Read(ctx, src, sel, profile.Options{Type: o.Type, Labels: o.Labels, Period: o.Period, View: o.view()})
	if err != nil {
		return nil, nil, err
	}
	return p.Pprof(), p.Notices, nil
}

// ChromeTrace writes a selection's timeline in Chrome's trace event format,
// for Perfetto and speedscope. It fails if there is nothing to show.
func ChromeTrace(ctx context.Context, w io.Writer, src chtrace.Source, sel chtrace.Selection, o Options) ([]chtrace.Notice, error) {
	t, err := timeline.Read(ctx, src, sel, timeline.Options{View: o.view()})
	if err != nil {
		return nil, err
	}
	if t.Empty() {
		return nil, &notice.EmptyError{Type: chtrace.Instrumentation, Trace: t.Trace}
	}
	return t.Notices, t.WriteChrome(w)
}
