package pattern

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/chtrace/chtrace/internal/core/request"
)

// fewValues lists the attributes that count. One unforeseen id or price would
// make every trace unique, so all others are taken to have high cardinality.
var fewValues = []string{
	"db.operation", "db.operation.name", "db.system", "db.system.name", "error.type",
	"http.method", "http.request.method", "http.response.status_code", "http.route", "http.status_code",
	"messaging.operation", "messaging.operation.name", "messaging.system",
	"rpc.grpc.status_code", "rpc.method", "rpc.service", "rpc.system",
}

// fingerprint is stable between processes, because state files hold it.
func fingerprint(r *request.Request, bucket time.Duration) uint64 {
	for s := range r.Spans() {
		if s.Role == request.Query {
			return queryFingerprint(r, s, bucket)
		}
	}
	var text []byte
	if r.Origin != request.OTLP {
		text = appendText(text, r.Group) // Triton's spans do not name the model
	}
	for s := range r.Spans() {
		if s.Place != nil {
			text = appendText(text, s.Service)
		}
		text = appendText(text, s.Name)
		// With parents first, the numbers of children fix the tree.
		text = binary.AppendVarint(text, int64(len(s.Children)))
		text = binary.AppendVarint(text, nearest(s.End-s.Start, bucket))
		if s.Failed {
			text = append(text, '!')
		}
		for _, key := range fewValues {
			if value := s.Attribute(key); value != nil {
				text = appendText(appendText(text, key), fmt.Sprint(value))
			}
		}
		text = append(text, 0)
	}
	return sum(text)
}

// queryFingerprint leaves out the tree, which varies with ClickHouse's scheduling.
func queryFingerprint(r *request.Request, query *request.Span, bucket time.Duration) uint64 {
	start, end := r.Times()
	text := binary.AppendVarint(appendText(nil, r.Group), nearest(end-start, bucket))
	if r.Failed() {
		text = fmt.Append(text, "failed", query.Attribute("clickhouse.exception_code"))
	}
	return sum(text)
}

func nearest(nanoseconds int64, bucket time.Duration) int64 {
	if bucket <= 0 {
		return 0
	}
	return (nanoseconds + int64(bucket)/2) / int64(bucket)
}

func appendText(text []byte, s string) []byte {
	return append(binary.AppendUvarint(text, uint64(len(s))), s...)
}

func sum(text []byte) uint64 {
	hash := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(hash[:])
}
