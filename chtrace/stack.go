package chtrace

import "time"

// A Run is one life of a server process. Addresses mean something only within one.
//
// Rows carry no process id, so a run ends where the table, the build, the
// revision or the addresses of the libraries change.
type Run struct {
	Replica  *Replica
	BuildID  string // lowercase hex; empty when the rows have none
	Revision uint32
	// Start and End are the times of the run's first and last selected row.
	Start, End time.Time
	// Frames holds each frame of the run once, in order of address.
	Frames []*Frame
}

// A Stack is one distinct call stack of one run.
type Stack struct {
	ID     int // counts from 0 in order of first appearance
	Run    *Run
	Frames []*Frame // leaf first, as in the trace column
	// Probe is an XRay probe that fired on this stack, or nil. It is evidence for resolvers.
	Probe *Probe
}

// A Frame is one address of one run.
type Frame struct {
	Run *Run
	// Address is the stored value. It is 0 when the input has only names.
	Address uint64
	// Interrupted marks the pc at which a signal stopped the thread. Every
	// other address is a return address, which lies just after its call.
	Interrupted bool
	// Lines names the frame, innermost inlined function first. It is empty
	// while the frame is unknown.
	Lines []Line
	// Object is the path or name of the executable that holds the address, if known.
	Object string
}

// A Line is a position in a function's source.
type Line struct {
	Function string // as it was found: mangled or not
	File     string
	Line     int
}
