package triton

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/request"
)

const (
	recvStart    = "HTTP_RECV_START"
	waitStart    = "GRPC_WAITREAD_START"
	waitEnd      = "GRPC_WAITREAD_END"
	requestStart = "REQUEST_START"
	requestEnd   = "REQUEST_END"
	computeStart = "COMPUTE_START"
	computeEnd   = "COMPUTE_END"
	inputEnd     = "COMPUTE_INPUT_END"
	outputStart  = "COMPUTE_OUTPUT_START"

	unknown = "unknown"
)

// ownPairs are the X of Triton's own X_START and X_END.
var ownPairs = []string{"HTTP_RECV", "HTTP_SEND", "GRPC_WAITREAD", "GRPC_SEND", "REQUEST", "QUEUE", "COMPUTE", "COMPUTE_INPUT", "COMPUTE_OUTPUT"}

func (r *record) protocol() string {
	for _, s := range r.stamps {
		for _, p := range []string{request.ProtocolHTTP, request.ProtocolGRPC} {
			if strings.HasPrefix(s.name, p+"_") {
				return p
			}
		}
	}
	return request.ProtocolNone
}

// A builder makes the spans of one request and its children.
type builder struct {
	*reader
	protocol string
	spans    []*request.Span
	// Of the record at hand:
	rec  *record
	nest []*request.Span // the spans that may hold others, outermost first
}

