package safetext

import "testing"

func TestLineLeavesOnlyText(t *testing.T) {
	for text, want := range map[string]string{"é <b>": "é <b>", "a\tb\r\n": "a b  ", "\x1b[2J": "\ufffd[2J", "\xff\u009b\u202e": "\ufffd\ufffd\ufffd"} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
