// Package safetext keeps other people's text from acting on a terminal or a
// line-based format.
package safetext

import (
	"strings"
	"unicode"
)

// Line returns s as one line of valid UTF-8. White space controls become
// spaces; other controls, those that reorder text, and invalid bytes become U+FFFD.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\ufffe' || r == '\uffff':
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Lines is [Line] for text whose line breaks are meant.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}
