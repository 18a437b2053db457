// Package tritonsummary prints Triton's requests in the layout of Triton's own trace_summary.py.
package tritonsummary

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A Summary gathers requests, and prints them as Triton's trace_summary.py does.
type Summary struct {
	eachRequest    bool
	files          []*fileSummary
	sawOtherOrigin bool // a request was not Triton's
}

// A fileSummary is the part of the summary that is about one file.
type fileSummary struct {
	name     string
	groups   map[groupKey]*group
	listings map[string][]listing // by protocol

	flow           []string // the lines of the one data flow that is shown
	flowIsEnsemble bool

	uncounted int // calls without a handler phase
	streamed  int // calls with several responses
}

// A listing is the timestamps of one call, as they are printed.
type listing struct {
	id   int64
	text string
}

// New returns an empty summary. eachRequest is the script's -t.
func New(eachRequest bool) *Summary { return &Summary{eachRequest: eachRequest} }

// Add counts a request and its children, and keeps no reference to it. A file's requests must come together.
func (s *Summary) Add(r *request.Request) {
	if r.Origin != request.Triton {
		s.sawOtherOrigin = true
		return
	}
	f := s.file(r.File)
	calls := callsOf(r)
	f.offerDataFlow(calls)
	for _, c := range calls {
		if _, ok := c.phases["handler"]; !ok {
			f.uncounted++
			continue
		}
		if c.sends > 1 {
			f.streamed++
		}
		g := f.groupOf(c)
		g.add(c)
		if s.eachRequest {
			f.listings[g.protocol] = append(f.listings[g.protocol], listing{c.id, c.listTimestamps()})
		}
	}
}

// file returns the summary of the current file, and begins a new one if the name has changed.
func (s *Summary) file(name string) *fileSummary {
	if n := len(s.files); n > 0 && s.files[n-1].name == name {
		return s.files[n-1]
	}
	f := &fileSummary{name: name, groups: map[groupKey]*group{}, listings: map[string][]listing{}}
	s.files = append(s.files, f)
	return f
}

// offerDataFlow keeps the data flow of the file's first ensemble, or else of its first request with tensors.
func (f *fileSummary) offerDataFlow(calls []*call) {
	switch {
	case len(calls) > 1 && !f.flowIsEnsemble:
		f.flow = dataFlow(calls)
		f.flowIsEnsemble = true
	case len(calls) == 1 && f.flow == nil && calls[0].hasTensors():
		f.flow = dataFlow(calls)
	}
}

func (f *fileSummary) groupOf(c *call) *group {
	key := groupKey{
		protocol: c.text(request.TritonProtocol),
		model:    c.text(request.TritonModel),
		version:  c.text(request.TritonVersion),
	}
	if f.groups[key] == nil {
		f.groups[key] = &group{groupKey: key, firstID: c.id, order: len(f.groups), phases: map[string]phaseSum{}}
	}
	return f.groups[key]
}

// Write prints the summary, file by file. It fails if any request was not Triton's.
func (s *Summary) Write(w io.Writer) error {
	if s.sawOtherOrigin {
		return errors.New("this layout is for Triton's trace files alone; choose table, markdown or json")
	}
	out := bufio.NewWriter(w)
	for _, f := range s.files {
		f.write(out)
	}
	return out.Flush()
}

func (f *fileSummary) write(out io.Writer) {
	fmt.Fprintf(out, "File: %s\n", safetext.Line(f.name))
	groups := f.sortedGroups()
	for _, protocol := range []string{request.ProtocolHTTP, request.ProtocolGRPC, request.ProtocolNone} {
		slices.SortStableFunc(f.listings[protocol], func(a, b listing) int { return cmp.Compare(a.id, b.id) })
		for _, l := range f.listings[protocol] {
			fmt.Fprint(out, l.text)
		}
		for _, g := range groups {
			if g.protocol == protocol {
				g.write(out)
			}
		}
	}
	if f.flow != nil {
		fmt.Fprintf(out, "Data Flow:\n%s\n", strings.Join(f.flow, "\n"))
	}
}

func (f *fileSummary) sortedGroups() []*group {
	return slices.SortedFunc(maps.Values(f.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.firstID, b.firstID), cmp.Compare(a.order, b.order))
	})
}

// Notices says which requests were not counted, and where the figures differ from the script's.
func (s *Summary) Notices() (notices []chtrace.Notice) {
	for _, f := range s.files {
		notices = append(notices, f.notices()...)
	}
	return notices
}

func (f *fileSummary) notices() (notices []chtrace.Notice) {
	if f.uncounted > 0 {
		notices = append(notices, notice.New(notice.TritonMissingStamps,
			"%s: the summary leaves out %s without a usable REQUEST_START and REQUEST_END.",
			f.name, human.Count(f.uncounted, "request")))
	}
	if f.streamed > 0 {
		notices = append(notices, notice.New(notice.TritonFiguresDiffer,
			"%s: for %s with several responses, Send is their sum; trace_summary.py counts only the last.",
			f.name, human.Count(f.streamed, "request")))
	}
	var partial []string
	withoutProtocol := 0
	for _, g := range f.sortedGroups() {
		if g.partial() {
			partial = append(partial, fmt.Sprintf("%s (%s)", g.model, g.version))
		}
		if g.protocol == request.ProtocolNone {
			withoutProtocol += g.count
		}
	}
	if len(partial) > 0 {
		notices = append(notices, notice.New(notice.TritonFiguresDiffer,
			"%s: each mean of %s is over the requests that have the phase; trace_summary.py counts the others as zero.",
			f.name, human.List(partial)))
	}
	if withoutProtocol > 0 {
		notices = append(notices, notice.New(notice.TritonFiguresDiffer,
			"%s: the summary ends with %s without HTTP or gRPC timestamps, which trace_summary.py leaves out.",
			f.name, human.Count(withoutProtocol, "request")))
	}
	return notices
}
