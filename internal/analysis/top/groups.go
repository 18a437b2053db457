package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/safetext"
	"github.com/chtrace/chtrace/internal/core/tracelog"
	"github.com/chtrace/chtrace/internal/core/waits"
)

// newGrouper returns a function that counts a sample towards its rows.
func newGrouper(by By, p *profile.Profile) func(profile.Sample, entry) {
	whole := func(name func(profile.Sample) string) func(profile.Sample, entry) {
		return func(s profile.Sample, e entry) { e.count(rowKey{name: name(s)}, true) }
	}
	switch by {
	case ByLine:
		return eachLine(lineNamer())
	case ByStack:
		return countStack
	case ByThread:
		several := slices.ContainsFunc(p.Samples, func(s profile.Sample) bool { return s.Replica != p.Samples[0].Replica })
		return whole(func(s profile.Sample) string { return threadName(s, several) })
	case ByReplica:
		return whole(func(s profile.Sample) string { return s.Replica })
	case ByQuery:
		return queryCounter(p.Trace)
	case ByTable:
		return whole(func(s profile.Sample) string { return tableName(s.Query) })
	case ByWait:
		return waitCounter()
	}
	return eachLine(func(l frames.Line) string { return l.Function.Name })
}

func eachLine(name func(frames.Line) string) func(profile.Sample, entry) {
	return func(s profile.Sample, e entry) {
		for i, l := range s.Stack {
			for j, line := range l.Lines {
				e.count(rowKey{name: name(line)}, i == 0 && j == 0)
			}
		}
	}
}

func lineNamer() func(frames.Line) string {
	names := map[frames.Line]string{}
	return func(l frames.Line) string {
		if l.File == "" {
			return l.Function.Name
		}
		if names[l] == "" {
			names[l] = fmt.Sprintf("%s %s:%d", l.Function.Name, l.File, l.Line)
		}
		return names[l]
	}
}

// countStack names a stack as the folded format does.
func countStack(s profile.Sample, e entry) {
	var names []string
	for _, l := range s.Stack {
		for _, line := range l.Lines {
			names = append(names, line.Function.Name)
		}
	}
	rootFirst := make([]string, len(names))
	for i, name := range names {
		rootFirst[len(names)-1-i] = safetext.Frame(name)
	}
	e.count(rowKey{name: strings.Join(rootFirst, ";")}, true).stack = names
}

func threadName(s profile.Sample, withReplica bool) string {
	name := strings.TrimSpace(fmt.Sprintf("%d %s", s.Thread.ID, s.Thread.Name))
	if name == "0" {
		name = unknown
	}
	if withReplica {
		name += " on " + s.Replica
	}
	return name
}

// unknown names the row of samples whose input lacks the column to group by.
const unknown = "(unknown)"

// queryCounter counts a child query towards the one that started it.
func queryCounter(t *chtrace.Trace) func(profile.Sample, entry) {
	texts := map[string]string{}
	for _, q := range t.Queries {
		if q.Log != nil && q.ID == q.InitialID {
			texts[q.ID] = q.Log.Text
		}
	}
	return func(s profile.Sample, e entry) {
		id := cmp.Or(s.Query.InitialID, s.Query.ID, "(no query)")
		if s.Query.NoID {
			id = unknown
		}
		e.count(rowKey{name: id}, true).Text = texts[id]
	}
}

// tableName gives a query that read several tables a row for just that set, since its samples cannot be split among them.
func tableName(q *chtrace.Query) string {
	if len(q.Tables) > 0 {
		return strings.Join(slices.Sorted(slices.Values(q.Tables)), ", ")
	}
	work, background := tracelog.Background(q.ID)
	switch {
	case q.Log != nil:
		return "(no table)"
	case background && !q.NoID:
		return cmp.Or(work.Table, "(background work)")
	}
	return unknown
}

func waitCounter() func(profile.Sample, entry) {
	var classifier waits.Classifier
	return func(s profile.Sample, e entry) {
		wait, caller := classifier.Classify(s.Stack), "(no caller in ClickHouse)"
		if wait.Caller != nil {
			caller = wait.Caller.Name
		}
		e.count(rowKey{name: string(wait.Class)}, true)
		e.count(rowKey{string(wait.Class), caller}, true)
	}
}
