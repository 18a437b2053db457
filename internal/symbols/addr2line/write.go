package addr2line

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

// WriteText writes a line per frame.
func (a *Answers) WriteText(w io.Writer) error {
	var text []byte
	for i, chain := range a.frames {
		text = fmt.Appendf(text[:0], "%#x ", a.addresses[i])
		if len(chain) == 0 {
			text = append(text, "??"...)
		}
		for depth, frame := range chain {
			if depth > 0 {
				text = append(text, "\n  inlined into "...)
			}
			text = append(text, terminalText(cmp.Or(a.names[frame.Function], "??"))...)
			if frame.File != "" {
				text = fmt.Appendf(text, " at %s:%d", terminalText(frame.File), frame.Line)
			}
		}
		text = append(text, '\n')
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// printableASCII reports whether s holds nothing else. Such text skips safetext,
// since the names of a long list run to tens of megabytes.
func printableASCII[Text string | []byte](s Text) bool {
	for i := range len(s) {
		if s[i]-' ' > '~'-' ' { // a byte below the space wraps around
			return false
		}
	}
	return true
}

func terminalText(s string) string {
	if printableASCII(s) {
		return s
	}
	return safetext.Line(s)
}

// WriteJSON writes a line per address.
func (a *Answers) WriteJSON(w io.Writer) error {
	type frame struct {
		Function    string `json:"function"`
		LinkageName string `json:"linkage_name"`
		File        string `json:"file"`
		Line        int    `json:"line"`
	}
	var line struct {
		Address string  `json:"address"` // text, since many readers of JSON round large numbers
		Frames  []frame `json:"frames"`
	}
	line.Frames = []frame{}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	for i, chain := range a.frames {
		line.Address = fmt.Sprintf("%#x", a.addresses[i])
		line.Frames = line.Frames[:0]
		for _, f := range chain {
			line.Frames = append(line.Frames, frame{
				Function:    a.names[f.Function],
				LinkageName: f.Function,
				File:        f.File,
				Line:        f.Line,
			})
		}
		encoded.Reset()
		err := encoder.Encode(&line)
		text := bytes.TrimSpace(encoded.Bytes())
		if !printableASCII(text) {
			text, err = safetext.JSON(&line)
		}
		if err != nil {
			return err
		}
		if _, err := w.Write(append(text, '\n')); err != nil {
			return err
		}
	}
	return nil
}
