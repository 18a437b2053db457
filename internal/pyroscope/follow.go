package pyroscope

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/follow"
	"github.com/chtrace/chtrace/internal/notice"
)

const (
	// longestRead bounds what a follower that is behind holds in memory.
	longestRead = 5 * time.Minute
	// longestOwed is how long an absent replica is waited for. Its profiles are then still younger than maxAge.
	longestOwed = 45 * time.Minute
)

// A State is how far a follower has come. Its times are starts of intervals.
type State struct {
	// Done is the time before which every replica's rows were accepted.
	Done time.Time `json:"done"`
	// Next is where the next read starts. It is past Done while a replica is absent.
	Next time.Time `json:"next"`
	// Sent lists the accepted parts from Done on, by the Unix nanosecond of their interval.
	Sent map[int64][]string `json:"sent,omitempty"`
}

// A Follower pushes each interval once it is older than Lag.
type Follower struct {
	Options
	Selection chtrace.Selection
	Lag       time.Duration
	Client    *Client
	State     State
	Save      func(*State) error
}

// Step reads and pushes the next intervals that are complete at a time.
func (f *Follower) Step(ctx context.Context, src chtrace.Source, now time.Time) (result follow.Result, notices []chtrace.Notice, err error) {
	s := &f.State
	end := f.Floor(now.Add(-f.Lag))
	if limit := f.Floor(s.Next.Add(max(longestRead, f.Interval))); end.After(limit) {
		end, result.Behind = limit, true
	}
	if !end.After(s.Next) {
		return result, nil, nil
	}
	w, err := f.read(ctx, src, end)
	if err != nil {
		return result, nil, err
	}
	err = w.Pushes(func(p Part) bool { return slices.Contains(s.Sent[p.Start.UnixNano()], p.ID) }, func(parts []Part) error {
		if err := f.Client.Push(ctx, parts); err != nil {
			return err
		}
		if s.Sent == nil {
			s.Sent = map[int64][]string{}
		}
		for _, p := range parts {
			s.Sent[p.Start.UnixNano()] = append(s.Sent[p.Start.UnixNano()], p.ID)
		}
		return f.Save(s)
	})
	notices = append(w.Notices, f.Client.Notices()...)
	if err != nil {
		return result, notices, follow.Fatal(err)
	}

	switch {
	case follow.Absence(w.Notices) != nil:
		s.Next, result.Reconnect = end, true
		if oldest := f.Floor(end.Add(-longestOwed)); s.Done.Before(oldest) {
			s.Done = oldest
			notices = append(notices, notice.Missing("profiles-given-up", "A replica has been absent for over 45 minutes. Its rows from before the last 45 will not be pushed."))
		}
	case s.Next.After(s.Done): // the absent replica is back
		s.Next, result.Behind = s.Done, true
	default:
		s.Done, s.Next = end, end
	}
	maps.DeleteFunc(s.Sent, func(start int64, _ []string) bool { return start < s.Done.UnixNano() })
	return result, notices, follow.Fatal(f.Save(s))
}

func (f *Follower) read(ctx context.Context, src chtrace.Source, end time.Time) (*Window, error) {
	ctx, cancel := follow.ReadContext(ctx)
	defer cancel()
	sel := f.Selection
	sel.Since, sel.Until, sel.NoFlush = f.State.Next, end.Add(-time.Nanosecond), true
	w, err := Read(ctx, src, sel, f.Options)
	if empty := notice.IsEmpty(err); empty != nil {
		w = &Window{Notices: empty.Trace.Notices}
	} else if err != nil {
		return nil, err
	}
	// A part is pushed only once, so it must be whole.
	if i := slices.IndexFunc(w.Notices, func(n chtrace.Notice) bool { return n.Code == "rows-vanished" }); i >= 0 {
		return nil, errors.New(w.Notices[i].Message)
	}
	return w, nil
}
