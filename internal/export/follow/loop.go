package follow

import (
	"context"
	"errors"
	"time"
)

const (
	// A connection knows only the replicas that it found when it opened.
	connectionLife = time.Minute
	longestPause   = 30 * time.Second
	readTimeout    = 5 * time.Minute
)

// Grace is how long a stopped follower waits for the answer to what it has sent, which it would otherwise send again.
const Grace = 2 * time.Second

// A Result says how a step ended.
type Result struct {
	// Behind asks for the next step at once.
	Behind bool
	// Reconnect asks for a new connection, which looks for absent replicas again.
	Reconnect bool
}

// A Loop polls a server through connections of type C.
type Loop[C any] struct {
	Interval time.Duration
	Connect  func(context.Context) (c C, disconnect func(), err error)
	// Start runs once, before the first step.
	Start func(context.Context, C) error
	// Step is tried again on a new connection after an error, unless that is [Fatal].
	Step func(context.Context, C) (Result, error)
	// OnOutage hears of each error that the loop outlives.
	OnOutage func(err error, wait time.Duration)
}

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks an error that a new connection cannot mend, such as a receiver's refusal. It keeps nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatal{err}
}

// Run polls until ctx ends, and then returns nil. A failure before the first
// step has succeeded is returned, since it is more likely a mistake than an outage.
func (l Loop[C]) Run(ctx context.Context) error {
	var c C
	var disconnect func()
	var opened time.Time
	drop := func() {
		if disconnect != nil {
			disconnect()
			disconnect = nil
		}
	}
	defer drop()
	worked, backOff := false, l.Interval
	for {
		var result Result
		var err error
		if disconnect == nil {
			c, disconnect, err = l.Connect(ctx)
			opened = time.Now()
		}
		if err == nil && !worked {
			err = l.Start(ctx, c)
		}
		if err == nil {
			result, err = l.Step(ctx, c)
		}
		_, isFatal := errors.AsType[fatal](err)
		wait := l.Interval
		switch {
		case ctx.Err() != nil:
			return nil
		case isFatal || err != nil && !worked:
			return err
		case err != nil:
			wait, backOff = backOff, max(l.Interval, min(2*backOff, longestPause))
			l.OnOutage(err, wait)
		default:
			worked, backOff = true, l.Interval
			if result.Behind {
				wait = 0
			}
		}
		if err != nil || result.Reconnect || time.Since(opened) > connectionLife {
			drop()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// ReadContext bounds one read, so that a server which has gone silent counts as an outage.
func ReadContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, readTimeout, errors.New("the server did not finish a read in five minutes"))
}
