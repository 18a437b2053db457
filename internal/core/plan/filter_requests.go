package plan

import (
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
)

// NotForRequests returns the [option] placeholder of the first part of the selection
// that cannot be applied to Triton and OTLP files, or "" if all of it can.
func (f *Filter) NotForRequests() string {
	switch {
	case f.sel.Last:
		return option.Last
	case f.sel.Match != nil:
		return option.Match
	case len(f.sel.QueryHashes) > 0:
		return option.QueryHash
	case f.sel.Children == chtrace.OnlyChildren, f.sel.Children == chtrace.NoChildren:
		return option.Children
	case f.ByThread():
		return option.Thread
	}
	return ""
}

// RequestID reports whether the request with an id is selected.
func (f *Filter) RequestID(id string) bool {
	_, selected := f.ID(id)
	return selected
}

// Request reports whether an OpenTelemetry trace is selected. A trace is selected whole: it must
// overlap the selected time, have a selected trace id or query id, and have a span on a selected host.
func (f *Filter) Request(req *request.Request) bool {
	if !f.overlaps(req.Times()) {
		return false
	}
	hasID := f.RequestID(req.ID) || slices.Contains(f.sel.QueryIDs, strings.ToUpper(req.ID))
	hasHost := false
	for s := range req.Spans() {
		if id, isQuery := s.Attribute(request.QueryID).(string); isQuery && !hasID {
			hasID = f.RequestID(id)
		}
		hasHost = hasHost || f.Replica(s.Host)
		if hasID && hasHost {
			return true
		}
	}
	return false
}

// overlaps reports whether some time from start to end, in nanoseconds, is selected.
func (f *Filter) overlaps(start, end int64) bool {
	since := f.sel.Since
	coversSince := !since.IsZero() && start <= since.UnixNano() && since.UnixNano() <= end
	return f.Time(start) || f.Time(end) || coversSince
}
