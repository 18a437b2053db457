package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A spanSlice is the slice that shows a span.
type spanSlice struct {
	*request.Span
	request     *request.Request
	parent      *spanSlice // nil for a root
	parentQuery *spanSlice // the nearest ancestor that is a query, or nil
	// start and end are on the timeline's clock, which differs from the span's for Triton.
	start, end int64

	process *process
	track   *track
	depth   int // how many spans it lies in on its track
	flows   []flowEnd
}

// A flowEnd is one end of a flow, and is attached to a slice.
type flowEnd struct {
	id uint64
	// isHead marks the end that the arrow points at.
	isHead bool
	edge   sliceEdge
}

// A sliceEdge is the start or the end of a slice.
type sliceEdge uint8

const (
	atStart sliceEdge = iota
	atEnd
)

// placeSpans puts the spans of the requests on tracks, and links them with flows.
func (l *layout) placeSpans(requests []*request.Request) {
	var all []*spanSlice
	for _, r := range requests {
		all = l.appendSlices(all, r)
	}
	l.alignClocks(all)
	// The sort is stable, so a parent stays before a child with the same times.
	slices.SortStableFunc(all, func(a, b *spanSlice) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})

	skewed := 0
	for _, s := range all {
		s.process.place(s)
		if source := s.flowSource(); source != nil {
			l.addFlow(source, s)
		}
		if s.Skewed {
			skewed++
		}
	}
	l.spanCount = len(all)
	if skewed > 0 && !notice.Has(l.Notices, notice.ClockSkew) {
		l.addNotice(notice.ClockSkew,
			"Shown as logged, with the arg clock_skew: %s starting before the parent. The hosts' clocks may disagree.",
			human.Count(skewed, "span"))
	}
}

// appendSlices appends a slice for each span of a request, parents first.
func (l *layout) appendSlices(all []*spanSlice, r *request.Request) []*spanSlice {
	sliceOf := map[*request.Span]*spanSlice{}
	for span, parent := range r.Spans() {
		s := &spanSlice{
			Span:    span,
			request: r,
			parent:  sliceOf[parent],
			start:   span.Start,
			end:     max(span.Start, span.End),
			process: l.process(processName(r, span.Place)),
		}
		if s.parent != nil {
			s.parentQuery = s.parent.parentQuery
			if parent.Role == request.Query {
				s.parentQuery = s.parent
			}
		}
		sliceOf[span] = s
		all = append(all, s)
	}
	return all
}

// processName returns the name of the process that shows a place where a request ran.
func processName(r *request.Request, place *request.Place) string {
	switch {
	case r.Origin == request.ClickHouse:
		return place.Host
	case r.Origin == request.Triton:
		return cmp.Or(r.File, "triton")
	case place.Service != "" && place.Host != "":
		return place.Service + " on " + place.Host
	}
	return cmp.Or(place.Service, place.Host, "unknown service")
}

// alignClocks extends the timeline to include all the slices. The clock of each Triton run starts at an
// unknown moment, so it first moves each run to the start of the timeline, or else of the earliest run.
func (l *layout) alignClocks(all []*spanSlice) {
	var triton []*spanSlice
	for _, s := range all {
		if s.request.Origin == request.Triton {
			triton = append(triton, s)
		} else {
			l.extend(s.start, s.end)
		}
	}
	if len(triton) == 0 {
		return
	}

	runOfFile, startOfRun := tritonRuns(triton)
	if l.hasTimes || len(startOfRun) > 1 {
		l.addNotice(notice.ClocksUnrelated,
			"Triton's times count from an unknown moment, so each of its runs is drawn from the timeline's start. "+
				"Compare lengths across inputs, but not positions.")
	}
	commonStart := l.start
	if !l.hasTimes {
		commonStart = slices.Min(slices.Collect(maps.Values(startOfRun)))
	}
	for _, s := range triton {
		shift := commonStart - startOfRun[runOfFile[s.request.File]]
		s.start += shift
		s.end += shift
		l.extend(s.start, s.end)
	}
}

