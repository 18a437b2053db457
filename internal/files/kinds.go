package files

import (
	"context"
	"fmt"
	"strings"

	"github.com/chtrace/chtrace/internal/content"
	"github.com/chtrace/chtrace/internal/rows"
)

// An inputKind is a kind of file that is not rows of trace_log.
type inputKind struct {
	name string
	// recognise sees the start of the content, unless that is recognised as rows.
	recognise func(head []byte) bool
	// read gives the reader's visit function the file's events, with a nil row.
	// name is the file's short name. Its errors name the file themselves.
	read func(ctx context.Context, r *reader, in *content.Stream, name string) error
	// requests marks the kinds that hold requests instead. They are JSON, and so go ahead of rows.
	requests bool
}

// inputKinds are tried in order.
var inputKinds = []inputKind{
	{name: "triton", recognise: isTriton, read: readTriton, requests: true},
	{name: "otlp", recognise: isOTLP, read: readOTLP, requests: true},
	{name: "bundle", recognise: isBundle, read: readBundle},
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
