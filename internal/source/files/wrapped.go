package files

import (
	"bytes"
	"fmt"
	"io"

	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/otlpjson"
	"github.com/chtrace/chtrace/internal/source/triton"
)

const (
	tritonKind = "a Triton trace"
	otlpKind   = "OTLP JSON"
)

// requestKind names what a text begins with, or is empty.
func requestKind(text []byte) string {
	switch {
	case triton.Begins(text):
		return tritonKind
	case otlpjson.Begins(text):
		return otlpKind
	}
	return ""
}

// cutFence drops the line that opens a Markdown code block, if the text starts with one.
func cutFence(head []byte) (text []byte, fenced bool) {
	text = input.Text(head)
	if fenced = bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")); fenced {
		_, text, _ = bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	}
	return text, fenced
}

func holds(kind string) func(head []byte) bool {
	return func(head []byte) bool {
		text, _ := cutFence(head)
		return requestKind(text) == kind
	}
}

// requestText returns a file's JSON, as it may be after it was copied from a ticket.
func requestText(in *input.Stream) io.Reader {
	if _, fenced := cutFence(in.Peek()); fenced {
		return &unfenced{Reader: in.Text()}
	}
	return in.Text()
}

// unfenced blanks the lines that start with a backtick, as no line of JSON does.
type unfenced struct {
	io.Reader
	begun, fence bool // of the current line
}

func (u *unfenced) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\n' {
			u.begun, u.fence = false, false
		} else if !u.begun && c > ' ' {
			u.begun, u.fence = true, c == '`'
		}
		if u.fence {
			p[i] = ' '
		}
	}
	return n, err
}

// checkWrapped fails for Triton or OTLP JSON that stands in an array or below other text.
func (r *reader) checkWrapped(in *input.Stream) error {
	const mostLines = 100
	text, _ := cutFence(in.Peek())
	for number := 1; number <= mostLines; number++ {
		kind, remedy := requestKind(text), "below other text; delete all but the JSON"
		if number == 1 {
			remedy = "and not rows; leave out " + option.InputFormat
		}
		if inner, ok := bytes.CutPrefix(bytes.TrimSpace(text), []byte("[")); ok && kind == "" {
			kind, remedy = requestKind(inner), "inside an array; take it out with jq -c '.[]'"
		}
		if kind != "" && r.onRequest == nil {
			return r.checkRequests(in.Name(), kind)
		} else if kind != "" {
			return fmt.Errorf("%s is %s %s", in.Name(), kind, remedy)
		}
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return nil
}
