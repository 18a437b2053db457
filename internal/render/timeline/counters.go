package timeline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/container"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// maxMemoryCounters bounds the tracks of a replica that ran many queries.
const maxMemoryCounters = 20

// A counter is a value over time.
type counter struct {
	name   string
	bytes  bool
	points []point // in order of time, one for each moment
}

type point struct{ time, value int64 }

// A series is the points of one replica's profile event, or of one tracker's level under one query.
type series struct {
	replica *chtrace.Replica
	kind    string
	query   *chtrace.Query // nil for an event
}

type counterRows map[series]*container.Pile[point]

func (r counterRows) put(s series, p point) {
	if r[s] == nil {
		r[s] = &container.Pile[point]{}
	}
	r[s].Add(p)
}

func (r counterRows) add(e *chtrace.Event) {
	s := series{replica: e.Thread.Replica, kind: e.Kind}
	if e.Type == chtrace.MemoryPeak {
		s.query = e.Query
	}
	r.put(s, point{e.Time, e.Size})
}

// take removes a series and returns it in order.
func (r counterRows) take(s series) []point {
	points := r[s].Take()
	delete(r, s)
	slices.SortFunc(points, func(a, b point) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.value, b.value)) })
	return points
}

func (l *layout) placeCounters(rows counterRows) {
	// Events come from rows, which are finer, and memory from query_metric_log, which also sees it fall.
	metrics := counterRows{}
	for _, m := range l.Trace.Metrics {
		if l.shows(chtrace.MemoryPeak) {
			metrics.put(series{replica: m.Query.Replica, query: m.Query}, point{m.Time, m.Memory})
		}
		for event, n := range m.Events {
			if s := (series{replica: m.Query.Replica, kind: event}); l.shows(chtrace.ProfileEvent) && rows[s] == nil {
				metrics.put(s, point{m.Time, n})
			}
		}
	}
	l.placeMemory(metrics, rows)
	maps.Copy(rows, metrics)
	for _, s := range slices.SortedFunc(maps.Keys(rows), func(a, b series) int { return cmp.Compare(a.kind, b.kind) }) {
		points := rows.take(s)
		for i := 1; i < len(points); i++ {
			points[i].value += points[i-1].value
		}
		l.addCounter(s.replica, counter{name: cmp.Or(s.kind, "unknown event"), points: points})
	}
}

// placeMemory takes the levels out of both sets, and keeps one series for each query.
func (l *layout) placeMemory(metrics, rows counterRows) {
	byQuery := map[*chtrace.Query]counter{}
	for s := range metrics {
		if s.query != nil {
			byQuery[s.query] = counter{"memory of " + s.query.ID, true, metrics.take(s)}
		}
	}
	// The query's own tracker comes first, then the server's. Rows that name none come last.
	rank := func(s series) int { return int(uint8(slices.Index(profile.Trackers, s.kind))) }
	unknown := false
	for _, s := range slices.SortedFunc(maps.Keys(rows), func(a, b series) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.kind, b.kind)) }) {
		if s.query == nil {
			continue
		}
		if points := rows.take(s); byQuery[s.query].points == nil {
			name := "peak memory of " + cmp.Or(s.query.ID, "no query")
			if s.kind != "" && s.kind != "Process" {
				name = "peak of the " + s.kind + " tracker during " + cmp.Or(s.query.ID, "no query")
			}
			byQuery[s.query], unknown = counter{name, true, points}, unknown || s.kind == ""
		}
	}
	if unknown {
		l.say(notice.New(notice.TrackerUnknown, "Some MemoryPeak rows do not say which tracker wrote them, so a memory counter may jump between the query's level and the server's."))
	}

	highest := map[*chtrace.Query]int64{}
	for q, c := range byQuery {
		highest[q] = slices.MaxFunc(c.points, func(a, b point) int { return cmp.Compare(a.value, b.value) }).value
	}
	hidden := 0
	for _, q := range slices.SortedFunc(maps.Keys(byQuery), func(a, b *chtrace.Query) int {
		return cmp.Or(cmp.Compare(highest[b], highest[a]), cmp.Compare(a.ID, b.ID))
	}) {
		if len(l.process(q.Replica.Name).counters) < maxMemoryCounters {
			l.addCounter(q.Replica, byQuery[q])
		} else {
			hidden++
		}
	}
	if hidden > 0 {
		l.say(notice.New(notice.CountersLeftOut, "Only each replica's %d largest queries have a memory counter, which leaves out %s. Select one by its id to see it.",
			maxMemoryCounters, human.Count(hidden, "query")))
	}
}

// addCounter keeps the last value of each moment.
func (l *layout) addCounter(replica *chtrace.Replica, c counter) {
	kept := c.points[:0]
	for i, p := range c.points {
		if i+1 == len(c.points) || c.points[i+1].time != p.time {
			kept = append(kept, p)
		}
	}
	c.points, l.points = kept, l.points+len(kept)
	l.cover(kept[0].time, kept[len(kept)-1].time)
	p := l.process(replica.Name)
	p.counters = append(p.counters, c)
}
