package tritonsummary

import (
	"fmt"
	"io"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/request"
)

type groupKey struct{ protocol, model, version string }

// A group sums the calls of one model, version and protocol.
type group struct {
	groupKey
	firstID int64 // the lowest id of its calls
	order   int   // how many groups of its file were seen before it
	count   int
	phases  map[string]phaseSum
}

// A phaseSum adds up one phase, over only the calls that have it.
type phaseSum struct {
	ns    float64 // exact up to 104 days
	count int
}

// The phases that are what other phases leave over.
const (
	frontendOverhead = "frontend overhead"
	handlerOverhead  = "handler overhead"
)

func (g *group) add(c *call) {
	g.count++
	g.firstID = min(g.firstID, c.id)
	fromClient := g.protocol != request.ProtocolNone && c.Attribute(request.TritonParentID) == nil
	if fromClient && c.Attribute(request.TritonIncomplete) == nil {
		c.phases["request"] = c.End - c.Start
	}
	c.addRemainder(frontendOverhead, "request", "handler", "receive", "send")
	c.addRemainder(handlerOverhead, "handler", "queue", "compute")
	for name, ns := range c.phases {
		sum := g.phases[name]
		sum.ns += float64(ns)
		sum.count++
		g.phases[name] = sum
	}
}

// addRemainder adds a phase for what the parts leave of the whole, if the call has them all.
func (c *call) addRemainder(name, whole string, parts ...string) {
	rest, ok := c.phases[whole]
	if !ok {
		return
	}
	for _, part := range parts {
		ns, ok := c.phases[part]
		if !ok {
			return
		}
		rest -= ns
	}
	c.phases[name] = rest
}

// partial reports whether some of the calls lack a phase that others have.
func (g *group) partial() bool {
	for _, sum := range g.phases {
		if sum.count < g.count {
			return true
		}
	}
	return false
}

// write prints the mean of each phase that some call has, in microseconds.
func (g *group) write(w io.Writer) {
	lines := 0
	line := func(label, phase string) {
		if sum := g.phases[phase]; sum.count > 0 {
			fmt.Fprintf(w, "%s (avg): %sus\n", label, human.PythonFloat(sum.ns/float64(sum.count*1000)))
			lines++
		}
	}
	fmt.Fprintf(w, "Summary for %s (%s): trace count = %d\n", g.model, g.version, g.count)
	line(g.protocol+" infer request", "request")
	line("\tReceive", "receive")
	line("\tSend", "send")
	line("\tOverhead", frontendOverhead)
	if lines > 0 {
		fmt.Fprintln(w)
	}
	line("\tHandler", "handler")
	line("\t\tOverhead", handlerOverhead)
	line("\t\tQueue", "queue")
	line("\t\tCompute", "compute")
	line("\t\t\tInput", "input")
	line("\t\t\tInfer", "infer")
	line("\t\t\tOutput", "output")
}
