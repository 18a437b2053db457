package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const jsonNames = "JSON JSONStrings JSONEachRow JSONLines JSONL NDJSON JSONStringsEachRow PrettyJSONEachRow PrettyJSONLines PrettyNDJSON " +
	"JSONCompact JSONCompactStrings JSONCompactEachRow JSONCompactEachRowWithNames JSONCompactEachRowWithNamesAndTypes " +
	"JSONCompactStringsEachRow JSONCompactStringsEachRowWithNames JSONCompactStringsEachRowWithNamesAndTypes"

var jsonStart = regexp.MustCompile(`^\s*(\{\s*("|$)|\[\s*(["{\[]|$))`)

// resultKeys stand beside data in a result, in any order once a tool has rewritten it.
var resultKeys = []string{"meta", "rows", "rows_before_limit_at_least", "statistics"}

func startsJSON(line []byte) bool { return jsonStart.Match(line) }

// jsonRows reads rows that are objects or lists, whether they follow one
// another, fill an array, or fill the data member of a result.
type jsonRows struct {
	heading // of rows that are lists
	feed    jsonFeed
	d       *json.Decoder

	inArray, inResult bool
	keyed             *Header // of the latest object
	keys              []string
}

func openJSON(in *lines) format {
	j := &jsonRows{heading: heading{syntax: jsonSyntax{}}, feed: jsonFeed{in: in}}
	j.d = json.NewDecoder(&j.feed)
	return j
}

func (j *jsonRows) next(row *Row) error {
	for {
		j.feed.given, row.Fields, row.MayBeCut = 0, row.Fields[:0], false
		token, err := j.d.Token()
		if err == io.EOF && !j.inArray {
			return io.EOF
		}
		isRow := false
		switch {
		case err != nil:
		case token == json.Delim('{'):
			isRow, err = j.object(row)
		case token == json.Delim('['):
			isRow, err = j.list(row)
		case token == json.Delim(']'):
			if j.inArray = false; j.inResult {
				err = j.endResult()
			}
		default:
			err = fmt.Errorf("%s is not a JSON row", Excerpt(j.feed.in.current))
		}
		if _, malformed := errors.AsType[*json.SyntaxError](err); malformed && !j.feed.in.unended {
			return fmt.Errorf("%s is not valid JSON: %w", Excerpt(j.feed.in.current), err)
		} else if malformed || err == io.EOF || err == io.ErrUnexpectedEOF {
			return Cut(errors.New("its JSON has no end"))
		} else if isRow || err != nil {
			return err
		}
	}
}

func (j *jsonRows) value() (raw json.RawMessage, err error) {
	err = j.d.Decode(&raw)
	return raw, err
}

// object reads a row, or the start of a result up to its first row.
func (j *jsonRows) object(row *Row) (isRow bool, err error) {
	for j.keys = j.keys[:0]; j.d.More(); {
		token, err := j.d.Token()
		if err != nil {
			return false, err
		}
		key, _ := token.(string)
		if key == "data" && !j.inArray && (len(j.keys) == 0 || slices.Contains(resultKeys, j.keys[0])) {
			return false, j.startResult(row.Fields)
		}
		value, err := j.value()
		if err != nil {
			return false, err
		}
		if j.keys, row.Fields = append(j.keys, key), append(row.Fields, value); len(j.keys) > maxColumns {
			return false, errWideRow
		}
	}
	if _, err := j.d.Token(); err != nil {
		return false, err
	}
	if j.keyed == nil || !slices.Equal(j.keyed.Columns, j.keys) {
		j.keyed = &Header{Syntax: j.syntax, Columns: slices.Clone(j.keys)}
		if j.inResult && j.header != nil && slices.Equal(j.header.Columns, j.keys) {
			j.keyed = j.header
		}
		if i := j.keyed.Index("exception"); i >= 0 && !j.keyed.hasStacks() {
			return false, j.exception(row.Fields[i])
		} else if !j.keyed.hasStacks() {
			return false, noStacks(j.keys)
		}
	}
	row.Header = j.keyed
	return true, nil
}

func (j *jsonRows) exception(field []byte) error {
	text, _ := j.syntax.Text(field) // the message only adds to the error
	return serverError(text)
}

