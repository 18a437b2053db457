package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// maxPprof bounds a profile, which takes many times its size once it is parsed.
const maxPprof = 256 << 20

// maxPprofEntries bounds its messages too, since an empty one of two bytes takes nearly two hundred.
const maxPprofEntries = 10_000_000

// pprofEntries counts a profile's fields, with the labels of its samples and the lines of its locations.
func pprofEntries(data []byte) (entries int) {
	const sample, label, location, line = 2, 3, 4, 4
	each := func(message []byte, visit func(protowire.Number, []byte)) {
		for entries <= maxPprofEntries {
			number, wire, n := protowire.ConsumeField(message)
			if n < 0 {
				return
			}
			if _, _, tag := protowire.ConsumeTag(message); wire == protowire.BytesType {
				value, _ := protowire.ConsumeBytes(message[tag:])
				visit(number, value)
			}
			message = message[n:]
		}
	}
	each(data, func(outer protowire.Number, value []byte) {
		if entries++; outer == sample || outer == location {
			each(value, func(inner protowire.Number, _ []byte) {
				if outer == sample && inner == label || outer == location && inner == line {
					entries++
				}
			})
		}
	})
	return entries
}

// isPprof looks for a sample type among fields that a profile may have, since the format has no magic number.
func isPprof(head []byte) bool {
	const sampleType, lastField, typeTag = 1, 15, 1 << 3
	for {
		number, wire, n := protowire.ConsumeField(head)
		if n < 0 || number > lastField || wire != protowire.VarintType && wire != protowire.BytesType {
			return false
		}
		if number == sampleType {
			return wire == protowire.BytesType && n > 2 && head[2] == typeTag
		}
		head = head[n:]
	}
}

