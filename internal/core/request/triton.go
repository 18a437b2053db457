package request

import (
	"fmt"
	"strings"
)

// The attributes of a Triton request's spans.
const (
	// These are on the span of each model's part in the request.
	TritonModel    = "triton.model"
	TritonVersion  = "triton.version"
	TritonID       = "triton.id"
	TritonParentID = "triton.parent_id"
	TritonProtocol = "triton.protocol"
	// TritonIncomplete marks such a span whose own start or end is missing.
	TritonIncomplete = "incomplete"
	// TritonCustom marks a backend's own span, whose name may be anything.
	TritonCustom = "triton.custom"
)

// The values of [TritonProtocol].
const (
	ProtocolHTTP = "HTTP"
	ProtocolGRPC = "GRPC"
	ProtocolNone = "none"
)

const tensorPrefix = "triton.tensor."

// TensorKey names the attribute of a request's nth tensor. A name alone repeats in streamed responses.
func TensorKey(n int, activity, name string) string {
	return fmt.Sprintf("%s%d.%s.%s", tensorPrefix, n, activity, name)
}

// ParseTensorKey undoes [TensorKey]. It reports false for any other attribute.
func ParseTensorKey(key string) (activity, name string, ok bool) {
	rest, ok := strings.CutPrefix(key, tensorPrefix)
	_, rest, _ = strings.Cut(rest, ".")
	activity, name, _ = strings.Cut(rest, ".")
	return activity, name, ok
}
