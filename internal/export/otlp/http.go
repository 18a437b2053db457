package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/export/retry"
)

// A Receiver is the client of an endpoint that takes spans over OTLP/HTTP, as protobuf or JSON.
type Receiver struct {
	*retry.Client
	// Rejected counts the spans that the endpoint declined in batches that it otherwise accepted.
	Rejected int

	asJSON   bool
	compress bool
	notify   func(chtrace.Notice)
}

// NewReceiver checks the settings, and does not contact the endpoint. If the policy's timeout
// is zero, it comes from the OTEL_* variables. Each partial success is reported to notify.
func NewReceiver(s Settings, policy retry.Policy, notify func(chtrace.Notice)) (*Receiver, error) {
	options, err := s.clientOptions(policy)
	if err != nil {
		return nil, err
	}
	compress, err := s.usesGzip()
	if err != nil {
		return nil, err
	}
	asJSON, err := s.usesJSON()
	if err != nil {
		return nil, err
	}
	options.Header.Set("Content-Type", "application/x-protobuf")
	if asJSON {
		options.Header.Set("Content-Type", "application/json")
	}
	if compress {
		options.Header.Set("Content-Encoding", "gzip")
	}
	options.Explain = statusMessage
	client, err := retry.New(options)
	if err != nil {
		return nil, err
	}
	return &Receiver{Client: client, asJSON: asJSON, compress: compress, notify: notify}, nil
}

// Send is a [Sink]. A partial success is no error, since OTLP forbids sending such a batch again.
func (r *Receiver) Send(ctx context.Context, batch []Span) error {
	body, err := r.marshal(batch)
	if err != nil {
		return err
	}
	// Batches are sized for protobuf, and JSON is longer.
	if half := len(batch) / 2; r.asJSON && len(body) > maxBatchBytes && half > 0 {
		if err := r.Send(ctx, batch[:half]); err != nil {
			return err
		}
		return r.Send(ctx, batch[half:])
	}
	if r.compress {
		body = gzipped(body)
	}
	reply, err := r.Post(ctx, body)
	if err != nil {
		return err
	}
	response, err := parseResponse(reply)
	if err != nil { // such as a web page
		return fmt.Errorf("%s does not answer as an OTLP receiver: %.100q. "+
			"Check the endpoint, whose path is usually /v1/traces", r, r.Redact(string(reply)))
	}
	r.reportPartialSuccess(response.GetPartialSuccess(), len(batch))
	return nil
}

func (r *Receiver) marshal(batch []Span) ([]byte, error) {
	if r.asJSON {
		return marshalJSON(batch)
	}
	return proto.Marshal(&collectorpb.ExportTraceServiceRequest{ResourceSpans: groupByResource(batch)})
}

func gzipped(data []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	return compressed.Bytes()
}

// parseResponse reads JSON or protobuf, since some receivers do not answer in the form of the request.
func parseResponse(reply []byte) (*collectorpb.ExportTraceServiceResponse, error) {
	response := &collectorpb.ExportTraceServiceResponse{}
	if json.Valid(reply) {
		return response, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(reply, response)
	}
	return response, proto.Unmarshal(reply, response)
}

// reportPartialSuccess counts the rejected spans, and passes on the endpoint's message. partial may be nil.
func (r *Receiver) reportPartialSuccess(partial *collectorpb.ExportTracePartialSuccess, batchSize int) {
	message := r.Redact(partial.GetErrorMessage())
	rejected := int(min(partial.GetRejectedSpans(), int64(batchSize)))
	switch {
	case rejected > 0:
		r.Rejected += rejected
		r.notify(notice.New(notice.OTLPRejected, "The receiver rejected %d of a batch of %s (%d so far): %.300q",
			rejected, human.Count(batchSize, "span"), r.Rejected, message))
	case message != "":
		r.notify(notice.New(notice.OTLPWarning, "The receiver accepted every span, and says: %.300q", message))
	}
}

// statusMessage returns the message of a google.rpc.Status in either form, or else the body if that is text.
func statusMessage(body []byte) string {
	var status struct{ Message string }
	if json.Unmarshal(body, &status) == nil {
		return cmp.Or(status.Message, string(body))
	}
	const messageField = 2
	for rest := body; len(rest) > 0; {
		field, wireType, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		}
		if field == messageField && wireType == protowire.BytesType {
			message, _ := protowire.ConsumeBytes(rest[1:]) // the tag is one byte
			return string(message)
		}
		rest = rest[size:]
	}
	if utf8.Valid(body) {
		return string(body)
	}
	return ""
}
