package perfetto

import "math"

// A Track is a row of the timeline. It holds slices, or the values of a counter.
type Track uint64

// addTrack gives a TrackDescriptor its id, and writes it.
func (w *Writer) addTrack(descriptor message) Track {
	w.lastTrack++
	w.events.write(w.start, packetTrackDescriptor, descriptor.uint(trackUUID, uint64(w.lastTrack)))
	return w.lastTrack
}

// Process adds a process, and returns the track that is the parent of its lanes and counters.
func (w *Writer) Process(pid int, name string) Track {
	process := message{}.uint(processPID, uint64(pid)).text(processName, name)
	return w.addTrack(message{}.nested(trackProcess, process))
}

// Thread adds the track of a thread, whose id must fit in 31 bits.
func (w *Writer) Thread(pid int, tid uint64, name string) Track {
	thread := message{}.uint(threadPID, uint64(pid)).uint(threadTID, tid).text(threadName, name)
	return w.addTrack(message{}.nested(trackThread, thread))
}

// Lane adds a track for slices that belong to a process, but to none of its threads.
func (w *Writer) Lane(process Track, name string) Track {
	return w.addTrack(message{}.uint(trackParentUUID, uint64(process)).text(trackName, name))
}

// Counter adds a track of values. If isBytes is set, Perfetto shows them as sizes.
func (w *Writer) Counter(process Track, name string, isBytes bool) Track {
	var counter message
	if isBytes {
		counter = counter.uint(counterUnit, unitSizeBytes)
	}
	descriptor := message{}.uint(trackParentUUID, uint64(process)).text(trackName, name)
	return w.addTrack(descriptor.nested(trackCounter, counter))
}

// Begin opens a slice. A track's slices must nest, and events with equal times must come in their order.
func (w *Writer) Begin(t Track, time int64, name string, d Details) {
	nameID := w.events.intern(internedEventNames, name)
	w.writeEvent(time, w.newEvent(t, typeSliceBegin, d).uint(eventNameID, nameID))
}

// End closes a track's innermost slice.
func (w *Writer) End(t Track, time int64, d Details) {
	w.writeEvent(time, w.newEvent(t, typeSliceEnd, d))
}

// Instant writes a slice without length.
func (w *Writer) Instant(t Track, time int64, name string, d Details) {
	nameID := w.events.intern(internedEventNames, name)
	w.writeEvent(time, w.newEvent(t, typeInstant, d).uint(eventNameID, nameID))
}

// Value sets a counter from a time on.
func (w *Writer) Value(t Track, time, value int64) {
	w.writeEvent(time, w.newEvent(t, typeCounter, nil).uint(eventCounterValue, uint64(value)))
}

// newEvent starts a TrackEvent in the writer's buffer.
func (w *Writer) newEvent(t Track, typ uint64, d Details) message {
	event := w.body[:0].uint(eventType, typ).uint(eventTrackUUID, uint64(t))
	return append(event, d...)
}

func (w *Writer) writeEvent(time int64, event message) {
	w.body = event // the buffer may have grown
	w.events.write(time, packetTrackEvent, event)
}

// Details are the args and the flows of an event. Two may be joined with append,
// and each may be used any number of times with the Writer that made it.
type Details []byte

// StartFlow starts a flow, which the UI draws as an arrow, at the event's slice.
func (d Details) StartFlow(id uint64) Details { return Details(message(d).fixed64(eventFlowID, id)) }

// EndFlow ends at the event's slice a flow that started earlier.
func (d Details) EndFlow(id uint64) Details {
	return Details(message(d).fixed64(eventTerminatingFlowID, id))
}

func (d Details) withArg(arg message) Details { return Details(message(d).nested(eventArg, arg)) }

// newArg starts an arg in the writer's buffer, which is free between events.
func (w *Writer) newArg(key string) message {
	w.body = w.body[:0].uint(argNameID, w.events.intern(internedArgNames, key))
	return w.body
}

// Int appends an arg that is an integer.
func (w *Writer) Int(d Details, key string, v int64) Details {
	return d.withArg(w.newArg(key).uint(argInt, uint64(v)))
}

// Float appends an arg that is a floating-point number.
func (w *Writer) Float(d Details, key string, v float64) Details {
	return d.withArg(w.newArg(key).fixed64(argDouble, math.Float64bits(v)))
}

// Bool appends an arg that is true or false.
func (w *Writer) Bool(d Details, key string, v bool) Details {
	var n uint64
	if v {
		n = 1
	}
	return d.withArg(w.newArg(key).uint(argBool, n))
}

// String appends an arg that is a text.
func (w *Writer) String(d Details, key, v string) Details {
	arg := w.newArg(key)
	return d.withArg(arg.uint(argStringID, w.events.intern(internedArgValues, v)))
}

// Strings appends an arg that is a list of texts.
func (w *Writer) Strings(d Details, key string, list []string) Details {
	arg := w.newArg(key)
	for _, v := range list {
		element := message{}.uint(argStringID, w.events.intern(internedArgValues, v))
		arg = arg.nested(argArrayElement, element)
	}
	return d.withArg(arg)
}
