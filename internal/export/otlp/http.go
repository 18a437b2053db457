package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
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

// A Receiver is the client of an endpoint that takes spans over OTLP/HTTP, as protobuf.
type Receiver struct {
	*retry.Client
	// Rejected counts the spans that the endpoint declined in batches that it otherwise accepted.
	Rejected int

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
	options.Header.Set("Content-Type", "application/x-protobuf")
	if compress {
		options.Header.Set("Content-Encoding", "gzip")
	}
	options.Explain = statusMessage
	client, err := retry.New(options)
	if err != nil {
		return nil, err
	}
	return &Receiver{Client: client, compress: compress, notify: notify}, nil
}

// Send is a [Sink]. A partial success is no error, since OTLP forbids sending such a batch again.
func (r *Receiver) Send(ctx context.Context, batch []Span) error {
	body, err := proto.Marshal(&collectorpb.ExportTraceServiceRequest{ResourceSpans: groupByResource(batch)})
	if err != nil {
		return err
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

func gzipped(data []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	return compressed.Bytes()
}

// parseResponse reads protobuf, or else the JSON with which some receivers answer.
func parseResponse(reply []byte) (*collectorpb.ExportTraceServiceResponse, error) {
	response := &collectorpb.ExportTraceServiceResponse{}
	err := proto.Unmarshal(reply, response)
	if err != nil {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(reply, response)
	}
	return response, err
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

// statusMessage returns the message of a google.rpc.Status, or else the body if that is text.
func statusMessage(body []byte) string {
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
