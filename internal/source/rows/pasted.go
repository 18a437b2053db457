package rows

import (
	"bytes"
	"slices"
	"strings"
)

// This file reads a stack that a query has joined into text, as in the Vertical output that people paste.

var threadEntries = []string{"clone", "clone3", "__clone", "__clone3", "thread_start", "start_thread", "_start"}

// StartsThread reports whether threads begin at a function. Its position shows which end of a stack is the root.
func StartsThread(function string) bool { return slices.Contains(threadEntries, function) }

// findStackColumn returns the position of the column that seems to hold a stack, or -1.
func findStackColumn(h *Header, row *Row) int {
	if i := h.Index("trace", "symbols", "sym", "stack", "stack_trace", "trace_symbols"); i >= 0 {
		return i
	}
	if i := slices.IndexFunc(row.Fields, func(f []byte) bool { return bytes.Contains(f, []byte("\n")) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(h.Columns, func(c string) bool { return strings.Contains(c, "addressToSymbol") })
}

// unpackStack rewrites a row and its header so that its stack is in the columns symbols and lines.
func unpackStack(h *Header, row *Row) {
	i := findStackColumn(h, row)
	if i < 0 {
		return
	}
	if bytes.HasPrefix(row.Fields[i], []byte("[")) { // an array already
		if !h.hasStacks() {
			h.Columns[i] = "symbols"
		}
		return
	}
	symbols, places := splitStack(string(row.Fields[i]))
	h.Columns[i] = "symbols"
	row.Fields[i] = arrayText(symbols)
	h.Columns = append(h.Columns, "lines")
	row.Fields = append(row.Fields, arrayText(places))
}

// splitStack returns a stack's functions and their source locations, leaf first. A frame
// is one line, as name or name#place, or it is a name with an indented place below it.
func splitStack(text string) (symbols, places []string) {
	if text == "" {
		return nil, nil
	}
	lines := strings.Split(text, "\n")
	alternating := namesAlternateWithPlaces(lines)
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		isPlace := i%2 == 1
		if !alternating {
			// Pasting may have removed blank lines, so an indented line is a place wherever it stands.
			isPlace = i > 0 && trimmed != "" && line[0] == ' '
		}
		switch last := len(places) - 1; {
		case !isPlace:
			symbol, place := cutPlace(trimmed)
			symbols = append(symbols, symbol)
			places = append(places, place)
		case places[last] == "":
			places[last] = trimmed
		default: // the place of a frame that has no name
			symbols = append(symbols, "")
			places = append(places, trimmed)
		}
	}
	if StartsThread(symbols[0]) && !StartsThread(symbols[len(symbols)-1]) {
		slices.Reverse(symbols)
		slices.Reverse(places)
	}
	return symbols, places
}

// namesAlternateWithPlaces reports whether every second line is indented or empty, and some are indented.
func namesAlternateWithPlaces(lines []string) bool {
	anyIndented := false
	for i := 1; i < len(lines); i += 2 {
		indented := strings.TrimLeft(lines[i], " \t") != lines[i]
		if !indented && lines[i] != "" {
			return false
		}
		anyIndented = anyIndented || indented
	}
	return anyIndented
}

// cutPlace splits name#place. A # within brackets, as in {lambda()#1}, belongs to the name.
func cutPlace(frame string) (symbol, place string) {
	at := strings.LastIndexByte(frame, '#')
	if at < 0 || strings.ContainsAny(frame[at:], "}>)") {
		return frame, ""
	}
	return frame[:at], frame[at+1:]
}

func arrayText(elements []string) []byte {
	text := []byte{'['}
	for i, e := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = TSV.appendElement(text, e)
	}
	return append(text, ']')
}
