package otlp

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"

	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

// JSON returns a Sink that writes each batch as a line of OTLP JSON, as the Collector's file exporter does.
func JSON(w io.Writer) Sink {
	return func(_ context.Context, batch []Span) error {
		line, err := marshalJSON(batch)
		if err != nil {
			return err
		}
		_, err = w.Write(append(line, '\n'))
		return err
	}
}

// jsonBatch is a batch in JSON, decoded only as far as the fields of its spans.
type jsonBatch struct {
	ResourceSpans []struct {
		Resource   json.RawMessage `json:"resource"`
		ScopeSpans []struct {
			Scope json.RawMessage              `json:"scope"`
			Spans []map[string]json.RawMessage `json:"spans"`
		} `json:"scopeSpans"`
	} `json:"resourceSpans"`
}

// marshalJSON encodes a batch with protojson, and then once more. That is because
// protojson writes ids in base64 where OTLP wants hex, and varies its spacing on purpose.
func marshalJSON(batch []Span) ([]byte, error) {
	message := &tracepb.TracesData{ResourceSpans: groupByResource(batch)}
	text, err := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	var decoded jsonBatch
	if err := json.Unmarshal(text, &decoded); err != nil {
		return nil, err
	}
	for _, resource := range decoded.ResourceSpans {
		for _, span := range resource.ScopeSpans[0].Spans {
			if err := convertIDsToHex(span); err != nil {
				return nil, err
			}
		}
	}
	return safetext.JSON(decoded)
}

func convertIDsToHex(span map[string]json.RawMessage) error {
	for _, field := range []string{"traceId", "spanId", "parentSpanId"} {
		quoted := span[field]
		if quoted == nil {
			continue
		}
		id, err := base64.StdEncoding.AppendDecode(nil, quoted[1:len(quoted)-1])
		if err != nil {
			return err
		}
		span[field] = json.RawMessage(`"` + hex.EncodeToString(id) + `"`)
	}
	return nil
}
