package tritonsummary

import (
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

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

// dataFlow draws a box for each call. Boxes are indented by level, and narrow as they go inwards.
func dataFlow(calls []*call) (lines []string) {
	withChildren := 0
	for _, c := range calls {
		if len(c.children) > 0 {
			withChildren++
		}
	}
	for _, c := range calls {
		tabs := strings.Repeat("\t", min(c.level, maxIndent)+1)
		rule := tabs + strings.Repeat("=", 50+8*min(withChildren-c.level, maxIndent))
		lines = append(lines,
			rule,
			tabs+"Name:   "+c.text(request.TritonModel),
			tabs+"Version:"+c.text(request.TritonVersion))
		for _, a := range c.Attributes {
			if activity, name, ok := request.ParseTensorKey(a.Key); ok {
				values, _ := a.Value.(string)
				tensor := tabs + "\t" + safetext.Line(name) + ": " + safetext.Lines(values)
				lines = append(lines, tabs+safetext.Line(activity)+":")
				lines = append(lines, strings.Split(tensor, "\n")...)
			}
		}
		lines = append(lines, rule)
	}
	return lines
}
