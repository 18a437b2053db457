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
	// maxSamples bounds the samples of a profile.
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

// seriesOf divides a profile's samples by interval and labels. Within a series, it adds up those of one stack.
func seriesOf(p *profile.Profile, work map[*chtrace.Query]workLabels, o Options) []*Series {
	t := profileTypes[p.Type]
	columns, sourceColumns := t.pushedColumns(p)
	empty := profile.Profile{Type: p.Type, Columns: columns, Default: len(columns) - 1, Period: p.Period, Trace: p.Trace}

	type sampleKey struct {
		series *Series
		stack  string
	}
	var all []*Series
	byKey := map[seriesKey]*Series{}
	sampleIndexes := map[sampleKey]int{}
	stacks := stackEncoder{numbers: map[*frames.Location]uint64{}}
	for _, sample := range p.Samples {
		key := seriesKey{start: sample.BucketStart, replica: sample.Query.Replica.Name, workLabels: work[sample.Query]}
		s := byKey[key]
		if s == nil {
			s = &Series{Start: time.Unix(0, key.start), Labels: key.labels(t, o), length: o.Interval, profile: empty}
			s.Key = digest("%q", s.Labels)
			byKey[key] = s
			all = append(all, s)
		}
		stack := stacks.encode(sample.Stack)
		i, seen := sampleIndexes[sampleKey{s, string(stack)}]
		if !seen {
			i = len(s.profile.Samples)
			sampleIndexes[sampleKey{s, string(stack)}] = i
			sum := profile.Sample{Stack: sample.Stack, Values: make([]int64, len(columns))}
			s.profile.Samples = append(s.profile.Samples, sum)
		}
		for to, from := range sourceColumns {
			s.profile.Samples[i].Values[to] += sample.Values[from]
		}
	}
	return all
}

// pushedColumns returns the columns that Pyroscope gets of a profile, and the index that each has in the profile.
func (t profileType) pushedColumns(p *profile.Profile) (columns []profile.Column, indexes []int) {
	for i, name := range t.columns {
		if name != "" {
			columns = append(columns, profile.Column{Name: name, Unit: p.Columns[i].Unit})
			indexes = append(indexes, i)
		}
	}
	return columns, indexes
}

// A stackEncoder turns stacks into bytes that can be a map's key.
type stackEncoder struct {
	numbers map[*frames.Location]uint64 // from 1
	buffer  []byte
}

// encode returns equal bytes for equal stacks. They are valid until the next call.
func (e *stackEncoder) encode(stack []*frames.Location) []byte {
	e.buffer = e.buffer[:0]
	for _, l := range stack {
		if e.numbers[l] == 0 {
			e.numbers[l] = uint64(len(e.numbers) + 1)
		}
		e.buffer = binary.AppendUvarint(e.buffer, e.numbers[l])
	}
	return e.buffer
}

// digest returns a short hash of a formatted text. State files store these.
func digest(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fmt.Sprintf("%x", sum[:8])
}

// A part is a pprof profile of some of a series' samples, small enough for Pyroscope.
type part struct {
	*Series
	// ID tells it from the other parts of its interval, and is the same from run to run.
	ID  string
	raw []byte // not compressed
}

// parts divides the series into profiles within maxSamples and maxBytes.
func (s *Series) parts() ([]part, error) {
	var parts []part
	pending := slices.Collect(slices.Chunk(s.profile.Samples, maxSamples))
	for len(pending) > 0 {
		samples := pending[0]
		pending = pending[1:]
		raw, err := s.encodePart(samples, len(parts))
		if err != nil {
			return nil, err
		}
		// A single stack cannot be divided, and is left for the receiver to judge.
		if len(raw) > maxBytes && len(samples) > 1 {
			half := len(samples) / 2
			pending = slices.Insert(pending, 0, samples[:half], samples[half:])
			continue
		}
		parts = append(parts, part{Series: s, ID: digest("%s %d", s.Key, len(parts)), raw: raw})
	}
	return parts, nil
}

// encodePart returns the pprof profile of the series' part with an index.
func (s *Series) encodePart(samples []profile.Sample, index int) ([]byte, error) {
	p := s.profile
	p.Samples = samples
	out := p.Pprof()
	// Pyroscope takes profiles of one series and millisecond for copies of each other.
	out.TimeNanos = s.Start.Add(time.Duration(index) * time.Millisecond).UnixNano()
	out.DurationNanos = int64(s.length)
	for _, sample := range out.Sample {
		sample.Label = nil
	}
	var raw bytes.Buffer
	err := out.WriteUncompressed(&raw)
	return raw.Bytes(), err
}

// eachBatch calls push with the window's parts in order of time, as many of one interval
// at once as a request may hold. It leaves out the parts for which skip returns true.
func (w *Window) eachBatch(skip func(part) bool, push func([]part) error) error {
	var batch []part
	size := 0
	for _, s := range w.Series {
		parts, err := s.parts()
		if err != nil {
			return err
		}
		for _, p := range slices.DeleteFunc(parts, skip) {
			fits := len(batch) == 0 || size+len(p.raw) <= maxBytes && batch[0].Start.Equal(p.Start)
			if !fits {
				if err := push(batch); err != nil {
					return err
				}
				batch = nil
				size = 0
			}
			batch = append(batch, p)
			size += len(p.raw)
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return push(batch)
}
