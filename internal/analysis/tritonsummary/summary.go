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
	eachRequest bool
	files       []*fileSummary
	foreign     bool // a request was not Triton's
}

type fileSummary struct {
	name     string
	groups   map[groupKey]*group
	listings map[string][]listing // by protocol
	flow     []string
	ensemble bool // flow shows a request with children

	uncounted, streamed int
}

type groupKey struct{ protocol, model, version string }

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
		s.foreign = true
		return
	}
	if len(s.files) == 0 || s.files[len(s.files)-1].name != r.File {
		s.files = append(s.files, &fileSummary{name: r.File, groups: map[groupKey]*group{}, listings: map[string][]listing{}})
	}
	f, calls := s.files[len(s.files)-1], callsOf(r)
	if len(calls) > 1 && !f.ensemble || len(calls) == 1 && f.flow == nil && calls[0].hasTensors() {
		f.flow, f.ensemble = dataFlow(calls), len(calls) > 1
	}
	for _, c := range calls {
		if _, ok := c.phases["handler"]; !ok {
			f.uncounted++
			continue
		}
		if c.sends > 1 {
			f.streamed++
		}
		key := groupKey{c.text(request.TritonProtocol), c.text(request.TritonModel), c.text(request.TritonVersion)}
		if f.groups[key] == nil {
			f.groups[key] = &group{groupKey: key, firstID: c.id, order: len(f.groups), means: map[string]mean{}}
		}
		f.groups[key].add(c)
		if s.eachRequest {
			f.listings[key.protocol] = append(f.listings[key.protocol], listing{c.id, c.list()})
		}
	}
}

func (c *call) list() string {
	text := fmt.Appendf(make([]byte, 0, 512), "%s (%s):\n\tid: %d\n", c.text(request.TritonModel), c.text(request.TritonVersion), c.id)
	if parent := c.Attribute(request.TritonParentID); parent != nil {
		text = fmt.Appendf(text, "\tparent id: %d\n", parent)
	}
	previous := int64(-1)
	for _, m := range c.Marks {
		if m.Name == "GRPC_WAITREAD_END" {
			continue
		}
		if previous >= 0 {
			text = fmt.Appendf(text, "\t\t%sus\n", human.PythonFloat(float64(m.Time-previous)/1000))
		}
		text, previous = fmt.Appendf(text, "\t%s\n", safetext.Line(m.Name)), m.Time
	}
	return string(text)
}

// Write prints the summary, file by file. It fails if any request was not Triton's.
func (s *Summary) Write(w io.Writer) error {
	if s.foreign {
		return errors.New("this layout is for Triton's trace files alone; choose table, markdown or json")
	}
	out := bufio.NewWriter(w)
	for _, f := range s.files {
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
	return out.Flush()
}

func (f *fileSummary) sortedGroups() []*group {
	return slices.SortedFunc(maps.Values(f.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.firstID, b.firstID), cmp.Compare(a.order, b.order))
	})
}

// Notices says which requests were not counted, and where the figures differ from the script's.
func (s *Summary) Notices() (notices []chtrace.Notice) {
	for _, f := range s.files {
		differs := func(format string, args ...any) {
			notices = append(notices, notice.New(notice.TritonFiguresDiffer, "%s: %s", f.name, fmt.Sprintf(format, args...)))
		}
		if f.uncounted > 0 {
			notices = append(notices, notice.New(notice.TritonMissingStamps,
				"%s: the summary leaves out %s without a usable REQUEST_START and REQUEST_END.", f.name, human.Count(f.uncounted, "request")))
		}
		if f.streamed > 0 {
			differs("for %s with several responses, Send is their sum; trace_summary.py counts only the last.", human.Count(f.streamed, "request"))
		}
		var partial []string
		direct := 0
		for _, g := range f.sortedGroups() {
			if g.partial() {
				partial = append(partial, fmt.Sprintf("%s (%s)", g.model, g.version))
			}
			if g.protocol == request.ProtocolNone {
				direct += g.count
			}
		}
		if len(partial) > 0 {
			differs("each mean of %s is over the requests that have the phase; trace_summary.py counts the others as zero.", human.List(partial))
		}
		if direct > 0 {
			differs("the summary ends with %s without HTTP or gRPC timestamps, which trace_summary.py leaves out.", human.Count(direct, "request"))
		}
	}
	return notices
}
