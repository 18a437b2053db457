package otlp

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

// JSON returns a Sink that writes each batch as a line of OTLP JSON, as the Collector's file exporter does.
func JSON(w io.Writer) Sink {
	return func(_ context.Context, batch []Span) error {
		text, err := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(group(batch))
		if err != nil {
			return err
		}
		// Protobuf writes ids in base64 where OTLP wants hex, and varies its spacing on purpose.
		var data struct {
			ResourceSpans []struct {
				Resource   json.RawMessage `json:"resource"`
				ScopeSpans []struct {
					Scope json.RawMessage              `json:"scope"`
					Spans []map[string]json.RawMessage `json:"spans"`
				} `json:"scopeSpans"`
			} `json:"resourceSpans"`
		}
		if err := json.Unmarshal(text, &data); err != nil {
			return err
		}
		for _, resource := range data.ResourceSpans {
			for _, span := range resource.ScopeSpans[0].Spans {
				if err := hexIDs(span); err != nil {
					return err
				}
			}
		}
		line, err := safetext.JSON(data)
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		return err
	}
}

func hexIDs(span map[string]json.RawMessage) error {
	for _, field := range []string{"traceId", "spanId", "parentSpanId"} {
		if quoted := span[field]; quoted != nil {
			id, err := base64.StdEncoding.AppendDecode(nil, quoted[1:len(quoted)-1])
			if err != nil {
				return err
			}
			span[field] = json.RawMessage(`"` + hex.EncodeToString(id) + `"`)
		}
	}
	return nil
}
