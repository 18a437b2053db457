package rows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/chtrace/chtrace/internal/core/input"
)

// maxTitle is how many lines may stand above the rows. The client echoes a query over many.
const maxTitle = 100

var (
	queryLine = regexp.MustCompile(`(?i)^(.*:\) |.*clickhouse.*["']|\W*)(select|with|from|(pre)?where|(group|order) by|having|limit|settings)(\s|$)`)
	// A line with a stack or a JSON key is a damaged or unknown row, and must not be skipped as a title.
	dataLine   = regexp.MustCompile(`\[\s*"?\d+"?\s*[,\]]|\d{6},\d{6}|','.*'\]|"\w+":|[\x00-\x08]`)
	prettyLine = regexp.MustCompile(`^\s*(\x1b\[\d*m)*([┌┏]|\+-+.*\+$|(\d+\. )?[│┃|] .* [│┃|]$)`)
	namesLine  = regexp.MustCompile(`^"?[A-Za-z_][\w.()]*"?([,;\t]"?[A-Za-z_][\w.()]*"?)+\s*$`)
	logLine    = regexp.MustCompile(`^(\[\S+\] )?\d{4}\.\d\d\.\d\d \d\d:\d\d:\d\d\.\d+ \[ \d+ \] `)
)

var (
	// ErrUnknown is for text that may yet be some other kind of file.
	ErrUnknown = errors.New("not a trace_log dump")
	// ErrSpanLog is for the table that is most easily confused with trace_log.
	ErrSpanLog = errors.New("these are rows of system.opentelemetry_span_log, not of system.trace_log")
)

// noStacks is the error for the columns of some other table.
func noStacks(names []string) error {
	if h := (Header{Columns: names}); h.Index("parent_span_id") >= 0 && h.Index("operation_name") >= 0 {
		return ErrSpanLog
	}
	return fmt.Errorf("%w: it has no trace or symbols column among %s", ErrUnknown, Excerpt([]byte(strings.Join(names, ", "))))
}

func recognisesText(head []byte) bool {
	_, err := openText(newLines(bytes.NewReader(input.Text(head))), nil)
	return !errors.Is(err, ErrUnknown)
}

// openText skips what stands above the rows, and opens them as the given kind or, with nil, as any.
func openText(in *lines, only *kind) (format, error) {
	var first string
	var firstNumber, namesNumber int
	var names []string // of the first line that looks like another table's header
	inQuery := false
	for range maxTitle {
		line, err := in.next()
		if err == io.EOF && first == "" {
			return nil, errors.New("the file is empty")
		} else if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		first, firstNumber = cmp.Or(first, Excerpt(line)), cmp.Or(firstNumber, in.number)
		start := line[:min(len(line), 4096)]
		if inQuery = queryLine.Match(start) || inQuery && (line[0] == ' ' || line[0] == ')') && !prettyLine.Match(start); inQuery {
			continue
		}
		if err := mistaken(start); err != nil {
			return nil, err
		}
		if _, err := aside(in, line); err != nil {
			return nil, err
		}
		for i, k := range kinds {
			if k.starts != nil && (only == nil || only == &kinds[i]) && k.starts(line) {
				in.unread()
				return k.openText(in), nil
			}
		}
		if names == nil && namesLine.Match(start) {
			names, namesNumber = strings.FieldsFunc(string(start), func(r rune) bool { return strings.ContainsRune("\",;\t ", r) }), in.number
		}
		if dataLine.Match(start) {
			first, firstNumber = Excerpt(line), in.number
			break
		}
	}
	if names != nil && !(&Header{Columns: names}).hasStacks() {
		in.at = namesNumber
		return nil, noStacks(names)
	}
	in.at = firstNumber
	if only != nil {
		return nil, fmt.Errorf("%w in the format %s: %s does not begin one with a trace or symbols column", ErrUnknown, only.name(), first)
	}
	return nil, fmt.Errorf("%w: %s is neither a header with a trace or symbols column nor a row of a known SELECT * layout", ErrUnknown, first)
}

// mistaken names what people send in place of a dump.
func mistaken(line []byte) error {
	before, _, hasReturn := bytes.Cut(bytes.TrimSpace(line), []byte("\r"))
	switch {
	case bytes.ContainsFunc(line, func(r rune) bool { return r < '\t' }):
		return nil // not text at all
	case hasReturn && bytes.Count(before, []byte(`"`))%2 == 0:
		return errors.New(`the lines end in a bare carriage return; convert them with tr '\r' '\n'`)
	case prettyLine.Match(line):
		return errors.New("this is a Pretty table, which leaves out rows and cuts long values")
	case logLine.Match(line):
		return errors.New("this is a server's text log, not rows of the table system.trace_log")
	}
	return nil
}
