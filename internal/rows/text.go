package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/chtrace/chtrace/internal/content"
)

const (
	jsonNames = "JSONEachRow"
	tsvNames  = "TSV TSVWithNames TSVWithNamesAndTypes"
)

func startsJSON(line []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(line), []byte(`{"`)) }
func openJSON(in *lines) format   { return &jsonEachRow{in: in} }
func startsTSV(line []byte) bool  { return tsvHeader(line) != nil }
func openTSV(in *lines) format    { return &tsv{in: in} }

func recognisesText(head []byte) bool {
	_, err := openText(newLines(bytes.NewReader(content.Text(head))), nil)
	return err == nil
}

func openText(in *lines, only *kind) (format, error) {
	first, err := in.peek()
	if err == io.EOF {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	for i, k := range kinds {
		if k.starts != nil && (only == nil || only == &kinds[i]) && k.starts(first) {
			return k.openText(in), nil
		}
	}
	return nil, fmt.Errorf("not a trace_log dump: %s", Excerpt(first))
}
