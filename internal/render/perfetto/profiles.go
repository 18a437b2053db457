package perfetto

import "slices"

// A Frame is a position in a function, inlined or not.
type Frame struct {
	Function, File string
	Line           int
}

// A Stack is an interned stack of one Profile.
type Stack uint64

// A Profile is one kind of samples, or one kind of heap. Perfetto keeps profiles apart.
type Profile struct {
	*sequence
	name           string
	frames         map[Frame]uint64
	stacks         map[string]Stack
	samples, dumps uint64
}

const onlyMapping = 1

// Samples starts a profile of timed samples, which is known by its timebase's name.
func (w *Writer) Samples(name, executable string) *Profile {
	timebase := message{}.text(10, name)
	return newProfile(w.newSequence(message{}.bytes(12, message{}.bytes(1, timebase))), name, executable)
}

// Heap starts a profile of allocations.
func (w *Writer) Heap(name, executable string) *Profile {
	return newProfile(w.newSequence(nil), name, executable)
}

func newProfile(s *sequence, name, executable string) *Profile {
	// Older versions of Perfetto drop frames without a mapping.
	mapping := message{}.uint(1, onlyMapping).uint(2, s.intern(internedBuildIDs, "")).uint(7, s.intern(internedObjects, executable))
	s.pending = s.pending.bytes(internedMappings, mapping)
	return &Profile{sequence: s, name: name, frames: map[Frame]uint64{}, stacks: map[string]Stack{}}
}

// Stack interns frames, which are leaf first. Equal lists give one Stack.
func (p *Profile) Stack(frames []Frame) Stack {
	var ids message // root first, and not packed
	for _, f := range slices.Backward(frames) {
		ids = ids.uint(2, p.frame(f))
	}
	stack, found := p.stacks[string(ids)]
	if !found {
		stack = Stack(len(p.stacks) + 1)
		p.stacks[string(ids)] = stack
		p.pending = p.pending.bytes(internedStacks, ids.uint(1, uint64(stack)))
	}
	return stack
}

func (p *Profile) frame(f Frame) uint64 {
	id, found := p.frames[f]
	if found {
		return id
	}
	id = uint64(len(p.frames) + 1)
	p.frames[f] = id
	if p.w.addresses[f] == 0 {
		p.w.addresses[f] = uint64(len(p.w.addresses) + 1)
	}
	frame := message{}.uint(1, id).uint(2, p.intern(internedFunctions, f.Function)).uint(3, onlyMapping).uint(4, p.w.addresses[f])
	if f.File != "" {
		frame = frame.uint(5, p.intern(internedFiles, f.File)).uint(6, uint64(f.Line))
	}
	p.pending = p.pending.bytes(internedFrames, frame)
	return id
}

// Sample writes a PerfSample. They must come in order of time, since the timebase counts them.
func (p *Profile) Sample(time int64, pid int, tid uint64, stack Stack) {
	const userMode = 2
	p.samples++
	p.w.body = p.w.body[:0].uint(2, uint64(pid)).uint(3, tid).uint(4, uint64(stack)).uint(5, userMode).uint(6, p.samples)
	p.write(time, packetPerfSample, p.w.body)
}

// A HeapSample is all that a stack has allocated and freed so far.
type HeapSample struct {
	Stack               Stack
	Bytes, FreedBytes   int64
	Blocks, FreedBlocks int64
}

// Dump writes the state of a process's heap. They must come in order of time, with each stack once.
func (p *Profile) Dump(time int64, pid int, samples []HeapSample) {
	dump := message{}.uint(1, uint64(pid)).uint(9, uint64(time)).text(11, p.name)
	for _, s := range samples {
		dump = dump.bytes(2, message{}.uint(1, uint64(s.Stack)).
			uint(2, uint64(s.Bytes)).uint(3, uint64(s.FreedBytes)).uint(5, uint64(s.Blocks)).uint(6, uint64(s.FreedBlocks)))
	}
	p.write(time, packetHeap, message{}.bytes(5, dump).uint(7, p.dumps))
	p.dumps++
}
