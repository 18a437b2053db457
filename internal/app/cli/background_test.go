package cli

import (
	"context"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
)

// A job is a command that runs in the background of a shell. One that outlives its test is interrupted.
type job struct {
	t              testing.TB
	stdout, stderr lockedBuffer
	interrupt      context.CancelFunc // does what Ctrl-C does
	ended          chan struct{}
	status         int
}

// jobPatience is how long a test waits for a job. Only a failing test waits so long.
const jobPatience = 2 * time.Minute

// start begins a command line, and does not wait for it.
func (s *shell) start(args ...string) *job {
	j := &job{t: s.t}
	j.begin(s.Env, args, &j.stderr)
	return j
}

// begin runs a command line in a goroutine, with its messages going to stderr.
func (j *job) begin(e env.Env, args []string, stderr io.Writer) {
	var ctx context.Context
	ctx, j.interrupt = context.WithCancel(j.t.Context())
	j.ended = make(chan struct{})
	go func() {
		defer close(j.ended)
		j.status = Run(ctx, e, args, &j.stdout, stderr)
	}()
	j.t.Cleanup(func() { <-j.ended })
}

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// await waits until a condition holds. The test ends if the job does so first.
func (j *job) await(what string, done func() bool) {
	j.t.Helper()
	deadline := time.Now().Add(jobPatience)
	for {
		hopeless := j.hasEnded() || time.Now().After(deadline)
		if done() {
			return
		}
		if hopeless {
			j.t.Fatalf("waited in vain for %s\n%s", what, &j.stderr)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// said reports whether the job's messages so far contain a text.
func (j *job) said(text string) bool { return strings.Contains(j.stderr.String(), text) }

// awaitSaid waits until the job's messages contain a text.
func (j *job) awaitSaid(text string) {
	j.t.Helper()
	j.await(strconv.Quote(text), func() bool { return j.said(text) })
}

// wait waits for the job to end.
func (j *job) wait() outcome {
	j.t.Helper()
	j.await("the end", j.hasEnded)
	got := outcome{j.stdout.String(), j.stderr.String(), j.status}
	if names := option.Mentioned(got.stderr); names != nil {
		j.t.Errorf("chtrace printed the placeholders of %q in place of their flags", names)
	}
	return got
}

// stop interrupts a job that runs until Ctrl-C, and checks that it ends well.
func (j *job) stop() outcome {
	j.t.Helper()
	j.interrupt()
	got := j.wait()
	if got.status != 0 {
		j.t.Errorf("after Ctrl-C: status %d\n%s", got.status, got.stderr)
	}
	return got
}

// A stoppedClock tells the time that it was last set to. A follower reads nothing more until it is moved.
type stoppedClock struct{ now atomic.Pointer[time.Time] }

// stopClock gives the shell a clock that stands at a time.
func (s *shell) stopClock(at time.Time) *stoppedClock {
	clock := &stoppedClock{}
	clock.set(at)
	s.Clock = func() time.Time { return *clock.now.Load() }
	return clock
}

func (c *stoppedClock) set(at time.Time) { c.now.Store(&at) }
