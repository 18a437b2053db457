package rows

import (
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/source/native"
)

// A format reads the records of one kind of file.
type format interface {
	// next fills in the row, or returns io.EOF.
	next(*Row) error
}

// A kind is a family of formats that one reader handles. The errors of a
// binary kind are placed by row, and those of a text kind by line.
type kind struct {
	names string // as ClickHouse spells them, with spaces between

	// A binary kind is recognised by the start of the content.
	recognise func(head []byte) bool
	open      func(*input.Stream) (format, error)

	// A text kind is recognised by its first line, which may follow a title.
	starts   func(line []byte) bool
	openText func(*lines) format
}

// kinds are tried in order, the binary ones first.
var kinds = []kind{
	{names: "Parquet", recognise: isParquet, open: openParquet},
	{names: "Native", recognise: native.Begins, open: openNative},
	{names: jsonNames, starts: startsJSON, openText: openJSON},
	{names: tsvNames, starts: startsTSV, openText: openTSV},
	{names: csvNames, starts: startsCSV, openText: openCSV},
	{names: "Vertical", starts: startsVertical, openText: openVertical},
}

func (k *kind) name() string { return strings.Fields(k.names)[0] }

// Formats lists the usual name of each family of formats.
func Formats() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name())
	}
	return names
}

// IsFormat reports whether a format has this name, in any letter case.
func IsFormat(name string) bool { return kindNamed(name) != nil }

func kindNamed(name string) *kind {
	for i, k := range kinds {
		if slices.Contains(strings.Fields(strings.ToLower(k.names)), strings.ToLower(name)) {
			return &kinds[i]
		}
	}
	return nil
}

func binaryKind(head []byte) *kind {
	for i, k := range kinds {
		if k.recognise != nil && k.recognise(head) {
			return &kinds[i]
		}
	}
	return nil
}

// Recognises reports whether content that starts so is rows, or something that is often mistaken for them.
func Recognises(head []byte) bool { return binaryKind(head) != nil || recognisesText(head) }
