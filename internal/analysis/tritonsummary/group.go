package tritonsummary

import (
	"fmt"
	"io"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A group sums the calls of one model, version and protocol.
type group struct {
	groupKey
	firstID      int64
	order, count int
	means        map[string]mean
}

// A mean is over only the calls that have the phase.
type mean struct {
	ns    float64 // exact up to 104 days
	count int
}

const frontendOverhead, handlerOverhead = "frontend overhead", "handler overhead"

func (g *group) add(c *call) {
	g.count++
	g.firstID = min(g.firstID, c.id)
	if g.protocol != request.ProtocolNone && c.Attribute(request.TritonParentID) == nil && c.Attribute(request.TritonIncomplete) == nil {
		c.phases["request"] = c.End - c.Start
	}
	c.remainder(frontendOverhead, "request", "handler", "receive", "send")
	c.remainder(handlerOverhead, "handler", "queue", "compute")
	for name, ns := range c.phases {
		m := g.means[name]
		g.means[name] = mean{m.ns + float64(ns), m.count + 1}
	}
}

// remainder records what some phases leave of another, if the call has them all.
func (c *call) remainder(name, whole string, parts ...string) {
	rest, ok := c.phases[whole]
	for _, part := range parts {
		ns, has := c.phases[part]
		rest, ok = rest-ns, ok && has
	}
	if ok {
		c.phases[name] = rest
	}
}

// partial reports whether some of the calls lack a phase that others have.
func (g *group) partial() bool {
	for _, m := range g.means {
		if m.count < g.count {
			return true
		}
	}
	return false
}

func (g *group) write(w io.Writer) {
	lines := 0
	line := func(label, phase string) {
		if m := g.means[phase]; m.count > 0 {
			fmt.Fprintf(w, "%s (avg): %sus\n", label, human.PythonFloat(m.ns/float64(m.count*1000)))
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
