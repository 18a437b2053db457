package pyroscope

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/export/follow"
)

const (
	// longestRead bounds what a follower that is behind holds in memory.
	longestRead = 5 * time.Minute
	// longestOwed is how long an absent replica is waited for. Its profiles are then still younger than maxAge.
	longestOwed = 45 * time.Minute
)

// A state is how far a follower has come. Its times are starts of intervals,
// and its maps are by the Unix nanosecond of an interval from Done on.
type state struct {
	// Done is the time before which every replica's rows were accepted.
	Done time.Time `json:"done"`
	// Next is where the next read starts. It is past Done while a replica is absent.
	Next time.Time `json:"next"`
	// Sent lists the accepted parts.
	Sent map[int64][]string `json:"sent,omitempty"`
	// Whole lists the replicas whose every part was accepted. Parts would not do for that: a
	// child query's rows move to another series when its initiator's replica is back.
	Whole map[int64][]string `json:"whole,omitempty"`
}

// Valid implements [follow.State].
func (s state) Valid() bool { return s.Done.Unix() >= 0 && !s.Next.Before(s.Done) }

func (s *state) has(p part) bool {
	return slices.Contains(s.Sent[p.Start.UnixNano()], p.ID) || s.hasWhole(p.Series)
}

func (s *state) hasWhole(of *Series) bool {
	return slices.Contains(s.Whole[of.Start.UnixNano()], of.Labels["replica"])
}

// A Follower pushes each interval once it is older than a lag.
type Follower struct {
	Options
	selection chtrace.Selection
	lag       time.Duration
	client    *Client
	file      *follow.File[state]
	state     *state
	uncounted []pushed
}

// Follow continues from a state file, or else starts at the selection's Since or now. The caller must call Close.
func (c *Client) Follow(path string, owner follow.Owner, sel chtrace.Selection, o Options, lag time.Duration) (*Follower, error) {
	file, s, err := follow.Open[state](path, owner)
	if err != nil {
		return nil, err
	}
	start := o.floor(cmp.Or(sel.Since, time.Now()))
	s = cmp.Or(s, &state{Done: start, Next: start})
	if s.Sent == nil {
		s.Sent = map[int64][]string{}
	}
	if s.Whole == nil {
		s.Whole = map[int64][]string{}
	}
	return &Follower{Options: o, selection: sel, lag: lag, client: c, file: file, state: s}, nil
}

// Close lets another process use the state file.
func (f *Follower) Close() { f.file.Close() }

// Position is the time before which every profile has been pushed.
func (f *Follower) Position() time.Time { return f.state.Done.Local() }

// Start tries a read and then saves the state. The first interval may not be complete
// for a while, and neither a mistake nor a crash that moves the start should wait for it.
func (f *Follower) Start(ctx context.Context, src plan.Source) error {
	if _, err := f.read(ctx, src, f.state.Next.Add(time.Second)); err != nil {
		return err
	}
	return f.file.Save(f.state)
}

// Step reads and pushes the next intervals that are complete at a time.
func (f *Follower) Step(ctx context.Context, src plan.Source, now time.Time) (result follow.Result, notices []chtrace.Notice, err error) {
	s := f.state
	end := f.floor(now.Add(-f.lag))
	if limit := f.floor(s.Next.Add(max(longestRead, f.Interval))); end.After(limit) {
		end, result.Behind = limit, true
	}
	if notices, err = f.recount(ctx, src, now); err != nil || !end.After(s.Next) {
		return result, notices, err
	}
	w, err := f.read(ctx, src, end)
	if err != nil {
		return result, notices, err
	}
	err = f.push(ctx, w)
	notices = slices.Concat(notices, w.Notices, f.client.Notices())
	if err != nil {
		return result, notices, follow.Fatal(err)
	}

	switch {
	case follow.Absent(w.Notices):
		s.Next, result.Reconnect = end, true
		if oldest := f.floor(end.Add(-longestOwed)); s.Done.Before(oldest) {
			s.Done = oldest
			notices = append(notices, notice.New(notice.ProfilesGivenUp, "A replica has been absent for over 45 minutes. Its rows from before the last 45 will not be pushed."))
		}
	case s.Next.After(s.Done): // the absent replica is back
		s.Next, result.Behind = s.Done, true
	default:
		if p := (pushed{s.Next, end, w.rows}); !f.ripe(p, now) {
			f.uncounted = append(f.uncounted, p)
		}
		s.Done, s.Next = end, end
	}
	for _, lists := range []map[int64][]string{s.Sent, s.Whole} {
		maps.DeleteFunc(lists, func(start int64, _ []string) bool { return start < s.Done.UnixNano() })
	}
	return result, notices, follow.Fatal(f.file.Save(s))
}

// push sends what the state lacks of a window, and saves after each push.
func (f *Follower) push(ctx context.Context, w *Window) error {
	s := f.state
	err := w.pushes(s.has, func(parts []part) error {
		if err := f.client.push(ctx, parts); err != nil {
			return err
		}
		for _, p := range parts {
			s.Sent[p.Start.UnixNano()] = append(s.Sent[p.Start.UnixNano()], p.ID)
		}
		return f.file.Save(s)
	})
	if err != nil {
		return err
	}
	for _, series := range w.Series {
		if start := series.Start.UnixNano(); !s.hasWhole(series) {
			s.Whole[start] = append(s.Whole[start], series.Labels["replica"])
		}
	}
	return nil
}

func (f *Follower) between(from, to time.Time) plan.Plan {
	p := plan.Plan{Selection: f.selection, EmptyOK: true}
	p.Since = from
	p.Until = to.Add(-time.Nanosecond)
	p.NoFlush = true
	return p
}

func (f *Follower) read(ctx context.Context, src plan.Source, end time.Time) (*Window, error) {
	ctx, cancel := follow.ReadContext(ctx)
	defer cancel()
	w, err := Read(ctx, src, f.between(f.state.Next, end), f.Options)
	if empty := notice.IsEmpty(err); empty != nil {
		w = &Window{Notices: empty.Trace.Notices, rows: f.count(empty.Trace)}
	} else if err != nil {
		return nil, err
	}
	// A part is pushed only once, so it must be whole.
	if i := slices.IndexFunc(w.Notices, func(n chtrace.Notice) bool { return notice.Is(n, notice.RowsVanished, notice.ReplicaLost) }); i >= 0 {
		return nil, errors.New(w.Notices[i].Message)
	}
	return w, nil
}
