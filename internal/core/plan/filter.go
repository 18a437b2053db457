package plan

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// A Filter judges a row one property at a time, so that a reader can remember
// the verdicts on values that repeat.
type Filter struct{ sel chtrace.Selection }

// NewFilter returns the filter for a selection.
func NewFilter(sel chtrace.Selection) *Filter { return &Filter{sel} }

// WithoutLog fails if the selection cannot be applied to rows that come without query_log.
func (f *Filter) WithoutLog() error {
	sel := f.sel
	var what string
	switch {
	case sel.Last:
		what = "the last query"
	case sel.Match != nil:
		what = "queries by their text"
	case len(sel.QueryHashes) > 0:
		what = "queries by their hash"
	case sel.Children == chtrace.OnlyChildren:
		what = "only child queries"
	default:
		return nil
	}
	return fmt.Errorf("selecting %s needs query_log, which a dump file lacks; select by query id or time, or read from the server", what)
}

// ID reports whether rows with an id are selected. It also returns the id in
// full, where trace_log cut it and only one of the wanted ids fits.
func (f *Filter) ID(id string) (full string, selected bool) {
	if strings.HasPrefix(id, tracelog.OwnIDPrefix) || f.sel.IDMatch != nil && !f.sel.IDMatch.MatchString(id) {
		return id, false
	}
	if len(f.sel.QueryIDs) == 0 || slices.Contains(f.sel.QueryIDs, id) {
		return id, true
	}
	full = id
	for _, wanted := range f.sel.QueryIDs {
		if tracelog.IDMatches(id, wanted) {
			if selected && wanted != full {
				return id, true
			}
			full, selected = wanted, true
		}
	}
	return full, selected
}

// Time reports whether a time, in nanoseconds since the Unix epoch, is selected.
func (f *Filter) Time(ns int64) bool {
	t := time.Unix(0, ns)
	return (f.sel.Since.IsZero() || !t.Before(f.sel.Since)) && (f.sel.Until.IsZero() || !t.After(f.sel.Until))
}

// Replica reports whether the replica with a name is selected. A host stands for all its ports.
func (f *Filter) Replica(name string) bool {
	host, _, err := net.SplitHostPort(name)
	return allows(f.sel.Replicas, name) || err == nil && allows(f.sel.Replicas, host)
}

// Thread reports whether a thread is selected.
func (f *Filter) Thread(id uint64) bool { return allows(f.sel.Threads, id) }

// Type reports whether a trace type is selected.
func (f *Filter) Type(t chtrace.Type) bool { return allows(f.sel.Types, t) }

func allows[T comparable](wanted []T, v T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, v)
}
