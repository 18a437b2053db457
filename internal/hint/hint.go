// Package hint holds the bits of [chtrace.Detail] that only this module's readers and sources
// agree on. A source that ignores them is still right, so they need not be public.
package hint

import "github.com/chtrace/chtrace/chtrace"

const (
	// OwnType lets a finished profile give the type that it has, whatever the selection's Types says.
	OwnType chtrace.Detail = 1 << (31 - iota)
	// NoStacks says that only the counts of each query and type matter. A
	// source may then give every event an empty stack and no Size or Kind.
	NoStacks
	// NoRows lets a source that has query_log leave trace_log unread, under [chtrace.Requests].
	NoRows
)
