package triton

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/request"
)

// unknown is the model and the version of a request without a header.
const unknown = "unknown"

// builtinPhases are the X of Triton's own timestamps X_START and X_END.
var builtinPhases = []string{
	"HTTP_RECV", "HTTP_SEND", "GRPC_WAITREAD", "GRPC_SEND",
	"REQUEST", "QUEUE", "COMPUTE", "COMPUTE_INPUT", "COMPUTE_OUTPUT",
}

// A builder makes the spans of one request and its children.
type builder struct {
	*reader
	protocol string // of the root
	spans    []*request.Span

	// rec is the record whose spans are being made.
	rec *record
	// enclosing holds those of its spans that others may lie in, outermost first.
	enclosing []*request.Span
}

// request returns the request of a record that has no parent in the file.
func (r *reader) request(root *record) *request.Request {
	if root.parentID != 0 {
		r.report(noParent, root)
	}
	b := builder{reader: r, protocol: root.protocol()}
	b.addTree(root)
	top := b.spans[0]
	top.Kind = request.Server
	title := fmt.Sprintf("%s (%s)", top.Attribute(request.TritonModel), top.Attribute(request.TritonVersion))
	if b.protocol != request.ProtocolNone {
		title += " " + b.protocol
	}
	// Triton has no trace ids, so one is made up that is the same in every read.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%d\x00%d", r.Name, root.id, root.position, top.Start))
	return &request.Request{
		Origin:  request.Triton,
		ID:      root.idText(),
		File:    r.Name,
		TraceID: [16]byte(sum[:16]),
		Group:   title,
		Title:   title,
		Roots:   request.Link(b.spans),
	}
}

// addTree adds the spans of a record and of its descendants, breadth first.
func (b *builder) addTree(root *record) {
	type pending struct {
		rec    *record
		within []*request.Span // its parent's enclosing spans
	}
	for queue := []pending{{rec: root}}; len(queue) > 0; queue = queue[1:] {
		b.addRecord(queue[0].rec, queue[0].within)
		for _, child := range b.rec.children {
			if child.end == 0 {
				b.report(noTimestamps, child)
			} else {
				queue = append(queue, pending{rec: child, within: b.enclosing})
			}
		}
	}
}

// add adds a span. Its parent may be nil.
func (b *builder) add(name string, parent *request.Span, start, end int64) *request.Span {
	s := &request.Span{
		ID:    uint64(len(b.spans) + 1),
		Name:  name,
		Kind:  request.Internal,
		Place: b.place,
		Start: start,
		End:   end,
	}
	if parent != nil {
		s.Parent = parent.ID
	}
	b.spans = append(b.spans, s)
	return s
}

// phase adds a span and returns it. If its times are unusable, it reports that and returns the parent.
func (b *builder) phase(name string, parent *request.Span, start, end int64) *request.Span {
	switch {
	case start < 0 || end < 0:
		b.report(missingTimestamps, b.rec)
	case end < start:
		b.report(reversedPhase, b.rec)
	case start == 0 && name != "receive": // only the first phase can start with the clock
		b.report(missingTimestamps, b.rec)
	default:
		return b.add(name, parent, start, end)
	}
	return parent
}

// addRecord adds the spans of one record, under the innermost of some spans that it lies in.
func (b *builder) addRecord(rec *record, within []*request.Span) {
	b.rec = rec
	slices.SortStableFunc(rec.timestamps, func(x, y timestamp) int { return cmp.Compare(x.ns, y.ns) })
	top := b.add("request", innermost(within, rec.start, rec.end), rec.start, rec.end)
	b.describe(top)
	b.addFrontend(top)

	at := rec.first
	handler := b.phase("handler", top, at(requestStart), at(requestEnd))
	b.enclosing = []*request.Span{handler}
	// An ensemble computes nothing itself: its children do.
	isEnsemble := len(rec.children) > 0 && !rec.has(computeStart)
	if !isEnsemble {
		b.phase("queue", handler, at(queueStart), at(computeStart))
		compute := b.phase("compute", handler, at(computeStart), at(computeEnd))
		input := b.phase("input", compute, at(computeStart), at(inputEnd))
		infer := b.phase("infer", compute, at(inputEnd), at(outputStart))
		output := b.phase("output", compute, at(outputStart), at(computeEnd))
		b.enclosing = append(b.enclosing, compute, input, infer, output)
	}
	b.addCustomPhases()
}

// describe gives a record's top span its attributes, and a mark for each timestamp.
func (b *builder) describe(top *request.Span) {
	rec := b.rec
	if !rec.hasHeader {
		b.report(noHeader, rec)
	}
	top.Attributes = []request.Attribute{
		{Key: request.TritonID, Value: int64(rec.id)},
		{Key: request.TritonModel, Value: cmp.Or(rec.model, unknown)},
		{Key: request.TritonVersion, Value: cmp.Or(rec.version, unknown)},
		{Key: request.TritonProtocol, Value: b.protocol},
	}
	if rec.parentID != 0 {
		addAttribute(top, request.TritonParentID, int64(rec.parentID))
	}
	if rec.requestID != "" {
		addAttribute(top, "triton.request_id", rec.requestID)
	}
	top.Attributes = append(top.Attributes, rec.tensors...)
	top.Marks = make([]request.Mark, 0, len(rec.timestamps))
	for _, t := range rec.timestamps {
		wasTaken := t.ns > 0 || t.name == recvStart
		if wasTaken && t.name != waitStart {
			top.Marks = append(top.Marks, request.Mark{Name: t.name, Time: t.ns})
		}
	}
}

