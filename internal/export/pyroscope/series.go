package pyroscope

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
)

const (
	maxSamples = 16_000
	// maxBytes bounds a profile, and all those of one push, before compression. Pyroscope's
	// default limit on a profile is 4 MiB, but its rate limiter never admits over 2 MiB at once.
	maxBytes = 1 << 20
)

// A Series is the samples of one interval that have the same labels.
type Series struct {
	Start  time.Time
	Labels Labels
	// Key stands for the labels, and is the same from run to run.
	Key string

	length  time.Duration
	profile profile.Profile
}

// seriesOf divides a profile's samples by their origin, and adds up those of one stack.
func seriesOf(p *profile.Profile, origins map[*chtrace.Query]origin, o Options) (all []*Series) {
	k := kinds[p.Type]
	var columns []profile.Column
	var kept []int
	for i, name := range k.columns {
		if name != "" {
			columns, kept = append(columns, profile.Column{Name: name, Unit: p.Columns[i].Unit}), append(kept, i)
		}
	}
	type sampleKey struct {
		*Series
		stack string
	}
	byOrigin, indexes, numbers := map[origin]*Series{}, map[sampleKey]int{}, map[*frames.Location]uint64{}
	var stack []byte
	for _, sample := range p.Samples {
		from := origins[sample.Query]
		s := byOrigin[from]
		if s == nil {
			s = &Series{Start: time.Unix(0, from.start), Labels: from.labels(k, o), length: o.Interval,
				profile: profile.Profile{Type: p.Type, Columns: columns, Default: len(columns) - 1, Period: p.Period, Trace: p.Trace}}
			s.Key = digest("%q", s.Labels)
			byOrigin[from], all = s, append(all, s)
		}
		stack = stack[:0]
		for _, l := range sample.Stack {
			if numbers[l] == 0 {
				numbers[l] = uint64(len(numbers) + 1)
			}
			stack = binary.AppendUvarint(stack, numbers[l])
		}
		i, seen := indexes[sampleKey{s, string(stack)}]
		if !seen {
			i = len(s.profile.Samples)
			indexes[sampleKey{s, string(stack)}] = i
			s.profile.Samples = append(s.profile.Samples, profile.Sample{Stack: sample.Stack, Values: make([]int64, len(kept))})
		}
		for to, column := range kept {
			s.profile.Samples[i].Values[to] += sample.Values[column]
		}
	}
	return all
}

func digest(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fmt.Sprintf("%x", sum[:8])
}

// A part is a pprof profile of some of a series' samples, small enough for Pyroscope.
type part struct {
	*Series
	// ID tells it from the other parts of its interval, and is the same from run to run.
	ID  string
	raw []byte
}

func (s *Series) parts() (parts []part, err error) {
	pending := slices.Collect(slices.Chunk(s.profile.Samples, maxSamples))
	for len(pending) > 0 {
		p := s.profile
		p.Samples, pending = pending[0], pending[1:]
		out := p.Pprof()
		// Pyroscope takes profiles of one series and millisecond for copies of each other.
		out.TimeNanos, out.DurationNanos = s.Start.Add(time.Duration(len(parts))*time.Millisecond).UnixNano(), int64(s.length)
		for _, sample := range out.Sample {
			sample.Label = nil
		}
		var raw bytes.Buffer
		if err := out.WriteUncompressed(&raw); err != nil {
			return nil, err
		}
		// A single stack cannot be divided, and is left for the receiver to judge.
		if half := len(p.Samples) / 2; raw.Len() > maxBytes && half > 0 {
			pending = slices.Insert(pending, 0, p.Samples[:half], p.Samples[half:])
			continue
		}
		parts = append(parts, part{s, digest("%s %d", s.Key, len(parts)), raw.Bytes()})
	}
	return parts, nil
}

// pushes calls push with the window's parts in order of time, as many of one
// interval at once as a request may hold. It leaves out those that skip reports.
func (w *Window) pushes(skip func(part) bool, push func([]part) error) error {
	var batch []part
	size := 0
	for _, s := range w.Series {
		parts, err := s.parts()
		if err != nil {
			return err
		}
		for _, p := range slices.DeleteFunc(parts, skip) {
			if len(batch) > 0 && (size+len(p.raw) > maxBytes || !batch[0].Start.Equal(p.Start)) {
				if err := push(batch); err != nil {
					return err
				}
				batch, size = nil, 0
			}
			batch, size = append(batch, p), size+len(p.raw)
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return push(batch)
}
