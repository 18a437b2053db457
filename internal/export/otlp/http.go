package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"unicode/utf8"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/export/retry"
)

// A Receiver takes spans over OTLP/HTTP, as protobuf.
type Receiver struct {
	*retry.Client
	// Rejected counts the spans that it declined from batches that it accepted.
	Rejected int

	gzip   bool
	notify func(chtrace.Notice)
}

// NewReceiver contacts nobody. Each partial success goes to notify.
// A zero timeout is left to its OTEL_* variable.
func NewReceiver(s Settings, policy retry.Policy, notify func(chtrace.Notice)) (*Receiver, error) {
	o, compress, err := s.transport(policy)
	if err != nil {
		return nil, err
	}
	o.Header.Set("Content-Type", "application/x-protobuf")
	if compress {
		o.Header.Set("Content-Encoding", "gzip")
	}
	o.Explain = statusMessage
	client, err := retry.New(o)
	return &Receiver{Client: client, gzip: compress, notify: notify}, err
}

// Send is a [Sink]. OTLP forbids sending a batch again after a partial success.
func (r *Receiver) Send(ctx context.Context, batch []Span) error {
	body, err := proto.Marshal(&collector.ExportTraceServiceRequest{ResourceSpans: group(batch).ResourceSpans})
	if err != nil {
		return err
	}
	if r.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(body) // a buffer cannot fail
		_ = w.Close()
		body = packed.Bytes()
	}
	reply, err := r.Post(ctx, body)
	if err != nil {
		return err
	}
	var answer collector.ExportTraceServiceResponse
	// Some receivers acknowledge in JSON. A web page is no acknowledgement.
	if proto.Unmarshal(reply, &answer) != nil && (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(reply, &answer) != nil {
		return fmt.Errorf("%s does not answer as an OTLP receiver: %.100q. Check the endpoint, whose path is usually /v1/traces", r, r.Redact(string(reply)))
	}
	partial := answer.GetPartialSuccess()
	said := r.Redact(partial.GetErrorMessage())
	if n := int(min(partial.GetRejectedSpans(), int64(len(batch)))); n > 0 {
		r.Rejected += n
		r.notify(notice.New(notice.OTLPRejected, "The receiver rejected %d of a batch of %s (%d so far): %.300q", n, human.Count(len(batch), "span"), r.Rejected, said))
	} else if said != "" {
		r.notify(notice.New(notice.OTLPWarning, "The receiver accepted every span, and says: %.300q", said))
	}
	return nil
}

// statusMessage returns the message of a google.rpc.Status, or else the body if that is text.
func statusMessage(body []byte) string {
	for rest := body; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		}
		if number == 2 && kind == protowire.BytesType {
			message, _ := protowire.ConsumeBytes(rest[1:])
			return string(message)
		}
		rest = rest[size:]
	}
	if utf8.Valid(body) {
		return string(body)
	}
	return ""
}
