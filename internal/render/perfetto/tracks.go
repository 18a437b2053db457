package perfetto

import "math"

// A Track holds slices or the values of a counter.
type Track uint64

// track writes a TrackDescriptor.
func (w *Writer) track(fields message) Track {
	w.tracks++
	w.events.write(w.start, packetTrack, fields.uint(1, uint64(w.tracks)))
	return w.tracks
}

// Process names a process, and returns the parent of its lanes and counters.
func (w *Writer) Process(pid int, name string) Track {
	return w.track(message{}.bytes(3, message{}.uint(1, uint64(pid)).text(6, name)))
}

// Thread names a thread, whose id must fit 31 bits.
func (w *Writer) Thread(pid int, tid uint64, name string) Track {
	return w.track(message{}.bytes(4, message{}.uint(1, uint64(pid)).uint(2, tid).text(5, name)))
}

// Lane adds a track that is no thread.
func (w *Writer) Lane(process Track, name string) Track {
	return w.track(message{}.uint(5, uint64(process)).text(2, name))
}

// Counter adds a track of values, which may be bytes.
func (w *Writer) Counter(process Track, name string, bytes bool) Track {
	var counter message
	if bytes {
		counter = counter.uint(3, 3) // unit: UNIT_SIZE_BYTES
	}
	return w.track(message{}.uint(5, uint64(process)).text(2, name).bytes(8, counter))
}

// Fields of TrackEvent.
const (
	eventArg     = 4
	eventType    = 9
	eventName    = 10
	eventTrack   = 11
	eventValue   = 30
	eventFlow    = 47
	eventFlowEnd = 48
)

const typeBegin, typeEnd, typeInstant, typeCounter = 1, 2, 3, 4

// Begin opens a slice. A track's slices must nest, and those that tie must come in order.
func (w *Writer) Begin(t Track, time int64, name string, d Details) {
	w.write(time, w.event(t, typeBegin, d).uint(eventName, w.events.intern(internedEventNames, name)))
}

// End closes a track's innermost slice.
func (w *Writer) End(t Track, time int64, d Details) { w.write(time, w.event(t, typeEnd, d)) }

// Instant writes a slice without length.
func (w *Writer) Instant(t Track, time int64, name string, d Details) {
	w.write(time, w.event(t, typeInstant, d).uint(eventName, w.events.intern(internedEventNames, name)))
}

// Value sets a counter.
func (w *Writer) Value(t Track, time, value int64) {
	w.write(time, w.event(t, typeCounter, nil).uint(eventValue, uint64(value)))
}

func (w *Writer) event(t Track, kind uint64, d Details) message {
	return append(w.body[:0].uint(eventType, kind).uint(eventTrack, uint64(t)), d...)
}

func (w *Writer) write(time int64, event message) {
	w.body = event
	w.events.write(time, packetEvent, event)
}

// Details are the args and arrows of an event. They may be joined with append,
// and used any number of times with the Writer that made them.
type Details []byte

// ArrowFrom starts an arrow at the event's slice.
func (d Details) ArrowFrom(id uint64) Details { return Details(message(d).fixed(eventFlow, id)) }

// ArrowTo ends there an arrow that started earlier.
func (d Details) ArrowTo(id uint64) Details { return Details(message(d).fixed(eventFlowEnd, id)) }

// Fields of DebugAnnotation.
const (
	argName    = 1
	argBool    = 2
	argInt     = 4
	argFloat   = 5
	argElement = 12
	argString  = 17
)

// arg starts an arg in the buffer of the next event, which is free until then.
func (w *Writer) arg(key string) message {
	w.body = w.body[:0].uint(argName, w.events.intern(internedArgNames, key))
	return w.body
}

func (d Details) with(arg message) Details { return Details(message(d).bytes(eventArg, arg)) }

// Int appends an arg, as do String, Float, Bool and Strings.
func (w *Writer) Int(d Details, key string, v int64) Details {
	return d.with(w.arg(key).uint(argInt, uint64(v)))
}

func (w *Writer) String(d Details, key, v string) Details {
	return d.with(w.arg(key).uint(argString, w.events.intern(internedArgValues, v)))
}

func (w *Writer) Float(d Details, key string, v float64) Details {
	return d.with(w.arg(key).fixed(argFloat, math.Float64bits(v)))
}

func (w *Writer) Bool(d Details, key string, v bool) Details {
	var n uint64
	if v {
		n = 1
	}
	return d.with(w.arg(key).uint(argBool, n))
}

func (w *Writer) Strings(d Details, key string, list []string) Details {
	arg := w.arg(key)
	for _, v := range list {
		arg = arg.bytes(argElement, message{}.uint(argString, w.events.intern(internedArgValues, v)))
	}
	return d.with(arg)
}
