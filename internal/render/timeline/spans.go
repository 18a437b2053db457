package timeline

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/chtrace/chtrace/internal/analysis/queryspans"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A bar is a span as it is drawn.
type bar struct {
	*request.Span
	request    *request.Request
	process    *process
	parent     *bar
	query      *bar  // the nearest query above it
	start, end int64 // on the timeline's clock
	track      *track
	depth      int // on its track
	arrows     []arrowEnd
}

// An arrowEnd is where an arrow touches a bar.
type arrowEnd struct {
	id    uint64
	head  bool
	atEnd bool // of the bar, rather than at its start
}

func countSynthetic(r *request.Request) (n int) {
	for s := range r.Spans() {
		if r.Origin == request.ClickHouse && s.Attribute(queryspans.Synthetic) != nil {
			n++
		}
	}
	return n
}

func (l *layout) placeSpans(all []*request.Request) {
	var bars []*bar
	for _, r := range all {
		of := map[*request.Span]*bar{}
		for s, parent := range r.Spans() {
			b := &bar{Span: s, request: r, process: l.process(processName(r, s.Place)), parent: of[parent], start: s.Start, end: max(s.Start, s.End)}
			if b.parent != nil {
				if b.query = b.parent.query; parent.Role == request.Query {
					b.query = b.parent
				}
			}
			of[s], bars = b, append(bars, b)
		}
	}
	l.alignClocks(bars)
	// Being stable, the order keeps a parent before a child of the same times.
	slices.SortStableFunc(bars, func(a, b *bar) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	skewed := 0
	for _, b := range bars {
		b.process.place(b)
		if from := b.cause(); from != nil && connect(from, b, uint64(l.arrows+1)) {
			l.arrows++
		}
		if b.Skewed {
			skewed++
		}
	}
	l.spans = len(bars)
	if skewed > 0 && !l.hasNotice(notice.ClockSkew) {
		l.say(notice.New(notice.ClockSkew, "Shown as logged, with the arg clock_skew: %s starting before the parent. The hosts' clocks may disagree.", human.Count(skewed, "span")))
	}
}

func processName(r *request.Request, at *request.Place) string {
	switch {
	case r.Origin == request.ClickHouse:
		return at.Host
	case r.Origin == request.Triton:
		return cmp.Or(r.File, "triton")
	case at.Service != "" && at.Host != "":
		return at.Service + " on " + at.Host
	}
	return cmp.Or(at.Service, at.Host, "unknown service")
}

// rotation is what Triton appends to the files of one run.
var rotation = regexp.MustCompile(`\.\d+$`)

// alignClocks moves the spans of each Triton run, whose clock starts anywhere, to
// the start of the rest. It then widens the timeline to hold all bars.
func (l *layout) alignClocks(bars []*bar) {
	runs, starts := map[string]string{}, map[string]int64{}
	for _, b := range bars {
		if b.request.Origin != request.Triton {
			l.cover(b.start, b.end)
			continue
		}
		run, found := runs[b.request.File]
		if !found {
			run = rotation.ReplaceAllString(b.request.File, "")
			runs[b.request.File] = run
		}
		if start, found := starts[run]; !found || b.start < start {
			starts[run] = b.start
		}
	}
	if len(starts) > 1 || len(starts) == 1 && l.timed {
		l.say(notice.New(notice.ClocksUnrelated, "Triton's times count from an unknown moment, so each of its runs is drawn from the timeline's start. Compare lengths across inputs, but not positions."))
	}
	target := l.origin
	if !l.timed {
		target = math.MaxInt64
		for _, start := range starts {
			target = min(target, start)
		}
	}
	for _, b := range bars {
		if b.request.Origin == request.Triton {
			shift := target - starts[runs[b.request.File]]
			b.start, b.end = b.start+shift, b.end+shift
			l.cover(b.start, b.end)
		}
	}
}

// cause returns the bar from which an arrow leads to this one, or nil.
func (b *bar) cause() *bar {
	switch {
	case b.parent == nil:
		return nil
	case b.Role == request.Query && b.query != nil:
		return b.query
	case b.request.Origin == request.Triton && b.Name == "request":
		return b.parent
	case b.request.Origin == request.OTLP && b.process != b.parent.process:
		return b.parent
	}
	return nil
}

// connect adds an arrow. Perfetto draws them forward in time, so that of a skewed child points back.
func connect(tail, head *bar, id uint64) bool {
	if head.start < tail.start {
		tail, head = head, tail
	}
	// The tail must be read first, even after Chrome JSON has moved ties apart.
	const margin = int64(time.Microsecond)
	if head.end-tail.start < margin {
		return false
	}
	tail.arrows = append(tail.arrows, arrowEnd{id: id})
	head.arrows = append(head.arrows, arrowEnd{id: id, head: true, atEnd: head.start-tail.start < margin})
	return true
}

// label returns the slice's name. Scripts rely on Triton's, so only its args tell a failure.
func (b *bar) label() string {
	name := cmp.Or(b.Name, "span")
	if id, _ := b.Attribute(request.QueryID).(string); b.Role == request.Query && id != "" {
		name += " " + id
	}
	if b.Failed && b.request.Origin != request.Triton {
		name += " (failed)"
	}
	return name
}

// args returns the slice's args, each key once. Besides an attribute's types, a value may be []string.
func (b *bar) args() []request.Attribute {
	var args []request.Attribute
	seen := map[string]bool{"": true}
	add := func(when bool, key string, value any) {
		if f, ok := value.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
			value = fmt.Sprint(f) // JSON has no such number
		}
		if when && !seen[key] {
			seen[key], args = true, append(args, request.Attribute{Key: key, Value: value})
		}
	}
	add(true, "request", b.request.ID)
	add(b.parent == nil && b.request.Title != "", "title", b.request.Title)
	add(b.parent != nil && b.depth == 0, "parent", cmp.Or(b.parent, b).Name)
	add(b.Failed, "error", cmp.Or(b.Message, "failed"))
	add(b.Skewed, "clock_skew", true)
	var marks []string
	for _, m := range b.Marks {
		text := fmt.Sprintf("%s at %v", m.Name, time.Duration(m.Time-b.Start))
		for _, a := range m.Attributes {
			text += fmt.Sprintf(", %s=%v", a.Key, a.Value)
		}
		marks = append(marks, text)
	}
	add(marks != nil, "marks", marks)
	for _, a := range b.Attributes {
		add(true, a.Key, a.Value)
	}
	return args
}
