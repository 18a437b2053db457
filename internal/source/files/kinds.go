package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/source/bundle"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// An inputKind is a kind of file that is not rows of trace_log.
type inputKind struct {
	name string
	// recognise sees the start of the content, unless that is recognised as rows.
	recognise func(head []byte) bool
	// read gives the reader's visit function the file's events, with a nil row.
	// name is the file's short name. Its errors name the file themselves.
	read func(ctx context.Context, r *reader, in *input.Stream, name string) error
	// requests marks the kinds that hold requests instead. They are JSON, and so go ahead of rows.
	requests bool
	// logged marks the kind that has query_log.
	logged bool
}

// inputKinds are tried in order.
var inputKinds = []inputKind{
	{name: "triton", recognise: holds(tritonKind), read: readTriton, requests: true},
	{name: "otlp", recognise: holds(otlpKind), read: readOTLP, requests: true},
	{name: "bundle", recognise: bundle.Begins, read: readBundle, logged: true},
	{name: "pprof", recognise: isPprof, read: readPprof},
	{name: "folded", recognise: isFolded, read: readFolded},
}

// CheckFormat fails unless the name is empty or that of a format, in any letter case.
func CheckFormat(name string) error {
	known := name == "" || rows.IsFormat(name)
	names := rows.Formats()
	for _, k := range inputKinds {
		known, names = known || strings.EqualFold(name, k.name), append(names, k.name)
	}
	if !known {
		return fmt.Errorf("cannot read the format %q; the formats are %s, and ClickHouse's variants of them such as CSVWithNames", name, strings.Join(names, ", "))
	}
	return nil
}

// inputKindOf returns nil for rows, and for content that nothing recognises.
func inputKindOf(head []byte, format string) *inputKind {
	isRows := format == "" && rows.Recognises(head)
	for i, k := range inputKinds {
		if strings.EqualFold(format, k.name) || format == "" && (k.requests || !isRows) && k.recognise(head) {
			return &inputKinds[i]
		}
	}
	return nil
}

// checkProfile fails when a finished profile cannot serve the read. Its
// samples have no times, and queries and threads only where they are labelled.
func (r *reader) checkProfile(hasQueries, hasThreads bool) error {
	var lacking string
	switch sel := r.sel; {
	case r.copying || sel.Detail&chtrace.Weighed == 0:
		return errors.New("it is a finished profile, without the rows and times that this command needs; draw it with flamegraph or pprof, or give a dump of trace_log")
	case !sel.Since.IsZero() || !sel.Until.IsZero():
		lacking = "time"
	case !hasQueries && (len(sel.QueryIDs) > 0 || sel.IDMatch != nil):
		lacking = "query id"
	case !hasThreads && len(sel.Threads) > 0:
		lacking = "thread"
	default:
		return nil
	}
	return fmt.Errorf("cannot select by %[1]s, because the samples of this profile have no %[1]s; read it whole, or give a dump of trace_log", lacking)
}
