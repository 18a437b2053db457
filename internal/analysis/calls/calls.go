// Package calls rebuilds each thread's tree of calls from Instrumentation rows.
//
// A [Collector] keeps the rows compactly. Finishing then takes two steps for
// each thread: pair matches Entry rows with their Exits, and nest finds each
// call's parent. Timestamps decide wherever they can. Stacks decide between
// equal timestamps, and say how far a call without an Exit reached.
package calls

import "github.com/chtrace/chtrace/chtrace"

// A Forest holds the calls of one read. It does not depend on the rows' order.
type Forest struct {
	Threads  []Thread // by replica name, then by id
	Sites    []Site
	Contexts []Context
	Notices  []chtrace.Notice
}

// A Thread holds the calls of one thread id, of all the runs that used it.
type Thread struct {
	*chtrace.Thread
	// Calls is in order of entry. Each lies within its parent, and begins no
	// earlier than its previous sibling ends.
	Calls []Call
}

// A Site is a probe together with a stack that reached it.
type Site struct {
	Probe *chtrace.Probe
	Stack *chtrace.Stack
}

// A Context is the query and the CPU with which a call was entered.
type Context struct {
	Query *chtrace.Query
	CPU   uint32
}

// A Call is one call of a profiled function, or an instant.
type Call struct {
	// Start and End are wall-clock timestamps in nanoseconds. They may be equal.
	Start, End int64
	// Duration is in nanoseconds by the server's finer clock, or -1 if unknown.
	Duration int64
	Site     uint32 // index in Forest.Sites
	Context  uint32 // index in Forest.Contexts
	Parent   int32  // index in Thread.Calls; -1 for a root
	Kind     Kind
}

// A Kind says which rows a call was made from.
type Kind uint8

// The kinds of call.
const (
	// Paired has both its rows.
	Paired Kind = iota
	// NoExit ends with the last row that is known to be inside it.
	NoExit
	// NoEntry starts where its duration says.
	NoEntry
	// Instant is a row of a handler other than profile. It has no children.
	Instant
)

// close gives the call its Exit.
func (c *Call) close(x *exit) {
	c.End = x.time
	c.Duration = x.duration
	c.Kind = Paired
}

// Incomplete reports whether one of the call's rows is missing.
func (c *Call) Incomplete() bool { return c.Kind == NoExit || c.Kind == NoEntry }

const (
	// tick is the resolution of the timestamps, in nanoseconds.
	tick = 1000
	// slack is how far a duration ordinarily differs from the time between its two rows.
	slack = 2 * tick
	// searchLimit bounds every search among neighbouring calls, so that equal timestamps
	// cost linear time. It exceeds the depth of any tree of complete stacks.
	searchLimit = 64
)
