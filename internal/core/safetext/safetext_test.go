package safetext

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func TestWhatCouldActBecomesAnEscape(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name       string
		clean      func(string) string
		text, want string
	}{
		{"text stays", Line, "é <b> \"\\ \ufffd", "é <b> \"\\ \ufffd"},
		{"white space", Line, "a\tb\r\n\u2028", `a\tb\r\n\u2028`},
		{"controls", Line, "\x1b[2J\x00\x7f\u009b\u202e", `\x1b[2J\x00\x7f\u009b\u202e`},
		{"invalid bytes", Line, "\xff\xe2\x80.", `\xff\xe2\x80.`},
		{"meant breaks", Lines, "a\r\n\tb\r\x1b", "a\n\tb\\r\\x1b"},
		{"semicolons", Frame, "[u8; 4]\n", `[u8\x3b 4]\n`},
		{"only invalid bytes and NUL", Valid, "\x1b\xff\x00", "\x1b\\xff\\x00"},
	} {
		if got := tt.clean(tt.text); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func FuzzCleanTextIsStable(f *testing.F) {
	f.Add("f<T> \x1b\x7f\u009b\u202e\u2029\uffff\U0001F600\\\"\n")
	f.Add("\xff\xe2\x80\ufffd")
	f.Fuzz(func(t *testing.T, s string) {
		if line := Line(s); !utf8.ValidString(line) || Line(line) != line {
			t.Errorf("Line(%q) = %q", s, line)
		}
		var back string
		text, err := JSON(Valid(s))
		if err != nil || Line(string(text)) != string(text) || json.Unmarshal(text, &back) != nil || back != Valid(s) {
			t.Errorf("JSON(%q) = %q, %v", s, text, err)
		}
	})
}
