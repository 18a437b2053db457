// Package otlp sends requests as OpenTelemetry spans, over HTTP or to a file.
//
// An [Export] reads requests, drops those that its [Gate] or its sampler refuses,
// encodes the spans of the rest, and passes them in batches to a [Sink]. It does so
// for a finite selection with [Export.Once], or continuously with [Export.Follow].
package otlp

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/export/sampling"
)

// An Export says what to send, and where. It serves one call of Once or Follow.
type Export struct {
	// Env gives the current time, and the folder of the input files.
	Env       env.Env
	Selection chtrace.Selection
	// Calls adds XRay calls to the requests, as spans.
	Calls bool
	// Anchor is when the first request of a Triton file is taken to have ended,
	// since Triton logs no dates. If it is zero, the file's modification time is used.
	Anchor time.Time

	Gate     Gate
	Sampling sampling.Options
	Encoder  Encoder
	Batching Batching
	Sink     Sink

	// Kept counts the requests that Once chose to send, and Sent the spans that the sink has taken.
	Kept, Sent int

	clockOffsets  map[string]int64 // by Triton file
	anchorNotices []chtrace.Notice
}

// A Gate lets every Nth request pass, up to a number of them, as Triton's trace settings rate
// and count do. A request with its caller's trace context always passes, and is not counted.
// State files hold a gate's counters.
type Gate struct {
	// Rate lets every Nth request pass, and none if it is zero.
	Rate int64 `json:"-"`
	// Count is the most requests that may pass. If it is negative, there is no limit.
	Count int64 `json:"-"`

	Seen   int64 `json:"met"`
	Passed int64 `json:"passed"`
}

// admit counts a request, and reports whether it passes.
func (g *Gate) admit(r *request.Request) bool {
	if r.Propagated {
		return true
	}
	g.Seen++
	isNth := g.Rate != 0 && g.Seen%g.Rate == 0
	limitReached := g.Count >= 0 && g.Passed >= g.Count
	if !isNth || limitReached {
		return false
	}
	g.Passed++
	return true
}

func (g *Gate) admitsAll() bool { return g.Rate == 1 && g.Count < 0 }

// Once sends a finite selection, and returns its trace with the export's own notices added.
// Under a budget it keeps every request in memory until the sampler has seen them all.
func (e *Export) Once(ctx context.Context, src request.Source) (trace *chtrace.Trace, err error) {
	err = e.Batching.run(ctx, e.send, func(enqueue enqueueFunc) (err error) {
		trace, err = e.enqueueSelection(ctx, src, enqueue)
		return err
	})
	return trace, err
}

// enqueueSelection reads the selection, and enqueues the requests that the gate and the sampler keep.
func (e *Export) enqueueSelection(ctx context.Context, src request.Source, enqueue enqueueFunc) (*chtrace.Trace, error) {
	var candidates []*request.Request
	var items []sampling.Item // one for each candidate
	trace, err := src.Read(ctx, e.Selection, request.Options{Calls: e.Calls}, func(r *request.Request) error {
		e.clockOffset(r) // a file's first request sets its offset, whether or not it is kept
		if !e.Gate.admit(r) {
			return nil
		}
		if !e.Sampling.Limited() {
			return e.enqueueRequest(r, enqueue)
		}
		candidates = append(candidates, r)
		items = append(items, sampling.ItemOf(r, e.Sampling))
		return nil
	})
	if err != nil {
		return nil, err
	}

	keep, samplerNotices, err := sampling.Select(items, e.Sampling)
	if err != nil {
		return nil, err
	}
	trace.Notices = slices.Concat(trace.Notices, e.anchorNotices, samplerNotices)
	for i, r := range candidates {
		if !keep[i] {
			continue
		}
		if err := e.enqueueRequest(r, enqueue); err != nil {
			return nil, err
		}
	}
	return trace, nil
}

func (e *Export) enqueueRequest(r *request.Request, enqueue enqueueFunc) error {
	e.Kept++
	for s := range r.Spans() {
		if err := enqueue(e.encode(r, s)); err != nil {
			return err
		}
	}
	return nil
}

func (e *Export) encode(r *request.Request, s *request.Span) Span {
	return e.Encoder.encode(r.TraceID, s, e.clockOffset(r))
}

// send passes a batch to the sink, and counts its spans.
func (e *Export) send(ctx context.Context, batch []Span) error {
	if err := e.Sink(ctx, batch); err != nil {
		return err
	}
	e.Sent += len(batch)
	return nil
}

// clockOffset returns the nanoseconds that turn a request's times into Unix times. Only
// Triton's need any. The first request of each file sets the file's offset, with a notice.
func (e *Export) clockOffset(r *request.Request) int64 {
	if r.Origin != request.Triton {
		return 0
	}
	if offset, known := e.clockOffsets[r.File]; known {
		return offset
	}
	anchor := e.anchorOf(r.File)
	_, end := r.Times()
	offset := anchor.UnixNano() - end
	if e.clockOffsets == nil {
		e.clockOffsets = map[string]int64{}
	}
	e.clockOffsets[r.File] = offset
	e.anchorNotices = append(e.anchorNotices, notice.New(notice.OTLPAnchored,
		"Triton logs no dates, so the first request of %s is taken to have ended at %s. "+
			"Durations and gaps are exact. Pass "+option.Anchor+" to choose the time.",
		r.File, anchor.UTC().Format(time.RFC3339)))
	return offset
}

// anchorOf returns the time at which the first request of a Triton file is taken to have ended.
func (e *Export) anchorOf(file string) time.Time {
	if !e.Anchor.IsZero() {
		return e.Anchor
	}
	if info, err := os.Stat(e.Env.Path(file)); err == nil {
		return info.ModTime()
	}
	return e.Env.Now() // the input is a pipe
}
