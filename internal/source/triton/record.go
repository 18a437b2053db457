package triton

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/core/request"
)

// The names of the timestamps that Triton itself takes.
const (
	recvStart    = "HTTP_RECV_START"
	recvEnd      = "HTTP_RECV_END"
	waitStart    = "GRPC_WAITREAD_START"
	waitEnd      = "GRPC_WAITREAD_END"
	requestStart = "REQUEST_START"
	requestEnd   = "REQUEST_END"
	queueStart   = "QUEUE_START"
	computeStart = "COMPUTE_START"
	computeEnd   = "COMPUTE_END"
	inputEnd     = "COMPUTE_INPUT_END"
	outputStart  = "COMPUTE_OUTPUT_START"
)

// A record gathers the entries of one traced request.
type record struct {
	id, parentID uint64
	position     int // among the records of its array

	hasHeader                 bool
	model, version, requestID string

	timestamps []timestamp
	start, end int64 // of the timestamps; 0 without any
	tensors    []request.Attribute

	parent   *record
	children []*record
}

func (r *record) idText() string { return strconv.FormatUint(r.id, 10) }

// first returns the time of the first timestamp with a name, or -1.
func (r *record) first(name string) int64 {
	for _, t := range r.timestamps {
		if t.name == name {
			return t.ns
		}
	}
	return -1
}

func (r *record) has(name string) bool { return r.first(name) >= 0 }

// protocol returns the protocol by which the request arrived, going by the names of its timestamps.
func (r *record) protocol() string {
	for _, t := range r.timestamps {
		for _, p := range []string{request.ProtocolHTTP, request.ProtocolGRPC} {
			if strings.HasPrefix(t.name, p+"_") {
				return p
			}
		}
	}
	return request.ProtocolNone
}

// excludes reports whether an entry with the record's id must belong to another request,
// because it starts something that this one has started already.
func (r *record) excludes(e *entry) bool {
	for _, t := range e.timestamps {
		switch t.name {
		case recvStart, waitStart:
			// A request arrives once, and before it ends. A child of another does not arrive at all.
			end := r.first(requestEnd)
			afterEnd := end > 0 && t.ns > end
			if r.has(recvStart) || r.has(waitStart) || afterEnd || r.parentID != 0 {
				return true
			}
		case requestStart:
			if r.has(requestStart) {
				return true
			}
		}
	}
	return e.isHeader && r.hasHeader
}

// add takes in all of an entry but its tensor.
func (r *record) add(e *entry) {
	if e.isHeader {
		r.hasHeader = true
		r.model = e.model
		r.version = e.version
		r.requestID = e.requestID
	}
	r.parentID = cmp.Or(e.parent, r.parentID)
	r.timestamps = append(r.timestamps, e.timestamps...)
	for _, t := range e.timestamps {
		// A time of 0 was never taken, and gRPC's wait for a request is not part of it.
		if t.ns > 0 && t.name != waitStart {
			r.start = min(cmp.Or(r.start, t.ns), t.ns)
			r.end = max(r.end, t.ns)
		}
	}
}
