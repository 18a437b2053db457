package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var errDown = errors.New("down")

// An outcome is what one step returns.
type outcome struct {
	result Result
	err    error
}

var (
	succeed   = outcome{}
	behind    = outcome{result: Result{Behind: true}}
	reconnect = outcome{result: Result{Reconnect: true}}
	fail      = outcome{err: errDown}
)

// A script says how the server behaves. The loop is stopped during the step after the last.
type script struct {
	interval     time.Duration
	steps        []outcome
	failConnects []int // by their number, from 1
	startErr     error
}

// run runs a loop on a fake clock. Its log has the time of each event, and
// the number of the connection that it used, as in "5s step 1".
func (s script) run(t *testing.T) (log []string, err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		start := time.Now()
		record := func(event string, detail any) {
			log = append(log, fmt.Sprint(time.Since(start), " ", event, " ", detail))
		}
		connects := 0
		err = Loop[int]{
			Interval: s.interval,
			Connect: func(context.Context) (int, func(), error) {
				connects++
				id := connects
				if slices.Contains(s.failConnects, id) {
					return 0, nil, errDown
				}
				record("open", id)
				return id, func() { record("close", id) }, nil
			},
			Start: func(_ context.Context, id int) error {
				record("start", id)
				return s.startErr
			},
			Step: func(ctx context.Context, id int) (Result, error) {
				if len(s.steps) == 0 {
					record("stop", id)
					stop()
					return Result{}, ctx.Err()
				}
				record("step", id)
				next := s.steps[0]
				s.steps = s.steps[1:]
				return next.result, next.err
			},
			OnOutage: func(_ error, wait time.Duration) { record("wait", wait) },
		}.Run(ctx)
	})
	return log, err
}

func TestLoop(t *testing.T) {
	t.Parallel()
	const second = time.Second
	for _, c := range []struct {
		name    string
		script  script
		want    string
		wantErr error
	}{
		{
			name:   "steps are an interval apart, unless the export is behind",
			script: script{interval: 5 * second, steps: []outcome{succeed, behind, behind, succeed}},
			want:   "0s open 1, 0s start 1, 0s step 1, 5s step 1, 5s step 1, 5s step 1, 10s stop 1, 10s close 1",
		},
		{
			name:   "a connection is replaced once it is over a minute old",
			script: script{interval: 30 * second, steps: []outcome{succeed, succeed, succeed, succeed, succeed}},
			want: "0s open 1, 0s start 1, 0s step 1, 30s step 1, 1m0s step 1, 1m30s step 1, 1m30s close 1, " +
				"2m0s open 2, 2m0s step 2, 2m30s stop 2, 2m30s close 2",
		},
		{
			name:   "a step may ask for a new connection",
			script: script{interval: second, steps: []outcome{reconnect}},
			want:   "0s open 1, 0s start 1, 0s step 1, 0s close 1, 1s open 2, 1s stop 2, 1s close 2",
		},
		{
			name:   "a failed step is tried again on a new connection, even if that fails at first",
			script: script{interval: second, steps: []outcome{succeed, fail}, failConnects: []int{2}},
			want: "0s open 1, 0s start 1, 0s step 1, 1s step 1, 1s wait 1s, 1s close 1, " +
				"2s wait 2s, 4s open 3, 4s stop 3, 4s close 3",
		},
		{
			name:    "a fatal error ends the loop",
			script:  script{interval: second, steps: []outcome{succeed, {err: fmt.Errorf("send: %w", Fatal(errDown))}}},
			want:    "0s open 1, 0s start 1, 0s step 1, 1s step 1, 1s close 1",
			wantErr: errDown,
		},
		{
			name:    "a failure to connect at first is no outage",
			script:  script{interval: second, failConnects: []int{1}},
			wantErr: errDown,
		},
		{
			name:    "a failure to start is no outage",
			script:  script{interval: second, startErr: errDown},
			want:    "0s open 1, 0s start 1, 0s close 1",
			wantErr: errDown,
		},
		{
			name:    "a failure of the first step is no outage",
			script:  script{interval: second, steps: []outcome{fail}},
			want:    "0s open 1, 0s start 1, 0s step 1, 0s close 1",
			wantErr: errDown,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			log, err := c.script.run(t)
			if got := strings.Join(log, ", "); got != c.want || !errors.Is(err, c.wantErr) {
				t.Errorf("\n got %s, and %v\nwant %s, and %v", got, err, c.want, c.wantErr)
			}
		})
	}
}

func TestBackOffDoublesToALimitAndEndsWithASuccess(t *testing.T) {
	t.Parallel()
	steps := []outcome{succeed, fail, fail, fail, fail, fail, succeed, fail}
	for interval, want := range map[time.Duration]string{
		5 * time.Second: "5s 10s 20s 30s 30s 5s",
		time.Minute:     "1m0s 1m0s 1m0s 1m0s 1m0s 1m0s",
	} {
		log, err := script{interval: interval, steps: steps}.run(t)
		var waits []string
		for _, line := range log {
			if _, wait, found := strings.Cut(line, " wait "); found {
				waits = append(waits, wait)
			}
		}
		if got := strings.Join(waits, " "); got != want || err != nil {
			t.Errorf("interval %v: waited %s, want %s; error %v", interval, got, want, err)
		}
	}
}

func TestStoppingEndsAPauseAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		closed := false
		err := Loop[int]{
			Interval: time.Hour,
			Connect:  func(context.Context) (int, func(), error) { return 0, func() { closed = true }, nil },
			Start:    func(context.Context, int) error { return nil },
			Step:     func(context.Context, int) (Result, error) { return Result{}, Fatal(nil) },
		}.Run(ctx)
		if err != nil || !closed || time.Since(start) != time.Second {
			t.Errorf("got %v after %v; closed: %v", err, time.Since(start), closed)
		}
	})
}

func TestASilentServerEndsARead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := ReadContext(t.Context())
		defer cancel()
		<-ctx.Done()
		if err := context.Cause(ctx); time.Since(start) != 5*time.Minute || !strings.Contains(err.Error(), "five minutes") {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
