package perfetto

import "slices"

// A Frame is a position in a function, inlined or not.
type Frame struct {
	Function, File string
	Line           int
}

// A Stack is the id of a list of frames within one Profile.
type Stack uint64

// A Profile is one kind of timed samples, or one kind of heap. Perfetto shows each profile by itself.
type Profile struct {
	*sequence
	name     string
	frameIDs map[Frame]uint64
	stackIDs map[string]Stack // by the encoded ids of the frames

	sampleCount, dumpCount uint64
}

// onlyMappingID is the id of the one mapping that all frames of a profile are in.
const onlyMappingID = 1

// Samples starts a profile for [Profile.Sample].
func (w *Writer) Samples(name, executable string) *Profile {
	// Perfetto names a profile after its timebase.
	timebase := message{}.text(timebaseName, name)
	perfDefaults := message{}.nested(perfDefaultsTimebase, timebase)
	defaults := message{}.nested(defaultsPerfSample, perfDefaults)
	return newProfile(w.newSequence(defaults), name, executable)
}

// Heap starts a profile for [Profile.Dump].
func (w *Writer) Heap(name, executable string) *Profile {
	return newProfile(w.newSequence(nil), name, executable)
}

func newProfile(s *sequence, name, executable string) *Profile {
	// Older versions of Perfetto drop frames without a mapping.
	mapping := message{}.
		uint(internedID, onlyMappingID).
		uint(mappingBuildID, s.intern(internedBuildIDs, "")).
		uint(mappingPathID, s.intern(internedMappingPaths, executable))
	s.newlyInterned = s.newlyInterned.nested(internedMappings, mapping)
	return &Profile{sequence: s, name: name, frameIDs: map[Frame]uint64{}, stackIDs: map[string]Stack{}}
}

// Stack returns the id of a list of frames, which has the leaf first. Equal lists have the same id.
func (p *Profile) Stack(frames []Frame) Stack {
	var callstack message
	for _, f := range slices.Backward(frames) { // Perfetto wants the root first, and the ids not packed
		callstack = callstack.uint(callstackFrameIDs, p.frameID(f))
	}
	id, found := p.stackIDs[string(callstack)]
	if !found {
		id = Stack(len(p.stackIDs) + 1)
		p.stackIDs[string(callstack)] = id
		p.newlyInterned = p.newlyInterned.nested(internedCallstacks, callstack.uint(internedID, uint64(id)))
	}
	return id
}

func (p *Profile) frameID(f Frame) uint64 {
	if id, found := p.frameIDs[f]; found {
		return id
	}
	id := uint64(len(p.frameIDs) + 1)
	p.frameIDs[f] = id
	if p.w.addresses[f] == 0 {
		p.w.addresses[f] = uint64(len(p.w.addresses) + 1)
	}
	frame := message{}.
		uint(internedID, id).
		uint(frameFunctionNameID, p.intern(internedFunctionNames, f.Function)).
		uint(frameMappingID, onlyMappingID).
		uint(frameRelativePC, p.w.addresses[f])
	if f.File != "" {
		frame = frame.uint(frameSourcePathID, p.intern(internedSourcePaths, f.File))
		frame = frame.uint(frameLineNumber, uint64(f.Line))
	}
	p.newlyInterned = p.newlyInterned.nested(internedFrames, frame)
	return id
}

// Sample writes one sample of a thread. Samples must come in order of time, since each carries the count so far.
func (p *Profile) Sample(time int64, pid int, tid uint64, stack Stack) {
	p.sampleCount++
	p.w.body = p.w.body[:0].
		uint(samplePID, uint64(pid)).
		uint(sampleTID, tid).
		uint(sampleCallstackID, uint64(stack)).
		uint(sampleCPUMode, cpuModeUser).
		uint(sampleTimebaseCount, p.sampleCount)
	p.write(time, packetPerfSample, p.w.body)
}

// A HeapSample is all that a stack has allocated and freed so far.
type HeapSample struct {
	Stack               Stack
	Bytes, FreedBytes   int64
	Blocks, FreedBlocks int64
}

// Dump writes the state of a process's heap, with each stack at most once. Dumps must come in order of time.
func (p *Profile) Dump(time int64, pid int, samples []HeapSample) {
	dump := message{}.uint(dumpPID, uint64(pid)).uint(dumpTimestamp, uint64(time)).text(dumpHeapName, p.name)
	for _, s := range samples {
		sample := message{}.
			uint(heapCallstackID, uint64(s.Stack)).
			uint(heapAllocated, uint64(s.Bytes)).
			uint(heapFreed, uint64(s.FreedBytes)).
			uint(heapAllocCount, uint64(s.Blocks)).
			uint(heapFreeCount, uint64(s.FreedBlocks))
		dump = dump.nested(dumpSamples, sample)
	}
	p.write(time, packetProfile, message{}.nested(profileProcessDumps, dump).uint(profileIndex, p.dumpCount))
	p.dumpCount++
}
