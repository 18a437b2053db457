package tritonsummary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A call is one model's part in a request: a request span with its own phases.
type call struct {
	*request.Span
	id       int64
	level    int
	children []*call
	phases   map[string]int64 // nanoseconds by name
	sends    int
}

// callsOf returns a request's calls, each followed by its children in order of id.
func callsOf(r *request.Request) (calls []*call) {
	owners := map[*request.Span]*call{}
	var pending []*call
	for s, parent := range r.Spans() {
		owner := owners[parent]
		if id, ok := s.Attribute(request.TritonID).(int64); ok {
			c := &call{Span: s, id: id, phases: map[string]int64{}}
			if owner == nil {
				pending = append(pending, c)
			} else {
				c.level, owner.children = owner.level+1, append(owner.children, c)
			}
			owner = c
		} else if owner != nil && s.Attribute(request.TritonCustom) == nil {
			owner.phases[s.Name] += s.End - s.Start
			if s.Name == "send" {
				owner.sends++
			}
		}
		if len(s.Children) > 0 {
			owners[s] = owner
		}
	}
	for len(pending) > 0 {
		c := pending[len(pending)-1]
		slices.SortStableFunc(c.children, func(a, b *call) int { return cmp.Compare(b.id, a.id) })
		calls, pending = append(calls, c), append(pending[:len(pending)-1], c.children...)
	}
	return calls
}

func (c *call) text(key string) string {
	text, _ := c.Attribute(key).(string)
	return safetext.Line(text)
}

func (c *call) hasTensors() bool {
	return slices.ContainsFunc(c.Attributes, func(a request.Attribute) bool {
		_, _, isTensor := request.ParseTensorKey(a.Key)
		return isTensor
	})
}

// DataFlow returns lines, indented with tabs and safe for a terminal, that show
// the tensors of a request and its children. It returns nil if there are none.
func DataFlow(r *request.Request) []string {
	if r.Origin != request.Triton {
		return nil
	}
	calls := callsOf(r)
	if !slices.ContainsFunc(calls, (*call).hasTensors) {
		return nil
	}
	return dataFlow(calls)
}

// maxIndent keeps the output of a very deep request in proportion to its input.
const maxIndent = 32

func dataFlow(calls []*call) (lines []string) {
	parents := 0
	for _, c := range calls {
		parents += min(len(c.children), 1)
	}
	for _, c := range calls {
		tabs := strings.Repeat("\t", min(c.level, maxIndent)+1)
		rule := tabs + strings.Repeat("=", 50+8*min(parents-c.level, maxIndent))
		lines = append(lines, rule, tabs+"Name:   "+c.text(request.TritonModel), tabs+"Version:"+c.text(request.TritonVersion))
		for _, a := range c.Attributes {
			if activity, name, ok := request.ParseTensorKey(a.Key); ok {
				values, _ := a.Value.(string)
				lines = append(lines, tabs+safetext.Line(activity)+":")
				lines = append(lines, strings.Split(tabs+"\t"+safetext.Line(name)+": "+safetext.Lines(values), "\n")...)
			}
		}
		lines = append(lines, rule)
	}
	return lines
}
