package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// jsonEachRow reads an object a line. Each row may have keys of its own.
type jsonEachRow struct {
	in     *lines
	header *Header
	object map[string]json.RawMessage
}

func (j *jsonEachRow) next(row *Row) error {
	line, err := j.in.next()
	if err != nil {
		return err
	}
	clear(j.object)
	if err := json.Unmarshal(line, &j.object); err != nil {
		err = fmt.Errorf("the row %s is not a JSON object: %w", Excerpt(line), err)
		if j.in.unended {
			return Cut(err)
		}
		return err
	}
	if !j.fill(row) {
		if j.header, err = jsonHeader(line); err != nil {
			return err
		}
		j.fill(row)
	}
	return nil
}

// fill reports whether the object has exactly the header's keys.
func (j *jsonEachRow) fill(row *Row) bool {
	if j.header == nil {
		return false
	}
	row.Header, row.Fields = j.header, row.Fields[:0]
	same := len(j.object) == len(j.header.Columns)
	for _, name := range j.header.Columns {
		field, ok := j.object[name]
		row.Fields, same = append(row.Fields, field), same && ok
	}
	return same
}

// jsonHeader lists an object's keys in the order in which they were written.
func jsonHeader(line []byte) (*Header, error) {
	h := &Header{Syntax: jsonSyntax{}}
	d := json.NewDecoder(bytes.NewReader(line))
	if _, err := d.Token(); err != nil {
		return nil, err
	}
	for d.More() {
		key, err := d.Token()
		if err == nil {
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, err
		}
		h.Columns = append(h.Columns, fmt.Sprint(key))
	}
	if !h.hasStacks() {
		return nil, fmt.Errorf("not a trace_log row: it has no trace or symbols column among %s", Excerpt([]byte(strings.Join(h.Columns, ", "))))
	}
	return h, nil
}

// jsonSyntax decodes values that are already known to be valid JSON.
type jsonSyntax struct{}

func (jsonSyntax) Null(field []byte) bool { return len(field) == 0 || string(field) == "null" }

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
	var elements []json.RawMessage
	if json.Unmarshal(field, &elements) != nil {
		return errNoArray
	}
	for _, element := range elements {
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
