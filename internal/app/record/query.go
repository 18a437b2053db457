package record

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// maxSQL is far above the server's default max_query_size, and stops a dump that was named by mistake.
const maxSQL = 64 << 20

// ReadSQL returns a file's text without its byte order mark.
func ReadSQL(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxSQL+1))
	sql := strings.TrimPrefix(string(text), "\uFEFF")
	switch {
	case err != nil:
		return "", err
	case len(text) > maxSQL:
		return "", fmt.Errorf("it is larger than %d MiB", maxSQL>>20)
	case strings.HasPrefix(sql, "\xff\xfe") || strings.HasPrefix(sql, "\xfe\xff"):
		return "", errors.New("it is UTF-16. Save it as UTF-8")
	case strings.TrimSpace(sql) == "":
		return "", errors.New("it is empty")
	}
	return sql, nil
}

// newID returns an id for a query that the user did not name.
func newID() string { return "record-" + strings.ToLower(rand.Text()) }

// CheckID refuses an id that could not be found again.
func CheckID(id string) error {
	switch {
	case id == "" || id != strings.TrimSpace(id) || strings.ContainsFunc(id, unicode.IsControl):
		return errors.New("it must not be empty, hold control characters, or begin or end with a space")
	case strings.HasPrefix(id, tracelog.OwnIDPrefix):
		return fmt.Errorf("ids that begin with %s are those of chtrace's own queries", tracelog.OwnIDPrefix)
	}
	return nil
}

// ParseTraceparent reads a W3C traceparent header. The server ignores a malformed one without a word.
func ParseTraceparent(header string) (trace.SpanContext, error) {
	carrier := propagation.MapCarrier{"traceparent": strings.ToLower(strings.TrimSpace(header))}
	parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
	if !parent.IsValid() {
		return parent, errors.New("it must be 00-TRACE-SPAN-01, " +
			"with a trace id of 32 hexadecimal digits and a span id of 16, neither all zeros")
	}
	return parent, nil
}

// newTrace starts a trace. Over HTTP, a setting comes too late to make the server start one.
func newTrace() trace.SpanContext {
	config := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled}
	rand.Read(config.TraceID[:])
	rand.Read(config.SpanID[:])
	return trace.NewSpanContext(config)
}
