package otlp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestABatchIsSentWhenItIsFullOrOld(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		batching Batching
		spanSize int
		want     []string // for five spans, three seconds apart
	}{
		{"full of spans", Batching{Queue: 8, Batch: 2}, 1, []string{"2 at 3s", "2 at 9s", "1 at 15s"}},
		{"full of bytes", Batching{Queue: 8, Batch: 8}, maxBatchBytes / 3, []string{"3 at 9s", "2 at 15s"}},
		{"old", Batching{Queue: 8, Batch: 8, Delay: 7 * time.Second}, 1, []string{"3 at 7s", "2 at 15s"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			var got []string
			sink := func(_ context.Context, batch []Span) error {
				got = append(got, fmt.Sprint(len(batch), " at ", time.Since(start)))
				return nil
			}
			err := c.batching.run(t.Context(), sink, func(enqueue enqueueFunc) error {
				for range 5 {
					if err := enqueue(Span{size: c.spanSize}); err != nil {
						return err
					}
					time.Sleep(3 * time.Second)
				}
				return nil
			})
			if err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
			}
		})
	}
}

func TestAFullQueuePausesTheReaderUntilSendingFails(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		slowRefusal := func(context.Context, []Span) error {
			time.Sleep(time.Minute)
			return errRefused
		}
		enqueued := 0
		err := Batching{Queue: 4, Batch: 2}.run(t.Context(), slowRefusal, func(enqueue enqueueFunc) error {
			for ; enqueued < 100; enqueued++ {
				if err := enqueue(Span{}); err != nil {
					return err
				}
			}
			return nil
		})
		if !errors.Is(err, errRefused) || enqueued != 4+2 {
			t.Errorf("got %v after %d spans, want the refusal after one batch and a full queue", err, enqueued)
		}
	})
}
