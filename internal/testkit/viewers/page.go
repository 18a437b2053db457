package viewers

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/download"
)

// A Step acts on a page and then reads it, in the order of its fields.
type Step struct {
	Wait          string `json:",omitempty"` // a selector
	Scheme        string `json:",omitempty"` // the system's: light or dark
	Width, Height int    `json:",omitempty"` // of the window, which starts at 1500 by 950
	Press         string `json:",omitempty"` // keys, separated by spaces
	Type          string `json:",omitempty"`
	Click         string `json:",omitempty"` // a selector
	// ClickAt and HoverAt are scripts that give [x, y].
	ClickAt, HoverAt string `json:",omitempty"`
	Screenshot       string `json:",omitempty"` // the path of a PNG
	// Text is a selector whose text is read, and Eval a script whose value is.
	Text, Eval string `json:",omitempty"`
}

// Seen is what a Step read, and how long its actions took to reach the screen. The first step's time includes loading.
type Seen struct {
	Text         string
	Milliseconds float64
}

// Page opens an HTML or SVG file in Chromium and takes the steps.
// The test fails if the page reports an error, opens a dialog or requests anything.
func Page(t testing.TB, file string, steps ...Step) []Seen {
	t.Helper()
	encoded, err := json.Marshal(steps)
	if err != nil {
		t.Fatal(err)
	}
	var answer struct {
		Problems []string
		Results  []Seen
	}
	decode(t, run(t, "page.mjs", file, string(encoded)), &answer)
	if len(answer.Problems) > 0 {
		t.Fatalf("%s misbehaved in the browser: %q", file, answer.Problems)
	}
	return answer.Results
}

// TypeCheck checks the JSDoc types of the scripts that an absolute glob pattern matches.
func TypeCheck(t testing.TB, pattern string) {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts match %s: %v", pattern, err)
	}
	tsc := strings.Fields("node_modules/typescript/bin/tsc --noEmit --allowJs --checkJs --strict --skipLibCheck " +
		"--target es2022 --module nodenext --moduleDetection legacy")
	if err := download.Run(installed(t), "node", append(tsc, files...)...); err != nil {
		t.Error(err)
	}
}
