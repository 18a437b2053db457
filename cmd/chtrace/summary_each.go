package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	reports "github.com/chtrace/chtrace/internal/report"
	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/summary"
	"github.com/chtrace/chtrace/internal/triton"
)

// A listingSpool holds the listings of --each on disk. They may be too many for
// memory, and none may be shown before the read has passed --strict.
type listingSpool struct {
	format string
	layout summary.Layout
	file   *os.File
	out    *bufio.Writer
	used   bool
}

func newListingSpool(format string, layout summary.Layout) (*listingSpool, error) {
	file, err := os.CreateTemp("", "chtrace-summary-")
	if err != nil {
		return nil, fmt.Errorf("--each needs a temporary file: %w. Set TMPDIR to a folder that can be written", err)
	}
	// Where an open file can be removed, not even a closed pipe strands it.
	os.Remove(file.Name())
	return &listingSpool{format: format, layout: layout, file: file, out: bufio.NewWriter(file)}, nil
}

func (s *listingSpool) close() {
	s.file.Close()
	os.Remove(s.file.Name())
}

func (s *listingSpool) add(r *request.Request) error {
	listing := summary.List(r)
	if r.Origin == request.Triton {
		listing.DataFlow = triton.DataFlow(r)
	}
	if s.format == reportJSONFormat.name {
		if s.used {
			s.out.WriteByte(',')
		}
		s.used = true
		return json.NewEncoder(s.out).Encode(listing)
	}
	var text bytes.Buffer
	if err := s.writeTables(&text, listing.Report(s.layout)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(s.out, &text)
	return err
}

func (s *listingSpool) writeTables(w io.Writer, r *reports.Report) error {
	if s.layout.Markdown {
		return r.WriteMarkdown(w)
	}
	return r.WriteText(w, s.layout.Width)
}

// writeBefore writes the listings and then the findings. In JSON they are one object.
func (s *listingSpool) writeBefore(w io.Writer, findings *reports.Report) error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if s.format != reportJSONFormat.name {
		if _, err := io.Copy(w, s.file); err != nil {
			return err
		}
		return s.writeTables(w, findings)
	}
	var rest bytes.Buffer
	if err := findings.WriteJSON(&rest); err != nil {
		return err
	}
	rest.Next(len("{"))
	_, err := io.Copy(w, io.MultiReader(strings.NewReader("{\"each\": [\n"), s.file, strings.NewReader("],"), &rest))
	return err
}