func (r *reader) request(root *record) *request.Request {
	b := builder{reader: r, protocol: root.protocol()}
	if root.parentID != 0 {
		r.doubt(noParent, root)
	}
	type job struct {
		rec    *record
		within []*request.Span
	}
	for jobs := []job{{rec: root}}; len(jobs) > 0; jobs = jobs[1:] {
		b.rec, b.nest = jobs[0].rec, nil
		b.record(jobs[0].within)
		for _, child := range b.rec.children {
			if child.end == 0 {
				r.doubt(stampless, child)
			} else {
				jobs = append(jobs, job{child, b.nest})
			}
		}
	}
	top := b.spans[0]
	top.Kind = request.Server
	title := fmt.Sprintf("%s (%s)", top.Attribute(request.TritonModel), top.Attribute(request.TritonVersion))
	if b.protocol != request.ProtocolNone {
		title += " " + b.protocol
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%d\x00%d", r.Name, root.id, root.position, top.Start))
	return &request.Request{
		Origin: request.Triton, ID: root.label(), File: r.Name, TraceID: [16]byte(sum[:16]),
		Group: title, Title: title, Roots: request.Link(b.spans),
	}
}

func (b *builder) add(name string, parent *request.Span, start, end int64) *request.Span {
	s := &request.Span{ID: uint64(len(b.spans) + 1), Name: name, Kind: request.Internal, Place: b.place, Start: start, End: end}
	if parent != nil {
		s.Parent = parent.ID
	}
	b.spans = append(b.spans, s)
	return s
}

// phase adds a span and returns it or, if its times are unusable, the parent.
func (b *builder) phase(name string, parent *request.Span, start, end int64) *request.Span {
	switch {
	case start >= 0 && end >= 0 && end < start:
		b.doubt(reversed, b.rec)
	case start < 0 || end < 0 || start == 0 && name != "receive":
		b.doubt(missingStamps, b.rec)
	default:
		return b.add(name, parent, start, end)
	}
	return parent
}

// record adds the spans of the record at hand, under one of its parent's.
func (b *builder) record(within []*request.Span) {
	rec := b.rec
	slices.SortStableFunc(rec.stamps, func(x, y stamp) int { return cmp.Compare(x.ns, y.ns) })
	top := b.add("request", innermost(within, rec.start, rec.end), rec.start, rec.end)
	b.describe(top)
	b.frontend(top)

	at := rec.first
	handler := b.phase("handler", top, at(requestStart), at(requestEnd))
	b.nest = []*request.Span{handler}
	if ensemble := len(rec.children) > 0 && at(computeStart) < 0; !ensemble {
		b.phase("queue", handler, at("QUEUE_START"), at(computeStart))
		compute := b.phase("compute", handler, at(computeStart), at(computeEnd))
		b.nest = append(b.nest, compute,
			b.phase("input", compute, at(computeStart), at(inputEnd)),
			b.phase("infer", compute, at(inputEnd), at(outputStart)),
			b.phase("output", compute, at(outputStart), at(computeEnd)))
	}
	b.custom()
}

func (b *builder) describe(top *request.Span) {
	rec := b.rec
	if !rec.header {
		b.doubt(noHeader, rec)
	}
	top.Attributes = []request.Attribute{
		{Key: request.TritonID, Value: int64(rec.id)}, {Key: request.TritonModel, Value: cmp.Or(rec.model, unknown)},
		{Key: request.TritonVersion, Value: cmp.Or(rec.version, unknown)}, {Key: request.TritonProtocol, Value: b.protocol},
	}
	if rec.parentID != 0 {
		top.Attributes = append(top.Attributes, request.Attribute{Key: request.TritonParentID, Value: int64(rec.parentID)})
	}
	if rec.requestID != "" {
		top.Attributes = append(top.Attributes, request.Attribute{Key: "triton.request_id", Value: rec.requestID})
	}
	top.Attributes = append(top.Attributes, rec.tensors...)
	top.Marks = make([]request.Mark, 0, len(rec.stamps))
	for _, s := range rec.stamps {
		if s.name != waitStart && (s.ns > 0 || s.name == recvStart) {
			top.Marks = append(top.Marks, request.Mark{Name: s.name, Time: s.ns})
		}
	}
}

// frontend adds receive and send, and bounds the request by its arrival and its last response.
func (b *builder) frontend(top *request.Span) {
	rec, protocol := b.rec, b.rec.protocol()
	if protocol == request.ProtocolNone {
		return
	}
	arrival := rec.first(waitEnd)
	if protocol == request.ProtocolHTTP {
		arrival = rec.first(recvStart)
		b.phase("receive", top, arrival, rec.first("HTTP_RECV_END"))
	}
	var starts, ends []int64
	sendStart, sendEnd := protocol+"_SEND_START", protocol+"_SEND_END"
	for _, s := range rec.stamps {
		switch s.name {
		case sendStart:
			starts = append(starts, s.ns)
		case sendEnd:
			ends = append(ends, s.ns)
		}
	}
	whole := len(starts) == len(ends)
	if !whole || len(ends) == 0 || arrival < 0 {
		b.doubt(missingStamps, rec)
	}
	last := int64(-1)
	for _, end := range ends {
		// With a stamp missing, an end belongs to the latest start before it.
		for !whole && len(starts) > 1 && starts[1] < end {
			starts = starts[1:]
		}
		last = end
		if len(starts) == 0 || !whole && starts[0] > end {
			continue
		}
		if b.phase("send", top, starts[0], end) == top {
			last = -1
		}
		starts = starts[1:]
	}
	if arrival >= 0 && last >= arrival && len(starts) == 0 {
		top.Start, top.End = arrival, last
	} else {
		top.Attributes = append(top.Attributes, request.Attribute{Key: request.TritonIncomplete, Value: true})
	}
}

// custom adds a span for each X_START and X_END of a backend's own.
func (b *builder) custom() {
	open := map[string][]int64{}
	var pairs []request.Span
	for _, s := range b.rec.stamps {
		if name, ok := strings.CutSuffix(s.name, "_START"); ok && !slices.Contains(ownPairs, name) {
			open[name] = append(open[name], s.ns)
		} else if name, ok := strings.CutSuffix(s.name, "_END"); ok && !slices.Contains(ownPairs, name) {
			if n := len(open[name]); n > 0 {
				pairs = append(pairs, request.Span{Name: name, Start: open[name][n-1], End: s.ns})
				open[name] = open[name][:n-1]
			} else {
				b.doubt(missingStamps, b.rec)
			}
		}
	}
	for _, starts := range open {
		if len(starts) > 0 {
			b.doubt(missingStamps, b.rec)
		}
	}
	slices.SortStableFunc(pairs, func(x, y request.Span) int { return cmp.Or(cmp.Compare(x.Start, y.Start), cmp.Compare(y.End, x.End)) })
	stack := slices.Clone(b.nest)
	phases := len(stack)
	for _, p := range pairs {
		for len(stack) > phases && stack[len(stack)-1].End < p.End {
			stack = stack[:len(stack)-1]
		}
		s := b.add(p.Name, innermost(stack, p.Start, p.End), p.Start, p.End)
		s.Attributes = []request.Attribute{{Key: request.TritonCustom, Value: true}}
		stack, b.nest = append(stack, s), append(b.nest, s)
	}
}

// innermost returns the last span that holds an interval, or else the first.
func innermost(spans []*request.Span, start, end int64) *request.Span {
	for i, s := range slices.Backward(spans) {
		if i == 0 || s.Start <= start && end <= s.End {
			return s
		}
	}
	return nil
}
