package chtrace

import (
	"slices"
	"strconv"
	"strings"
)

// A Type is a value of the trace_type column. Types that are newer than this
// package keep the name that the server gave them.
type Type string

// The trace types of ClickHouse.
const (
	Real                        Type = "Real"
	CPU                         Type = "CPU"
	Memory                      Type = "Memory"
	MemorySample                Type = "MemorySample"
	MemoryPeak                  Type = "MemoryPeak"
	ProfileEvent                Type = "ProfileEvent"
	JemallocSample              Type = "JemallocSample"
	MemoryAllocatedWithoutCheck Type = "MemoryAllocatedWithoutCheck"
	Instrumentation             Type = "Instrumentation"
	MemoryLargeAllocation       Type = "MemoryLargeAllocation"
)

// knownTypes is indexed by the server's enum value.
var knownTypes = []Type{Real, CPU, Memory, MemorySample, MemoryPeak, ProfileEvent,
	JemallocSample, MemoryAllocatedWithoutCheck, Instrumentation, MemoryLargeAllocation}

// ParseType accepts a type's name in any letter case, or its enum value.
// Anything else is returned as it is, with known false.
func ParseType(s string) (t Type, known bool) {
	if n, err := strconv.Atoi(s); err == nil && n >= 0 && n < len(knownTypes) {
		return knownTypes[n], true
	}
	if i := slices.IndexFunc(knownTypes, func(t Type) bool { return strings.EqualFold(string(t), s) }); i >= 0 {
		return knownTypes[i], true
	}
	return Type(s), false
}

// An Event is one row, or several that the selection's [Detail] does not tell apart.
type Event struct {
	Type   Type
	Stack  *Stack
	Query  *Query  // never nil
	Thread *Thread // never nil

	// Count is the number of rows.
	Count int64
	// Size sums the rows' size column or, for ProfileEvent, their increments.
	Size int64
	// Kind is the event of a ProfileEvent row, and otherwise the
	// memory_context. It is empty where that is Unknown or not recorded.
	Kind string
	// Weights is set only under [Weighed], for a sample of a finished profile. It is then all that the sample weighs.
	Weights []Weight

	// The remaining fields are set only under [EachRow].

	Time     int64 // nanoseconds since the Unix epoch; 0 when unknown
	Ptr      uint64
	CPU      uint32
	Probe    *Probe // set for Instrumentation rows
	Exit     bool   // whether the probe fired on leaving the function
	Duration int64  // nanoseconds; -1 when the row has none
}

// A Weight is one value of a profile's sample.
type Weight struct {
	Name, Unit string // as in pprof's sample types, such as cpu and nanoseconds
	Value      int64
	Default    bool // whether the profile shows this one first
}

// A Probe is an XRay instrumentation point. Equal probes of one Read are one pointer.
type Probe struct {
	Function string // the full demangled name
	Handler  string // "profile", "log" or "sleep"
}

// A Replica is a node that wrote rows.
type Replica struct {
	// Name is the rows' hostname, with the port where two replicas share one.
	// Rows without that column are named after the server or the file.
	Name string
}

// A Thread is a thread of one replica. Equal threads of one Read are one pointer.
type Thread struct {
	Replica *Replica
	ID      uint64 // 0 when unknown, or when the selection did not ask
	Name    string // the latest name in the selection, if it has any
}