// rotationSuffix matches the number that Triton appends to the name of each file of one run.
var rotationSuffix = regexp.MustCompile(`\.\d+$`)

// tritonRuns returns the run that each file of the slices belongs to, and the earliest start in each run.
func tritonRuns(triton []*spanSlice) (runOfFile map[string]string, startOfRun map[string]int64) {
	runOfFile = map[string]string{}
	startOfRun = map[string]int64{}
	for _, s := range triton {
		file := s.request.File
		run, found := runOfFile[file]
		if !found {
			run = rotationSuffix.ReplaceAllString(file, "")
			runOfFile[file] = run
		}
		if start, found := startOfRun[run]; !found || s.start < start {
			startOfRun[run] = s.start
		}
	}
	return runOfFile, startOfRun
}

// flowSource returns the slice from which a flow leads to this one, or nil. Flows lead to a child
// query, to the request for a model of a Triton ensemble, and to an OTLP span in another process.
func (s *spanSlice) flowSource() *spanSlice {
	switch {
	case s.parent == nil:
		return nil
	case s.Role == request.Query && s.parentQuery != nil:
		return s.parentQuery
	case s.request.Origin == request.Triton && s.Name == "request":
		return s.parent
	case s.request.Origin == request.OTLP && s.process != s.parent.process:
		return s.parent
	}
	return nil
}

// addFlow links two slices, unless they are too close in time for a viewer to order the flow's ends.
// Perfetto draws flows only forward in time, so that of a child which starts too early points at its parent.
func (l *layout) addFlow(tail, head *spanSlice) {
	if head.start < tail.start {
		tail, head = head, tail
	}
	// The tail must come first, even after Chrome's JSON has moved events with equal times apart.
	const minGap = int64(time.Microsecond)
	if head.end-tail.start < minGap {
		return
	}
	headEdge := atStart
	if head.start-tail.start < minGap {
		headEdge = atEnd
	}
	l.flowCount++
	id := uint64(l.flowCount)
	tail.flows = append(tail.flows, flowEnd{id: id, edge: atStart})
	head.flows = append(head.flows, flowEnd{id: id, isHead: true, edge: headEdge})
}

// label returns the slice's name. Scripts rely on Triton's names, so there a failure shows only in the args.
func (s *spanSlice) label() string {
	name := cmp.Or(s.Name, "span")
	if id, _ := s.Attribute(request.QueryID).(string); s.Role == request.Query && id != "" {
		name += " " + id
	}
	if s.Failed && s.request.Origin != request.Triton {
		name += " (failed)"
	}
	return name
}

// args returns the slice's args: those that docs/timeline.md lists, then the span's attributes.
// Of two with one key, the first stays. A value has one of an attribute's types, or is a []string.
func (s *spanSlice) args() []request.Attribute {
	var args []request.Attribute
	seen := map[string]bool{}
	add := func(key string, value any) {
		if key == "" || seen[key] {
			return
		}
		seen[key] = true
		if f, ok := value.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
			value = fmt.Sprint(f) // JSON has no such number
		}
		args = append(args, request.Attribute{Key: key, Value: value})
	}

	add("request", s.request.ID)
	if s.parent == nil && s.request.Title != "" {
		add("title", s.request.Title)
	}
	if s.parent != nil && s.depth == 0 {
		add("parent", s.parent.Name)
	}
	if s.Failed {
		add("error", cmp.Or(s.Message, "failed"))
	}
	if s.Skewed {
		add("clock_skew", true)
	}
	if len(s.Marks) > 0 {
		add("marks", describeMarks(s.Span))
	}
	for _, a := range s.Attributes {
		add(a.Key, a.Value)
	}
	return args
}

// describeMarks returns a text such as "retry at 5µs, attempt=2" for each of a span's marks.
func describeMarks(s *request.Span) []string {
	var texts []string
	for _, mark := range s.Marks {
		text := fmt.Sprintf("%s at %v", mark.Name, time.Duration(mark.Time-s.Start))
		for _, a := range mark.Attributes {
			text += fmt.Sprintf(", %s=%v", a.Key, a.Value)
		}
		texts = append(texts, text)
	}
	return texts
}
