package timeline

import (
	"strings"
	"time"

	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

const (
	// maxExactSpan is how long microseconds in a double still tell nanoseconds apart.
	maxExactSpan = 25 * 24 * time.Hour
	// browserBudget is what a trace may take of the 2 GB that a browser gives the Perfetto UI.
	browserBudget = 1500 << 20
	// Roughly what Perfetto needs for a slice or a sample, and for a counter's value or one arg.
	eventCost, valueCost = 300, 50
)

// review adds the notices about the timeline as a whole.
func (t *Timeline) review() {
	if len(t.samples)+len(t.heaps) > 0 {
		t.Notices = append(t.Notices, frames.Notices(t.Trace)...)
	}
	if left := t.leftOut(); left != "" && t.WhyEmpty() == nil {
		t.say(notice.New(notice.SamplesLeftOut, "Chrome JSON cannot hold the selection's %s. Write a .pftrace file to see them.", left))
	}
	if span := time.Duration(t.end - t.origin); span > maxExactSpan && t.opts.Format == Chrome {
		t.say(notice.New(notice.TimelineTooLong,
			"The timeline spans %d days, so viewers round its times and may misplace the shortest calls. Narrow it with "+option.Since+" and "+option.Until+".", span/(24*time.Hour)))
	}
	if cost := t.cost(); cost > browserBudget {
		t.say(notice.New(notice.TimelineTooBig, "Perfetto may need about %s for this timeline, and a browser gives it some 2 GB. "+
			"Narrow it with a query id, "+option.Since+" and "+option.Until+", "+option.Replica+", "+option.Thread+", "+option.Type+" or "+option.NoStacks+", or load it with trace_processor --httpd.", human.Quantity(cost, human.UnitBytes)))
	}
}

// leftOut names the rows that the default would show in the other format.
func (t *Timeline) leftOut() string {
	var left []string
	for _, typ := range stackTypes {
		if n := t.Trace.Rows[typ]; n > 0 && !t.narrowed && !t.shows(typ) {
			left = append(left, human.Count(n, string(typ)+" row"))
		}
	}
	return strings.Join(left, ", ")
}

// cost estimates the bytes that Perfetto needs to load the timeline.
func (t *Timeline) cost() int64 {
	total := int64(t.spans+t.Calls+t.Instants)*eventCost + int64(t.points)*valueCost
	for _, set := range t.samples {
		total += int64(len(set.rows)) * eventCost
	}
	stacks := make([]int64, len(t.sites))
	for i := range stacks {
		for _, name := range t.site(uint32(i)).stack {
			if stacks[i] += valueCost; t.opts.Format == Chrome {
				stacks[i] += int64(len(name)) // the text is kept while events are sorted
			}
		}
	}
	for _, thread := range t.forest.Threads {
		for i := range thread.Calls {
			total += stacks[thread.Calls[i].Site]
		}
	}
	for _, p := range t.processes {
		for _, tr := range p.tracks {
			for _, s := range tr.spans {
				total += int64(len(s.Attributes)+len(s.Marks)) * valueCost
			}
		}
	}
	return total
}

func (t *Timeline) hasNotice(code notice.Code) bool {
	return notice.Has(t.Notices, code)
}
