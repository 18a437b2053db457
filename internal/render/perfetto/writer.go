// Package perfetto writes a trace in Perfetto's protobuf format, as a stream.
//
// It knows nothing of ClickHouse. All times are nanoseconds on one clock.
// The events of different tracks may come in any order.
package perfetto

import (
	"bufio"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Writer writes one trace. Its methods return no errors: it keeps the first for [Writer.Flush].
type Writer struct {
	out *bufio.Writer
	// start is the timestamp of packets that have no time of their own.
	// Without one, they would stretch the trace back to 1970.
	start int64
	// events is the sequence of everything but profiles.
	events *sequence

	lastSequence uint64
	lastTrack    Track
	// addresses gives each frame a made-up address, since Perfetto tells frames apart by their addresses.
	addresses map[Frame]uint64

	// packet and body are buffers for the packet that is being written, and for the message in it.
	packet, body message
}

// NewWriter starts a trace whose earliest time is start.
func NewWriter(out io.Writer, start int64) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), start: start, addresses: map[Frame]uint64{}}
	w.events = w.newSequence(nil)

	// Perfetto takes heap dumps to be on the coarse monotonic clock, and all
	// else on boot time. This snapshot tells it that the clocks agree.
	var snapshot message
	for _, id := range []uint64{realtimeClock, monotonicClock, monotonicCoarseClock, boottimeClock} {
		clock := message{}.uint(clockID, id).uint(clockTimestamp, uint64(start))
		snapshot = snapshot.nested(snapshotClocks, clock)
	}
	w.events.write(start, packetClockSnapshot, snapshot)
	return w
}

// Metadata stores a text. Perfetto's metadata table has it under the name with "cr-" before it.
func (w *Writer) Metadata(name, text string) {
	metadata := message{}.text(metadataName, name).text(metadataStringValue, text)
	w.events.write(w.start, packetChromeEvents, message{}.nested(bundleMetadata, metadata))
}

// Flush ends the trace, and returns the first error in writing it.
func (w *Writer) Flush() error { return w.out.Flush() }

func (w *Writer) writePacket(packet message) {
	_, _ = w.out.Write(message(w.out.AvailableBuffer()).nested(tracePacket, packet))
}

// A sequence is a series of packets that share interned data. An interned
// string, frame or stack is written once, and then referred to by its id.
type sequence struct {
	w       *Writer
	id      uint64
	strings map[internedString]uint64
	// newlyInterned is the InternedData message that goes out with the next packet.
	newlyInterned message
}

type internedString struct {
	table protowire.Number // a field of InternedData
	text  string
}

// newSequence starts a sequence. defaults is its TracePacketDefaults, and may be nil.
func (w *Writer) newSequence(defaults message) *sequence {
	w.lastSequence++
	first := message{}.
		uint(packetTimestamp, uint64(w.start)).
		uint(packetSequenceID, w.lastSequence).
		uint(packetSequenceFlags, incrementalStateCleared)
	if defaults != nil {
		first = first.nested(packetDefaults, defaults)
	}
	w.writePacket(first)
	return &sequence{w: w, id: w.lastSequence, strings: map[internedString]uint64{}}
}

// intern returns the id of a text in one of InternedData's tables.
func (s *sequence) intern(table protowire.Number, text string) uint64 {
	key := internedString{table: table, text: text}
	id, found := s.strings[key]
	if !found {
		id = uint64(len(s.strings) + 1)
		s.strings[key] = id
		s.newlyInterned = s.newlyInterned.nested(table, message{}.uint(internedID, id).text(internedText, text))
	}
	return id
}

// write writes a packet that has body in a field, along with what was interned since the last packet.
func (s *sequence) write(time int64, field protowire.Number, body message) {
	packet := s.w.packet[:0].
		uint(packetSequenceID, s.id).
		uint(packetSequenceFlags, needsIncrementalState).
		uint(packetTimestamp, uint64(time))
	if len(s.newlyInterned) > 0 {
		packet = packet.nested(packetInternedData, s.newlyInterned)
		s.newlyInterned = s.newlyInterned[:0]
	}
	s.w.packet = packet.nested(field, body)
	s.w.writePacket(s.w.packet)
}
