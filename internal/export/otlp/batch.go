package otlp

import (
	"context"
	"time"
)

// maxBatchBytes stays under the 4 MiB that many receivers allow.
const maxBatchBytes = 3 << 20

// A Sink takes a batch of spans. It returns nil once the batch need not be sent again.
type Sink func(ctx context.Context, batch []Span) error

// Batching has the settings of OpenTelemetry's batch processor.
type Batching struct {
	// Queue is the most spans that may wait to be sent, and Batch the most in one batch.
	Queue, Batch int
	// Delay is how long a span may wait for its batch to fill. Zero is no limit.
	Delay time.Duration
}

// An enqueueFunc adds a span to the queue, and waits while that is full. It fails once sending has failed.
type enqueueFunc func(Span) error

// run calls produce, while another goroutine passes the spans that it enqueues to the sink,
// one batch at a time. It returns nil once the sink has every span, or else the first error.
func (b Batching) run(ctx context.Context, sink Sink, produce func(enqueueFunc) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	queue := make(chan Span, b.Queue)
	senderDone := make(chan struct{})
	go func() {
		defer close(senderDone)
		sender := batchSender{Batching: b, sink: sink}
		if err := sender.drain(ctx, queue); err != nil {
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
	<-senderDone
	return context.Cause(ctx)
}

// A batchSender collects spans into a batch, and sends that when it is full or its delay is over.
type batchSender struct {
	Batching
	sink Sink

	spans     []Span
	bytes     int
	delayOver <-chan time.Time // nil while the batch is empty, or if there is no delay
}

// drain sends the spans of the queue until that is closed.
func (s *batchSender) drain(ctx context.Context, queue <-chan Span) error {
	for {
		var err error
		select {
		case span, open := <-queue:
			if !open {
				return s.flush(ctx)
			}
			err = s.add(ctx, span)
		case <-s.delayOver:
			err = s.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *batchSender) add(ctx context.Context, span Span) error {
	if s.bytes+span.size > maxBatchBytes {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	if len(s.spans) == 0 && s.Delay > 0 {
		s.delayOver = time.After(s.Delay)
	}
	s.spans = append(s.spans, span)
	s.bytes += span.size
	if len(s.spans) >= s.Batch {
		return s.flush(ctx)
	}
	return nil
}

// flush sends the batch, unless it is empty or ctx has ended, and starts a new one.
func (s *batchSender) flush(ctx context.Context) error {
	batch := s.spans
	s.spans = nil
	s.bytes = 0
	s.delayOver = nil
	if len(batch) == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.sink(ctx, batch)
}
