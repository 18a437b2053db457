// Package perfetto streams a trace in Perfetto's protobuf format. It knows
// nothing of ClickHouse. Times are nanoseconds on one clock, and may come in any order.
package perfetto

import (
	"bufio"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

// Fields of TracePacket. Those of smaller messages are named where they are written.
const (
	packetMetadata   = 5
	packetClocks     = 6
	packetTime       = 8
	packetSequence   = 10
	packetEvent      = 11
	packetInterned   = 12
	packetFlags      = 13
	packetHeap       = 37
	packetDefaults   = 59
	packetTrack      = 60
	packetPerfSample = 66
)

// Fields of InternedData.
const (
	internedEventNames = 2
	internedArgNames   = 3
	internedFunctions  = 5
	internedFrames     = 6
	internedStacks     = 7
	internedBuildIDs   = 16
	internedObjects    = 17
	internedFiles      = 18
	internedMappings   = 19
	internedArgValues  = 29
)

const stateCleared, needsState = 1, 2

// A Writer writes one trace. It keeps its first error for Flush.
type Writer struct {
	out       *bufio.Writer
	start     int64 // stamps packets without a time, which would otherwise stretch the trace back to 1970
	events    *sequence
	sequences uint64
	tracks    Track
	// addresses gives each frame an address of its own, by which Perfetto tells frames apart.
	addresses    map[Frame]uint64
	packet, body message
}

// NewWriter starts a trace whose earliest time is start.
func NewWriter(out io.Writer, start int64) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), start: start, addresses: map[Frame]uint64{}}
	w.events = w.newSequence(nil)
	// Heap dumps are on the coarse monotonic clock, and all else on boot time.
	var snapshot message
	for _, clock := range []uint64{1, 3, 4, 6} {
		snapshot = snapshot.bytes(1, message{}.uint(1, clock).uint(2, uint64(start)))
	}
	w.events.write(w.start, packetClocks, snapshot)
	return w
}

// Metadata stores a text, which the metadata table has under "cr-" and its name.
func (w *Writer) Metadata(name, text string) {
	w.events.write(w.start, packetMetadata, message{}.bytes(2, message{}.text(1, name).text(2, text)))
}

// Flush ends the trace.
func (w *Writer) Flush() error { return w.out.Flush() }

// A sequence is a run of packets that share interned data.
type sequence struct {
	w       *Writer
	id      uint64
	strings map[internedString]uint64
	// pending is interned data that goes out with the next packet.
	pending message
}

type internedString struct {
	table protowire.Number
	text  string
}

func (w *Writer) newSequence(defaults message) *sequence {
	w.sequences++
	first := message{}.uint(packetTime, uint64(w.start)).uint(packetSequence, w.sequences).uint(packetFlags, stateCleared)
	if defaults != nil {
		first = first.bytes(packetDefaults, defaults)
	}
	w.emit(first)
	return &sequence{w: w, id: w.sequences, strings: map[internedString]uint64{}}
}

func (s *sequence) intern(table protowire.Number, text string) uint64 {
	id, found := s.strings[internedString{table, text}]
	if !found {
		id = uint64(len(s.strings) + 1)
		s.strings[internedString{table, text}] = id
		s.pending = s.pending.bytes(table, message{}.uint(1, id).text(2, text))
	}
	return id
}

func (s *sequence) write(time int64, field protowire.Number, body message) {
	p := s.w.packet[:0].uint(packetSequence, s.id).uint(packetFlags, needsState).uint(packetTime, uint64(time))
	if len(s.pending) > 0 {
		p, s.pending = p.bytes(packetInterned, s.pending), s.pending[:0]
	}
	s.w.packet = p.bytes(field, body)
	s.w.emit(s.w.packet)
}

func (w *Writer) emit(packet message) {
	_, _ = w.out.Write(message(w.out.AvailableBuffer()).bytes(1, packet))
}

// A message is encoded fields. Its methods append one.
type message []byte

func (m message) uint(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) fixed(field protowire.Number, v uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), v)
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) text(field protowire.Number, v string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), safetext.Valid(v))
}
