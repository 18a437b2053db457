package perfetto

// This file has the numbers of the fields and enum values that the package writes.
// Each group is named after its message or enum in Perfetto's perfetto_trace.proto.

// Trace.
const tracePacket = 1

// TracePacket.
const (
	packetChromeEvents    = 5
	packetClockSnapshot   = 6
	packetTimestamp       = 8
	packetSequenceID      = 10
	packetTrackEvent      = 11
	packetInternedData    = 12
	packetSequenceFlags   = 13
	packetProfile         = 37
	packetDefaults        = 59
	packetTrackDescriptor = 60
	packetPerfSample      = 66
)

// TracePacket.SequenceFlags.
const (
	incrementalStateCleared = 1
	needsIncrementalState   = 2
)

// ClockSnapshot and its Clock.
const (
	snapshotClocks = 1
	clockID        = 1
	clockTimestamp = 2
)

// BuiltinClock.
const (
	realtimeClock        = 1
	monotonicClock       = 3
	monotonicCoarseClock = 4
	boottimeClock        = 6
)

// ChromeEventBundle and ChromeMetadata.
const (
	bundleMetadata      = 2
	metadataName        = 1
	metadataStringValue = 2
)

// InternedData.
const (
	internedEventNames    = 2
	internedArgNames      = 3
	internedFunctionNames = 5
	internedFrames        = 6
	internedCallstacks    = 7
	internedBuildIDs      = 16
	internedMappingPaths  = 17
	internedSourcePaths   = 18
	internedMappings      = 19
	internedArgValues     = 29
)

// InternedString, Mapping, Frame and Callstack. All have their id in the same field.
const (
	internedID   = 1
	internedText = 2

	mappingBuildID = 2
	mappingPathID  = 7

	frameFunctionNameID = 2
	frameMappingID      = 3
	frameRelativePC     = 4
	frameSourcePathID   = 5
	frameLineNumber     = 6

	callstackFrameIDs = 2
)

// TrackDescriptor, with ProcessDescriptor, ThreadDescriptor and CounterDescriptor.
const (
	trackUUID       = 1
	trackName       = 2
	trackProcess    = 3
	trackThread     = 4
	trackParentUUID = 5
	trackCounter    = 8

	processPID  = 1
	processName = 6

	threadPID  = 1
	threadTID  = 2
	threadName = 5

	counterUnit   = 3
	unitSizeBytes = 3 // a value of counterUnit
)

// TrackEvent.
const (
	eventArg               = 4
	eventType              = 9
	eventNameID            = 10
	eventTrackUUID         = 11
	eventCounterValue      = 30
	eventFlowID            = 47
	eventTerminatingFlowID = 48
)

// TrackEvent.Type.
const (
	typeSliceBegin = 1
	typeSliceEnd   = 2
	typeInstant    = 3
	typeCounter    = 4
)

// DebugAnnotation, which the UI calls an arg.
const (
	argNameID       = 1
	argBool         = 2
	argInt          = 4
	argDouble       = 5
	argArrayElement = 12
	argStringID     = 17
)

// TracePacketDefaults, PerfSampleDefaults and PerfEvents.Timebase.
const (
	defaultsPerfSample   = 12
	perfDefaultsTimebase = 1
	timebaseName         = 10
)

// PerfSample.
const (
	samplePID           = 2
	sampleTID           = 3
	sampleCallstackID   = 4
	sampleCPUMode       = 5
	sampleTimebaseCount = 6

	cpuModeUser = 2 // a value of sampleCPUMode
)

// ProfilePacket, with ProcessHeapSamples and HeapSample.
const (
	profileProcessDumps = 5
	profileIndex        = 7

	dumpPID       = 1
	dumpSamples   = 2
	dumpTimestamp = 9
	dumpHeapName  = 11

	heapCallstackID = 1
	heapAllocated   = 2
	heapFreed       = 3
	heapAllocCount  = 5
	heapFreeCount   = 6
)
