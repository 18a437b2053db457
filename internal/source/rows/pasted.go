package rows

import (
	"bytes"
	"slices"
	"strings"
)

// StartsThread reports whether threads begin at a function. Its place shows which way a stack was written.
func StartsThread(function string) bool {
	return slices.Contains([]string{"clone", "clone3", "__clone", "__clone3", "thread_start", "start_thread", "_start"}, function)
}

// unpackStack turns a stack that a query joined into text back into symbols and lines.
func unpackStack(h *Header, row *Row) {
	i := h.Index("trace", "symbols", "sym", "stack", "stack_trace", "trace_symbols")
	if i < 0 {
		i = slices.IndexFunc(row.Fields, func(f []byte) bool { return bytes.Contains(f, []byte("\n")) })
	}
	if i < 0 {
		i = slices.IndexFunc(h.Columns, func(c string) bool { return strings.Contains(c, "addressToSymbol") })
	}
	if i < 0 {
		return
	}
	if bytes.HasPrefix(row.Fields[i], []byte("[")) {
		if !h.hasStacks() {
			h.Columns[i] = "symbols"
		}
		return
	}
	symbols, places := splitStack(string(row.Fields[i]))
	h.Columns[i], row.Fields[i] = "symbols", arrayText(symbols)
	h.Columns, row.Fields = append(h.Columns, "lines"), append(row.Fields, arrayText(places))
}

// splitStack reads frames that are a line each, as name or name#place, or a name and an indented place.
func splitStack(text string) (symbols, places []string) {
	if text == "" {
		return nil, nil
	}
	lines := strings.Split(text, "\n")
	paired := false
	for i := 1; i < len(lines); i += 2 {
		if indented := strings.TrimLeft(lines[i], " \t") != lines[i]; indented {
			paired = true
		} else if lines[i] != "" {
			paired = false
			break
		}
	}
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		// Pasting may have removed blank lines, so an indented line is a place wherever it stands.
		if last := len(places) - 1; paired && i%2 == 1 || !paired && last >= 0 && trimmed != "" && line[0] == ' ' {
			if places[last] == "" {
				places[last] = trimmed
			} else {
				symbols, places = append(symbols, ""), append(places, trimmed)
			}
			continue
		}
		place := ""
		if at := strings.LastIndexByte(trimmed, '#'); at >= 0 && !strings.ContainsAny(trimmed[at:], "}>)") {
			trimmed, place = trimmed[:at], trimmed[at+1:]
		}
		symbols, places = append(symbols, trimmed), append(places, place)
	}
	if StartsThread(symbols[0]) && !StartsThread(symbols[len(symbols)-1]) {
		slices.Reverse(symbols)
		slices.Reverse(places)
	}
	return symbols, places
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
