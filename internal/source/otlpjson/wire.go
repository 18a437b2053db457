package otlpjson

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A batch is an ExportTraceServiceRequest. Protobuf's own JSON reader would take its hex ids for base64.
type batch struct {
	ResourceSpans []struct {
		Resource   struct{ Attributes []keyValue }
		ScopeSpans []scopeSpans
		// The name of ScopeSpans before OTLP 0.15.
		InstrumentationLibrarySpans []scopeSpans
	}
}

type scopeSpans struct{ Spans []*span }

type span struct {
	TraceID           string  `json:"traceId"`
	SpanID            string  `json:"spanId"`
	ParentSpanID      string  `json:"parentSpanId"`
	Name              string  `json:"name"`
	Kind              enum    `json:"kind"`
	StartTimeUnixNano integer `json:"startTimeUnixNano"`
	EndTimeUnixNano   integer `json:"endTimeUnixNano"`

	Attributes []keyValue `json:"attributes"`
	Events     []struct {
		TimeUnixNano integer
		Name         string
		Attributes   []keyValue
	} `json:"events"`
	Status struct {
		Code    enum   `json:"code"`
		Message string `json:"message"`
	} `json:"status"`
}

type keyValue struct {
	Key   string   `json:"key"`
	Value anyValue `json:"value"`
}

type anyValue struct {
	StringValue *string  `json:"stringValue"`
	IntValue    *integer `json:"intValue"`
	BoolValue   *bool
	DoubleValue *double
	BytesValue  *string
	ArrayValue  *struct{ Values []anyValue }
	KvlistValue *struct{ Values []keyValue }
}

// value returns a string, int64, float64 or bool. Lists and maps become JSON, and bytes stay base64.
func (v *anyValue) value() any {
	if v.DoubleValue != nil {
		return float64(*v.DoubleValue)
	}
	plain := v.plain()
	if v.ArrayValue == nil && v.KvlistValue == nil {
		return plain
	}
	var text strings.Builder
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	_ = e.Encode(plain) // plain returns nothing that JSON cannot hold
	return strings.TrimSpace(text.String())
}

// plain returns the value as Go values that encoding/json can write.
func (v *anyValue) plain() any {
	switch {
	case v.StringValue != nil:
		return *v.StringValue
	case v.IntValue != nil:
		return int64(*v.IntValue)
	case v.BoolValue != nil:
		return *v.BoolValue
	case v.BytesValue != nil:
		return *v.BytesValue
	case v.DoubleValue != nil:
		f := float64(*v.DoubleValue)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Sprint(f)
		}
		return f
	case v.ArrayValue != nil:
		list := []any{}
		for _, item := range v.ArrayValue.Values {
			list = append(list, item.plain())
		}
		return list
	case v.KvlistValue != nil:
		items := map[string]any{}
		for _, item := range v.KvlistValue.Values {
			items[item.Key] = item.Value.plain()
		}
		return items
	}
	return ""
}

// An integer is a number, quoted or not.
type integer int64

func (n *integer) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseInt(string(bytes.Trim(text, `"`)), 10, 64)
	*n = integer(v)
	if err != nil && string(text) != "null" {
		return fmt.Errorf("%.40q is not a whole number of 64 bits", text)
	}
	return nil
}

// A double may be quoted, as NaN and Infinity must be.
type double float64

func (d *double) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	*d = double(v)
	if err != nil {
		return fmt.Errorf("%.40q is not a number", text)
	}
	return nil
}

// An enum is a span kind or a status code, by number or by name.
type enum integer

const statusError enum = 2

// enumNames lists the names of each enum, in order of value.
var enumNames = [][]string{
	{
		"SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL", "SPAN_KIND_SERVER",
		"SPAN_KIND_CLIENT", "SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER",
	},
	{"STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"},
}

func (e *enum) UnmarshalJSON(text []byte) error {
	for _, names := range enumNames {
		if i := slices.Index(names, string(bytes.Trim(text, `"`))); i >= 0 {
			*e = enum(i)
			return nil
		}
	}
	if (*integer)(e).UnmarshalJSON(text) != nil {
		return fmt.Errorf("%.40q is not a span kind or a status code", text)
	}
	return nil
}

// parseID decodes a field's hex digits into id. They must fill it, and not all be zero.
func parseID(id []byte, field, text string) error {
	if len(text) == 2*len(id) && strings.Trim(text, "0") != "" {
		if _, err := hex.Decode(id, []byte(text)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("the %s %.40q must be %d hex digits, not all zero", field, text, 2*len(id))
}
