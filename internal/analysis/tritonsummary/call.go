package tritonsummary

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A call is one model's part in a request: a span with a Triton id, and the phases under it.
type call struct {
	*request.Span
	id       int64
	level    int // how many calls it is inside
	children []*call
	phases   map[string]int64 // nanoseconds by name
	sends    int              // how many responses it sent
}

// callsOf returns a request's calls, each followed by its children in order of id.
func callsOf(r *request.Request) []*call {
	var roots []*call
	enclosing := map[*request.Span]*call{} // the innermost call at or above each span that has children
	for s, parent := range r.Spans() {
		current := enclosing[parent]
		if id, isCall := s.Attribute(request.TritonID).(int64); isCall {
			c := &call{Span: s, id: id, phases: map[string]int64{}}
			if current == nil {
				roots = append(roots, c)
			} else {
				c.level = current.level + 1
				current.children = append(current.children, c)
			}
			current = c
		} else if current != nil && s.Attribute(request.TritonCustom) == nil {
			current.addPhase(s)
		}
		if len(s.Children) > 0 {
			enclosing[s] = current
		}
	}
	return depthFirst(roots)
}

func (c *call) addPhase(s *request.Span) {
	c.phases[s.Name] += s.End - s.Start
	if s.Name == "send" {
		c.sends++
	}
}

// depthFirst lists trees of calls, the last root first. It does not recurse, since a request may be very deep.
func depthFirst(roots []*call) (calls []*call) {
	pending := roots
	for len(pending) > 0 {
		last := len(pending) - 1
		c := pending[last]
		calls = append(calls, c)
		// The child with the lowest id must be taken next.
		slices.SortStableFunc(c.children, func(a, b *call) int { return cmp.Compare(b.id, a.id) })
		pending = append(pending[:last], c.children...)
	}
	return calls
}

// text returns a string attribute, made safe for a terminal.
func (c *call) text(key string) string {
	text, _ := c.Attribute(key).(string)
	return safetext.Line(text)
}

// listTimestamps returns the call's timestamps and the time between them, as trace_summary.py -t prints them.
func (c *call) listTimestamps() string {
	text := make([]byte, 0, 512)
	text = fmt.Appendf(text, "%s (%s):\n\tid: %d\n", c.text(request.TritonModel), c.text(request.TritonVersion), c.id)
	if parent := c.Attribute(request.TritonParentID); parent != nil {
		text = fmt.Appendf(text, "\tparent id: %d\n", parent)
	}
	previous := int64(-1)
	for _, m := range c.Marks {
		if m.Name == "GRPC_WAITREAD_END" {
			continue
		}
		if previous >= 0 {
			text = fmt.Appendf(text, "\t\t%sus\n", human.PythonFloat(float64(m.Time-previous)/1000))
		}
		text = fmt.Appendf(text, "\t%s\n", safetext.Line(m.Name))
		previous = m.Time
	}
	return string(text)
}
