package otlp

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/export/sampling"
)

const (
	// A window is at most this many seconds, and shrinks while it has more spans than busyWindow.
	widestWindow = 60
	busyWindow   = 50_000
	mostRunning  = 1000
)

// Pace says how long a follower waits for rows.
type Pace struct {
	// Lag is the age at which a window is first read, and Late how long after that it is read again.
	Lag, Late time.Duration
	// Hold is how much longer the second reading waits for an absent replica.
	Hold time.Duration
}

// A Follower sends each span of a server's requests once. It reads every window
// twice: soon, to be prompt, and later, for rows that were not there yet.
type Follower struct {
	*Export
	pace   Pace
	file   *follow.File[state]
	notify func([]chtrace.Notice)
	width  int64
	// passedFrom is where the present run of windows that were settled without a replica began, or 0.
	passedFrom int64

	mu     sync.Mutex // the sender saves while the reader decides
	state  *state
	stream *sampling.Stream
}

// Follow continues from a state file, or else starts at the selection's Since or now. The caller must call Close.
func (e *Export) Follow(path string, owner follow.Owner, pace Pace, notify func([]chtrace.Notice)) (*Follower, error) {
	file, p, err := follow.Open[state](path, owner)
	if err != nil {
		return nil, err
	}
	start := max(1, cmp.Or(e.Selection.Since, time.Now()).Unix())
	p = cmp.Or(p, &state{Fresh: start, Settled: start})
	for _, set := range []*keys{&p.Sent, &p.Kept, &p.Dropped} {
		if *set == nil {
			*set = keys{}
		}
	}
	if p.Running == nil {
		p.Running = map[string]int64{}
	}
	p.Gate.Rate, p.Gate.Count = e.Gate.Rate, e.Gate.Count
	f := &Follower{Export: e, pace: pace, file: file, notify: notify, width: widestWindow / 4, state: p}
	if e.Sampling.Limited() {
		if f.stream, err = sampling.NewStream(e.Sampling, p.Sampler); err != nil {
			file.Close()
			return nil, fmt.Errorf("cannot resume from %s: %w. Choose another "+option.State+", with "+option.Since+" where the export stopped", path, err)
		}
	}
	return f, nil
}

// Close lets another process use the state file.
func (f *Follower) Close() { f.file.Close() }

// Position is the time up to which requests have been sent.
func (f *Follower) Position() time.Time { return time.Unix(f.state.Fresh, 0) }

// Start tries a read and then saves the state. The first window may not be ripe
// for a while, and neither a mistake nor a crash that moves the start should wait for it.
func (f *Follower) Start(ctx context.Context, src request.Source) error {
	if _, _, err := f.read(ctx, src, window{f.state.Fresh, f.state.Fresh}); err != nil {
		return err
	}
	return f.save()
}

// Step reads at most one window for the second time and one for the first.
func (f *Follower) Step(ctx context.Context, src request.Source, now time.Time) (result follow.Result, err error) {
	p := f.state
	ripe, old := now.Add(-f.pace.Lag).Unix(), now.Add(-f.pace.Lag-f.pace.Late).Unix()
	if w := (window{p.Settled, min(p.Settled+f.width, old)}); w.to > w.from {
		if result.Reconnect, err = f.export(ctx, src, w, true, old-int64(f.pace.Hold.Seconds())); err != nil {
			return result, err
		}
		// While it catches up, one reading serves as both.
		if result.Behind = p.Settled == w.to && w.to < old; result.Behind && p.Fresh == p.Settled {
			result.Reconnect = false
			return result, nil
		}
	}
	if w := (window{p.Fresh, min(p.Fresh+f.width, ripe)}); w.to > w.from {
		absent, err := f.export(ctx, src, w, false, 0)
		return follow.Result{Behind: result.Behind || w.to < ripe, Reconnect: result.Reconnect || absent}, err
	}
	return result, nil
}

