// Package safetext keeps other people's text from acting on a terminal or a
// file format. What could act is written as an escape, such as \n or \x1b,
// rather than dropped, so that different names stay different.
//
// Backslashes stay as they are, for the sake of paths and SQL. Applying a
// function twice therefore changes nothing more.
package safetext

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line of valid UTF-8, without controls or marks that reorder text.
func Line(s string) string { return escape(s, isUnsafe, goEscape) }

// Lines is [Line] for text whose line breaks and tabs are meant.
func Lines(s string) string {
	unsafe := func(r rune) bool { return r != '\n' && r != '\t' && isUnsafe(r) }
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), unsafe, goEscape)
}

// Frame is [Line] for a name in a folded stack, where a semicolon would start another frame.
func Frame(s string) string { return strings.ReplaceAll(Line(s), ";", `\x3b`) }

// Valid escapes only invalid bytes and NUL, at which Perfetto ends a name.
// It is for formats that carry any Unicode text.
func Valid(s string) string { return escape(s, func(r rune) bool { return r == 0 }, goEscape) }

// JSON encodes v on one line that is safe to print, and keeps the < and > of C++ and SQL readable.
// Strings decode to what they were, except that invalid bytes become U+FFFD.
func JSON(v any) ([]byte, error) {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return nil, err
	}
	return []byte(escape(strings.TrimSuffix(b.String(), "\n"), isUnsafe, jsonEscape)), nil
}

// isUnsafe reports whether a character is a control, breaks or reorders a line, or is forbidden in XML.
func isUnsafe(r rune) bool {
	if unicode.IsControl(r) {
		return true
	}
	if r < utf8.RuneSelf {
		return false
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == '\ufffe' || r == '\uffff'
}

// jsonEscape needs no surrogate pairs, since every unsafe character is below U+10000.
func jsonEscape(char string) string { return fmt.Sprintf(`\u%04x`, []rune(char)[0]) }

func goEscape(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) }

// escape rewrites each invalid byte and each unsafe character.
func escape(s string, unsafe func(rune) bool, rewrite func(char string) string) string {
	var out strings.Builder
	copied := 0
	for i, r := range s {
		if ' ' <= r && r <= '~' {
			continue
		}
		size := utf8.RuneLen(r)
		invalid := r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd")
		if invalid {
			size = 1
		} else if !unsafe(r) {
			continue
		}
		out.WriteString(s[copied:i])
		out.WriteString(rewrite(s[i : i+size]))
		copied = i + size
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}