func readPprof(_ context.Context, r *reader, in *input.Stream, name string) error {
	f, err := r.openPprof(in, name)
	if err != nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	}
	for _, s := range f.Sample {
		if e := f.event(s); e != nil {
			if err := r.visit(nil, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// A pprofFile turns a profile's samples into events.
type pprofFile struct {
	*reader
	*pprof.Profile
	name    string
	typ     chtrace.Type
	weights []chtrace.Weight // the value of each is what one of the file's units is worth
	period  time.Duration
	frames  map[pprofFrame]*chtrace.Frame
	known   map[string]*chtrace.Stack
}

type pprofFrame struct {
	location    *pprof.Location
	interrupted bool
}

var nanosecondsIn = map[string]int64{"nanoseconds": 1, "microseconds": 1e3, "milliseconds": 1e6, "seconds": 1e9}

func (r *reader) openPprof(in io.Reader, name string) (*pprofFile, error) {
	if err := r.checkProfile(true, true); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(in, maxPprof+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxPprof {
		return nil, fmt.Errorf("the profile is larger than the limit of %d MiB", maxPprof>>20)
	} else if pprofEntries(data) > maxPprofEntries {
		return nil, fmt.Errorf("the profile has more samples, labels and other entries than the limit of %d million", maxPprofEntries/1_000_000)
	}
	p, err := pprof.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("the pprof profile is cut short or damaged: %w; copy or write it again", err)
	} else if len(p.Sample) == 0 {
		return nil, errors.New("the pprof profile has no samples")
	} else if slices.ContainsFunc(p.Sample, func(s *pprof.Sample) bool { return len(s.Location) > rows.MaxFrames }) {
		return nil, fmt.Errorf("a stack has more frames than the limit of %d", rows.MaxFrames)
	}
	labelled := func(key string) bool {
		return slices.ContainsFunc(p.Sample, func(s *pprof.Sample) bool { return pprofLabel(s, key) != "" })
	}
	f := &pprofFile{reader: r, Profile: p, name: name, frames: map[pprofFrame]*chtrace.Frame{}, known: map[string]*chtrace.Stack{}}
	if err := cmp.Or(r.checkProfile(labelled("query_id"), labelled("thread_id")), f.readTypes()); err != nil {
		return nil, err
	}
	f.keepNotices()
	return f, nil
}

func (f *pprofFile) readTypes() error {
	var names []string
	for _, t := range f.SampleType {
		w := chtrace.Weight{Name: t.Type, Unit: t.Unit, Value: 1}
		if ns, ok := nanosecondsIn[t.Unit]; ok {
			w.Unit, w.Value = human.UnitNanoseconds, ns
		}
		names, f.weights = append(names, t.Type), append(f.weights, w)
	}
	main := slices.Index(names, f.DefaultSampleType)
	if main < 0 {
		main = len(names) - 1 // as in pprof
	}
	f.weights[main].Default = true
	if f.PeriodType != nil {
		f.period = time.Duration(f.Period * nanosecondsIn[f.PeriodType.Unit])
	}

	fitting := pprofTypes(names)
	if f.typ = fitting[0]; !f.sel.OwnType && len(f.sel.Types) > 0 {
		if f.typ = f.sel.Types[0]; !slices.Contains(fitting, f.typ) {
			return fmt.Errorf("it is a %s profile (%s), not a %s one; leave out "+option.Type, fitting[0], strings.Join(names, ", "), f.typ)
		}
	} else if f.typ == chtrace.ProfileEvent {
		f.assume(notice.AssumedType, "The values in %s (%s) are neither processor time nor memory, so they are shown as ProfileEvent.", f.name, strings.Join(names, ", "))
	}
	negative := func(s *pprof.Sample) bool { return slices.Min(s.Value) < 0 }
	if intern.Sampled(f.typ) && slices.ContainsFunc(f.Sample, negative) {
		return errors.New("it has negative times, as a difference of two profiles does; give one of the two")
	}
	return nil
}

// pprofTypes returns the trace types that have these sample types, the likeliest first.
func pprofTypes(names []string) []chtrace.Type {
	has := func(name string) bool { return slices.Contains(names, name) }
	switch {
	case has("calls") && has("wall"):
		return []chtrace.Type{chtrace.Instrumentation}
	case has("cpu"):
		return []chtrace.Type{chtrace.CPU}
	case has("wall"):
		return []chtrace.Type{chtrace.Real}
	case has("alloc_space") || has("inuse_space"):
		return []chtrace.Type{chtrace.MemorySample, chtrace.JemallocSample, chtrace.Memory}
	case has("space"):
		return []chtrace.Type{chtrace.Memory, chtrace.MemoryPeak, chtrace.MemoryAllocatedWithoutCheck, chtrace.MemoryLargeAllocation}
	case has("samples") && len(names) == 1:
		return []chtrace.Type{chtrace.CPU, chtrace.Real}
	}
	return []chtrace.Type{chtrace.ProfileEvent}
}

// keepNotices repeats the doubts that a profile was written with, apart from those that its frames show anew.
func (f *pprofFile) keepNotices() {
	for _, n := range notice.FromComments(f.Comments) {
		if !notice.Is(n, notice.UnnamedFrames) && !notice.Is(n, notice.ShallowStacks) {
			f.table.Notify(n)
		}
	}
}

func pprofLabel(s *pprof.Sample, key string) string {
	if numbers := s.NumLabel[key]; len(numbers) > 0 {
		return strconv.FormatInt(numbers[0], 10)
	}
	return at(s.Label[key], 0)
}

// event returns nil for a sample that is not selected.
func (f *pprofFile) event(s *pprof.Sample) *chtrace.Event {
	var rep *replica
	if name := pprofLabel(s, "replica"); name != "" {
		rep = f.replica([]byte(name))
	} else {
		rep = f.fileReplica(f.name)
	}
	q := f.query(rep, []byte(pprofLabel(s, "query_id")))
	q.span.add(0)
	thread, _ := strconv.ParseUint(pprofLabel(s, "thread_id"), 10, 64) // 0 is unknown
	if !rep.selected || !q.selected || !f.filter.Thread(thread) {
		return nil
	}
	f.table.NameThread(rep.Replica, thread, pprofLabel(s, "thread_name"), 0)
	e := &chtrace.Event{Type: f.typ, Stack: f.stack(rep, s), Query: f.table.Query(rep.Replica, q.id), Thread: f.table.Thread(rep.Replica, thread),
		Count: 1, Weights: slices.Clone(f.weights)}
	for i, v := range s.Value {
		if e.Weights[i].Value *= v; e.Weights[i].Name == "samples" {
			e.Count = v
		}
	}
	switch f.typ {
	case chtrace.CPU:
		e.Query.CPUPeriod = f.period
	case chtrace.Real:
		e.Query.RealPeriod = f.period
	}
	f.table.CountRows(f.typ, e.Count)
	// A profile lasts until a period after its last sample.
	f.table.Seen(e.Stack, f.TimeNanos, f.TimeNanos+max(0, f.DurationNanos-int64(f.period)))
	return e
}

func (f *pprofFile) stack(rep *replica, s *pprof.Sample) *chtrace.Stack {
	key := []byte(rep.Name + "\x00")
	for _, l := range s.Location {
		key = protowire.AppendVarint(key, l.ID)
	}
	if stack := f.known[string(key)]; stack != nil {
		return stack
	}
	// Our profiles have a mapping for each run. In others, the first is the program's.
	mapping := at(f.Mapping, 0)
	if len(s.Location) > 0 && s.Label["replica"] != nil {
		mapping = s.Location[0].Mapping
	}
	build := intern.Build{Replica: rep.Replica, Table: f.name}
	if mapping != nil {
		build.Table, build.BuildID = fmt.Sprint(f.name, " ", mapping.ID), mapping.BuildID
	}
	frames := make([]*chtrace.Frame, len(s.Location))
	for i, l := range s.Location {
		frames[i] = f.frame(pprofFrame{l, i == 0 && intern.Sampled(f.typ)})
	}
	f.known[string(key)] = f.table.Scope(build).NewStack(frames)
	return f.known[string(key)]
}

func (f *pprofFile) frame(key pprofFrame) *chtrace.Frame {
	if frame := f.frames[key]; frame != nil {
		return frame
	}
	frame := &chtrace.Frame{Address: key.location.Address, Interrupted: key.interrupted}
	if m := key.location.Mapping; m != nil {
		frame.Object = m.File
	}
	for _, l := range key.location.Line {
		line := chtrace.Line{Function: cmp.Or(l.Function.Name, l.Function.SystemName), File: l.Function.Filename, Line: int(l.Line)}
		if _, unnamed := shownAddress(line.Function); unnamed {
			line.Function = ""
		} else if strings.HasPrefix(l.Function.SystemName, "_Z") {
			line.Function = l.Function.SystemName
		}
		if line != (chtrace.Line{}) || len(key.location.Line) > 1 {
			frame.Lines = append(frame.Lines, line)
		}
	}
	f.frames[key] = frame
	return frame
}
