package otlp

import (
	"context"
	"time"
)

// largestBatch, in bytes, stays under the 4 MiB that many receivers allow.
const largestBatch = 3 << 20

// A Sink returns nil once a batch is safe with it.
type Sink func(ctx context.Context, batch []Span) error

// Batching has the settings of OpenTelemetry's batch processor.
type Batching struct {
	Queue, Batch int
	// Delay is how long a span may wait for its batch to fill. Zero is no limit.
	Delay time.Duration
}

// pump runs produce beside a sender that passes one batch at a time to the sink.
// While the queue is full, add waits. It returns nil once the sink has every span.
func (b Batching) pump(ctx context.Context, sink Sink, produce func(add func(Span) error) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	queue, done := make(chan Span, b.Queue), make(chan struct{})
	go func() {
		defer close(done)
		if err := b.drain(ctx, queue, sink); err != nil {
			fail(err)
		}
	}()
	err := produce(func(s Span) error {
		select {
		case queue <- s:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	if err != nil {
		fail(err)
	}
	close(queue)
	<-done
	return context.Cause(ctx)
}

func (b Batching) drain(ctx context.Context, queue <-chan Span, sink Sink) error {
	var batch []Span
	var size int
	var deadline <-chan time.Time
	send := func() error {
		full := batch
		batch, size, deadline = nil, 0, nil
		if len(full) == 0 || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return sink(ctx, full)
	}
	for {
		select {
		case s, open := <-queue:
			if !open {
				return send()
			}
			if size+s.size > largestBatch {
				if err := send(); err != nil {
					return err
				}
			}
			if len(batch) == 0 && b.Delay > 0 {
				deadline = time.After(b.Delay)
			}
			if batch, size = append(batch, s), size+s.size; len(batch) < b.Batch {
				continue
			}
		case <-deadline:
		}
		if err := send(); err != nil {
			return err
		}
	}
}
