package otlp

import (
	"context"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/export/sampling"
)

// An Export says what to send, and where.
type Export struct {
	Selection chtrace.Selection
	Calls     bool
	Gate      Gate
	Sampling  sampling.Options
	Encoder   Encoder
	Batching  Batching
	Sink      Sink

	// Kept counts requests, and Sent the spans that the sink has taken.
	Kept, Sent int
}

func (e *Export) send(ctx context.Context, batch []Span) error {
	if err := e.Sink(ctx, batch); err != nil {
		return err
	}
	e.Sent += len(batch)
	return nil
}

// Once sends a finite selection. Under a budget it holds every request until all are ranked.
func (e *Export) Once(ctx context.Context, src request.Source) (t *chtrace.Trace, err error) {
	err = e.Batching.pump(ctx, e.send, func(add func(Span) error) error {
		keep := func(r *request.Request) error {
			e.Kept++
			for s := range r.Spans() {
				if err := add(e.Encoder.encode(r, s)); err != nil {
					return err
				}
			}
			return nil
		}
		var held []*request.Request
		var items []sampling.Item
		t, err = src.Read(ctx, e.Selection, request.Options{Calls: e.Calls}, func(r *request.Request) error {
			e.Encoder.shift(r) // so that the anchor does not depend on what is kept
			if !e.Gate.pass(r.Propagated) {
				return nil
			}
			if !e.Sampling.Limited() {
				return keep(r)
			}
			held, items = append(held, r), append(items, sampling.ItemOf(r, e.Sampling))
			return nil
		})
		if err != nil {
			return err
		}
		t.Notices = slices.Concat(t.Notices, e.Encoder.notices)
		if len(held) == 0 {
			return nil
		}
		chosen, notices, err := sampling.Select(items, e.Sampling)
		t.Notices = append(t.Notices, notices...)
		for i := 0; err == nil && i < len(held); i++ {
			if chosen[i] {
				err = keep(held[i])
			}
		}
		return err
	})
	return t, err
}