// startResult is given the members before data.
func (j *jsonRows) startResult(members [][]byte) error {
	j.heading, j.keyed = heading{syntax: j.syntax}, nil
	if i := slices.Index(j.keys, "meta"); i >= 0 {
		var meta []struct{ Name, Type string }
		if bytes.Count(members[i], []byte("{")) > maxColumns {
			return errWideRow
		} else if err := json.Unmarshal(members[i], &meta); err != nil {
			return errors.New("meta is not a list of names and types")
		}
		h := &Header{Syntax: j.syntax}
		for _, c := range meta {
			h.Columns, h.Types = append(h.Columns, c.Name), append(h.Types, c.Type)
		}
		if h.hasStacks() {
			j.header, j.stack = h, h.Index("trace", "symbols")
		} else if len(meta) > 0 { // a query that fails at once has none
			return noStacks(h.Columns)
		}
	}
	token, err := j.d.Token()
	if err == nil && token != json.Delim('[') {
		return errors.New("data is not a list of rows")
	}
	j.inArray, j.inResult = true, true
	return err
}

// endResult reads the members after data.
func (j *jsonRows) endResult() error {
	for j.inResult = false; j.d.More(); {
		key, err := j.d.Token()
		if err != nil {
			return err
		}
		value, err := j.value()
		if err != nil {
			return err
		} else if key == "exception" {
			return j.exception(value)
		}
	}
	_, err := j.d.Token()
	return err
}

// list reads a row, or the start of an array of objects.
func (j *jsonRows) list(row *Row) (isRow bool, err error) {
	if !j.inArray && j.d.More() {
		var first [1]byte
		if _, err := j.d.Buffered().Read(first[:]); err == nil && first[0] == '{' {
			j.inArray = true
			return false, nil
		}
	}
	for j.d.More() {
		value, err := j.value()
		if err != nil {
			return false, err
		}
		if row.Fields = append(row.Fields, value); len(row.Fields) > maxColumns {
			return false, errWideRow
		}
	}
	if _, err := j.d.Token(); err != nil || len(row.Fields) == 0 {
		return false, err
	}
	if len(row.Fields) == 1 && errorStart.Match(bytes.TrimPrefix(row.Fields[0], []byte(`"`))) {
		return false, j.exception(row.Fields[0])
	}
	return j.take(row)
}

// A jsonFeed gives the decoder a line at a time, so that errors can be placed, and leaves out the client's talk.
type jsonFeed struct {
	in    *lines
	rest  []byte
	given int // since the row began
	err   error
}

func (f *jsonFeed) Read(p []byte) (int, error) {
	for len(f.rest) == 0 && f.err == nil {
		var line []byte
		if line, f.err = f.in.next(); f.err != nil {
			break
		}
		// Lines of JSON rarely start otherwise, and are spared the patterns.
		skip := false
		if line = bytes.TrimSpace(line); !strings.ContainsRune(`"{}[],`, rune(line[0])) {
			skip, f.err = aside(f.in, line)
		}
		if f.given += len(line) + 1; f.given > maxLine {
			f.err = errLongRow
		}
		if !skip {
			f.rest = line
		}
	}
	if f.err != nil {
		return 0, f.err
	}
	n := copy(p, f.rest)
	if n == len(f.rest) && n == len(p) && n > 1 {
		n-- // so that the line's last piece has room for its line break
	}
	if f.rest = f.rest[n:]; len(f.rest) == 0 && n < len(p) {
		p[n] = '\n'
		n++
	}
	return n, nil
}

// jsonSyntax decodes values that are already known to be valid JSON.
type jsonSyntax struct{}

func (jsonSyntax) Null(field []byte) bool {
	return len(field) == 0 || string(field) == "null" || string(field) == `"`+nullSign+`"`
}

func (s jsonSyntax) Text(field []byte) ([]byte, error) {
	switch {
	case s.Null(field):
		return nil, nil
	case field[0] == '[' || field[0] == '{':
		return nil, errors.New("not a single value")
	case field[0] != '"':
		return field, nil
	case bytes.IndexByte(field, '\\') < 0:
		return field[1 : len(field)-1], nil
	}
	var text string
	err := json.Unmarshal(field, &text)
	return []byte(text), err
}

func (s jsonSyntax) Elements(field []byte, each func([]byte) error) error {
	if len(field) > 0 && field[0] == '"' { // the Strings formats hold an array's text
		text, err := s.Text(field)
		if err != nil {
			return err
		}
		return new(tsvSyntax).Elements(text, each)
	}
	// One at a time, so that each can stop an array that is far too long.
	d := json.NewDecoder(bytes.NewReader(field))
	if start, err := d.Token(); err != nil || start != json.Delim('[') && start != nil {
		return errNoArray
	}
	for element := json.RawMessage(nil); d.More(); {
		if d.Decode(&element) != nil {
			return errNoArray
		}
		text, err := s.Text(element)
		if err == nil {
			err = each(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