func addAttribute(s *request.Span, key string, value any) {
	s.Attributes = append(s.Attributes, request.Attribute{Key: key, Value: value})
}

// addFrontend adds the phases receive and send. It makes the top span last from the request's
// arrival to its last response or, if either is unknown, marks it as incomplete.
func (b *builder) addFrontend(top *request.Span) {
	rec := b.rec
	protocol := rec.protocol()
	if protocol == request.ProtocolNone {
		return
	}
	arrival := rec.first(waitEnd)
	if protocol == request.ProtocolHTTP {
		arrival = rec.first(recvStart)
		b.phase("receive", top, arrival, rec.first(recvEnd))
	}
	lastResponse := b.addSends(top, protocol)
	if arrival < 0 {
		b.report(missingTimestamps, rec)
	}
	if arrival >= 0 && lastResponse >= arrival {
		top.Start = arrival
		top.End = lastResponse
	} else {
		addAttribute(top, request.TritonIncomplete, true)
	}
}

// addSends adds a phase for each response. It returns the time at which the last one ended, or -1 if that is unknown.
func (b *builder) addSends(top *request.Span, protocol string) (lastEnd int64) {
	var starts, ends []int64
	sendStart, sendEnd := protocol+"_SEND_START", protocol+"_SEND_END"
	for _, t := range b.rec.timestamps {
		switch t.name {
		case sendStart:
			starts = append(starts, t.ns)
		case sendEnd:
			ends = append(ends, t.ns)
		}
	}
	paired := len(starts) == len(ends)
	if !paired || len(ends) == 0 {
		b.report(missingTimestamps, b.rec)
	}
	lastEnd = -1
	for _, end := range ends {
		// With a timestamp missing, an end belongs to the latest start before it.
		for !paired && len(starts) > 1 && starts[1] < end {
			starts = starts[1:]
		}
		lastEnd = end
		if len(starts) == 0 || !paired && starts[0] > end {
			continue // its start is the missing one
		}
		if b.phase("send", top, starts[0], end) == top {
			lastEnd = -1
		}
		starts = starts[1:]
	}
	if len(starts) > 0 {
		return -1 // a response started after the last end
	}
	return lastEnd
}

// A customPhase lies between two timestamps X_START and X_END that a backend took.
type customPhase struct {
	name       string
	start, end int64
}

// customPhases pairs each X_END with the latest X_START that is still open.
func (b *builder) customPhases() []customPhase {
	var phases []customPhase
	open := map[string][]int64{}
	for _, t := range b.rec.timestamps {
		if name, isStart := cutCustom(t.name, "_START"); isStart {
			open[name] = append(open[name], t.ns)
			continue
		}
		name, isEnd := cutCustom(t.name, "_END")
		if !isEnd {
			continue
		}
		last := len(open[name]) - 1
		if last < 0 {
			b.report(missingTimestamps, b.rec)
			continue
		}
		phases = append(phases, customPhase{name: name, start: open[name][last], end: t.ns})
		open[name] = open[name][:last]
	}
	for _, starts := range open {
		if len(starts) > 0 {
			b.report(missingTimestamps, b.rec)
		}
	}
	return phases
}

// cutCustom returns the phase of a timestamp's name, if the name has a suffix and the phase is not built in.
func cutCustom(name, suffix string) (phase string, ok bool) {
	phase, ok = strings.CutSuffix(name, suffix)
	return phase, ok && !slices.Contains(builtinPhases, phase)
}

// addCustomPhases adds a span for each custom phase, under the innermost span that it lies in.
func (b *builder) addCustomPhases() {
	phases := b.customPhases()
	slices.SortStableFunc(phases, func(x, y customPhase) int {
		return cmp.Or(cmp.Compare(x.start, y.start), cmp.Compare(y.end, x.end))
	})
	// parents holds the built-in spans, and then the custom ones that are still open.
	parents := slices.Clone(b.enclosing)
	builtin := len(parents)
	for _, p := range phases {
		for len(parents) > builtin && parents[len(parents)-1].End < p.end {
			parents = parents[:len(parents)-1]
		}
		s := b.add(p.name, innermost(parents, p.start, p.end), p.start, p.end)
		addAttribute(s, request.TritonCustom, true)
		parents = append(parents, s)
		b.enclosing = append(b.enclosing, s)
	}
}

// innermost returns the last span that an interval lies in, or else the first. It returns nil if there are no spans.
func innermost(spans []*request.Span, start, end int64) *request.Span {
	for i, s := range slices.Backward(spans) {
		if i == 0 || s.Start <= start && end <= s.End {
			return s
		}
	}
	return nil
}
