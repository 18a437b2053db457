package rows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/chtrace/chtrace/internal/content"
)

// maxTitle is how many lines may stand above the rows. The client echoes a query over many.
const maxTitle = 100

var (
	queryLine = regexp.MustCompile(`(?i)^(.*:\) |.*clickhouse.*["']|\W*)(select|with|from|(pre)?where|(group|order) by|having|limit|settings)(\s|$)`)
	// A line with a stack or a JSON key is a damaged or unknown row, and must not be skipped as a title.
	dataLine   = regexp.MustCompile(`\[\s*"?\d+"?\s*[,\]]|\d{6},\d{6}|','.*'\]|"\w+":|[\x00-\x08]`)
	prettyLine = regexp.MustCompile(`^\s*(\x1b\[\d*m)*([┌┏]|\+-+.*\+$|(\d+\. )?[│┃|] .* [│┃|]$)`)
	logLine    = regexp.MustCompile(`^(\[\S+\] )?\d{4}\.\d\d\.\d\d \d\d:\d\d:\d\d\.\d+ \[ \d+ \] `)
)

// errUnknown is for text that may yet be some other kind of file.
var errUnknown = errors.New("not a trace_log dump")

func recognisesText(head []byte) bool {
	_, err := openText(newLines(bytes.NewReader(content.Text(head))), nil)
	return !errors.Is(err, errUnknown)
}

// openText skips what stands above the rows, and opens them as the given kind or, with nil, as any.
func openText(in *lines, only *kind) (format, error) {
	var first string
	var firstNumber int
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
		if inQuery = queryLine.Match(start) || inQuery && (line[0] == ' ' || line[0] == ')') && !prettyLine.Match(line); inQuery {
			continue
		}
		if err := mistaken(line); err != nil {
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
		if dataLine.Match(start) {
			first, firstNumber = Excerpt(line), in.number
			break
		}
	}
	in.at = firstNumber
	if only != nil {
		return nil, fmt.Errorf("%w in the format %s: %s does not begin one with a trace or symbols column", errUnknown, only.name(), first)
	}
	return nil, fmt.Errorf("%w: %s is neither a header with a trace or symbols column nor a row of a known SELECT * layout", errUnknown, first)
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