// export sends what a window has that was not sent before. On the last reading it settles
// the window, though without some replica only as far as giveUp.
func (f *Follower) export(ctx context.Context, src request.Source, w window, last bool, giveUp int64) (absent bool, err error) {
	all, notices, err := f.read(ctx, src, w)
	if err != nil {
		return false, err
	}
	absent = follow.Absent(notices)
	if last && absent {
		if last = giveUp > w.from; last {
			w.to = min(w.to, giveUp)
		} else {
			notices = append(notices, notice.New(notice.OTLPHeld, "The other replicas' spans are sent. An absent one's follow if it is back within %s ("+option.Hold+").", f.pace.Hold))
		}
	}
	f.notify(notices)
	spans := 0
	err = f.Batching.pump(ctx, f.sendAndSave, func(add func(Span) error) error {
		for _, r := range all {
			spans += r.Size()
			for _, s := range f.unsent(r, w, last) {
				encoded := f.Encoder.encode(r, s.Span)
				encoded.due = s.due
				if err := add(encoded); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return absent, follow.Fatal(err)
	}
	if spans > busyWindow {
		f.width = max(f.width/2, 1)
	} else if spans < busyWindow/4 && w.to-w.from == f.width {
		f.width = min(f.width*2, widestWindow)
	}

	f.state.Fresh = max(f.state.Fresh, w.to)
	if last {
		f.settle(w, absent)
	}
	if f.stream != nil {
		f.notify(f.stream.Notices())
	}
	return absent, follow.Fatal(f.save())
}

func (f *Follower) settle(w window, absent bool) {
	p := f.state
	p.settle(w.to)
	date := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
	switch {
	case absent && f.passedFrom == 0:
		f.passedFrom = w.from
		f.notify([]chtrace.Notice{notice.New(notice.OTLPPassedOver, "A replica was away for longer than "+option.Hold+", so its spans are left out from %s on. "+
			"Once it is back, send them with "+option.Since+" and "+option.Replica+", without "+option.Follow+".", date(w.from))})
	case !absent && f.passedFrom != 0:
		f.notify([]chtrace.Notice{notice.New(notice.OTLPPassedOver, "Every replica answers again. To send what was left out, "+
			"run without "+option.Follow+" and with "+option.Replica+" NAME "+option.Since+" %s "+option.Until+" %s.", date(f.passedFrom), date(w.from))})
		f.passedFrom = 0
	}
	var endless []string
	for _, id := range slices.Sorted(maps.Keys(p.Running)) {
		if p.Running[id] < w.to-int64(f.pace.Hold.Seconds()) || len(p.Running) > mostRunning {
			endless = append(endless, id)
			delete(p.Running, id)
		}
	}
	if endless != nil {
		f.notify([]chtrace.Notice{notice.New(notice.OTLPNoEnd, "query_log still has no end for %s. A query is sent when it ends; if its server crashed, export it by its id.", human.List(endless))})
	}
}

// unsent returns the spans of a request that this window owes to the receiver.
func (f *Follower) unsent(r *request.Request, w window, last bool) []dueSpan {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, initial := f.state, initialQuery(r)
	if initial != nil && running(initial) {
		if start := secondOf(initial.Start); last && w.holds(start) {
			p.Running[r.ID] = start
		}
		return nil
	}
	if initial != nil {
		delete(p.Running, r.ID)
	}
	spans, unfinished := dueSpans(r, initial)
	// Ids may still change while a query's own entry is on its way, unless the selection leaves that out.
	sel := f.Selection
	awaited := initial == nil && sel.Children != chtrace.OnlyChildren && sel.Replicas == nil && sel.IDMatch == nil
	if !last && (awaited || unfinished) {
		return nil
	}
	var latest int64
	spans = slices.DeleteFunc(spans, func(s dueSpan) bool {
		latest = max(latest, s.due)
		_, sent := p.Sent[keyOf(r.TraceID[:], binary.BigEndian.AppendUint64(nil, s.ID))]
		return sent || !w.holds(s.due)
	})
	if len(spans) == 0 || !f.keeps(r, latest) {
		return nil
	}
	return spans
}

// keeps decides on a request once. The decision is saved with the counters and the sampler that
// made it, so a request that is read again is neither charged twice nor decided otherwise.
func (f *Follower) keeps(r *request.Request, until int64) bool {
	p := f.state
	if f.stream == nil && p.Gate.Rate == 1 && p.Gate.Count < 0 {
		return true
	}
	key := keyOf(r.TraceID[:], []byte(r.ID))
	_, kept := p.Kept[key]
	if _, dropped := p.Dropped[key]; !kept && !dropped {
		kept = p.Gate.pass(r.Propagated) && (f.stream == nil || f.stream.Keep(sampling.ItemOf(r, f.Sampling)))
	}
	if kept {
		p.Kept[key] = until
	} else {
		p.Dropped[key] = until
	}
	return kept
}

func (f *Follower) sendAndSave(ctx context.Context, batch []Span) error {
	if err := f.send(ctx, batch); err != nil {
		return err
	}
	f.mu.Lock()
	for _, s := range batch {
		f.state.Sent[keyOf(s.wire.TraceId, s.wire.SpanId)] = s.due
	}
	f.mu.Unlock()
	return f.save()
}

func (f *Follower) save() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stream != nil {
		if f.state.Sampler, err = f.stream.State(); err != nil {
			return err
		}
	}
	return f.file.Save(f.state)
}
