package calls

import (
	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// doubts counts what the notices report.
type doubts struct {
	rows, wholeSeconds, unusable int
	noExit, noEntry              int
	tiedGuesses, cutGuesses      int
	reclaimed, maybeCaught       int
	crossed                      int
}

// guessed records that the rows allow a call at p more than one position.
func (d *doubts) guessed(p *place) {
	if p.whole() {
		d.tiedGuesses++
	} else {
		d.cutGuesses++
	}
}

// tally counts the incomplete calls of a finished thread.
func (d *doubts) tally(calls []Call, places []place) {
	for i := range calls {
		switch c := &calls[i]; c.Kind {
		case NoExit:
			d.noExit++
		case NoEntry:
			d.noEntry++
		case Paired:
			// The last row in a call without an Exit may be that Exit, credited to an inner call.
			p := c
			for range horizon {
				if p.Parent < 0 {
					break
				}
				if p = &calls[p.Parent]; p.Kind != NoExit || p.End != c.End {
					break
				}
				if places[p.Site].Probe == places[c.Site].Probe {
					d.maybeCaught++
					break
				}
			}
		}
	}
}

func (d *doubts) notices() []chtrace.Notice {
	var notices []chtrace.Notice
	if d.unusable > 0 {
		notices = append(notices, notice.New(notice.CallsDropped,
			"Left out for lack of a time or a handler: %s. Export trace_log with all its columns.", human.Count(d.unusable, "Instrumentation row")))
	}
	if d.rows > 1 && d.wholeSeconds == d.rows {
		notices = append(notices, notice.New(notice.CallsCoarseTimes,
			"The rows' times are whole seconds, so the order and length of calls are unreliable. Export timestamp_ns too."))
	}
	for _, n := range []struct {
		count  int
		code   notice.Code
		format string
	}{
		{d.noExit, notice.CallsNoExit, "There is no Exit row for %s, because of an exception, a removed probe or the end of the selection. Each is marked incomplete and ends with the last row inside it."},
		{d.noEntry, notice.CallsNoEntry, "There is no Entry row for %s. Each is marked incomplete and starts where its duration says."},
		{d.reclaimed, notice.CallsRecursiveCatch, "For %s, the server credited the Exit to an inner call of the same function that an exception had left. It was moved to the outer call."},
		{d.maybeCaught, notice.CallsAmbiguousCatch, "For %s, the Exit may belong to an outer call of the same function that caught an exception. The rows do not tell."},
		{d.tiedGuesses, notice.CallsAmbiguousTie, "Equal stamps leave the position of up to %s open. Each may belong to a neighbouring call from the same place."},
		{d.cutGuesses, notice.CallsAmbiguousStack, "The parent is a guess for up to %s, whose stacks are absent or cut at 45 frames and whose times do not settle it."},
		{d.crossed, notice.CallsOverlap, "The timeline cuts %s short at the end of an enclosing call, because of fibers, lost rows or a step of the clock. The duration_ns argument keeps the full length."},
	} {
		if n.count > 0 {
			notices = append(notices, notice.New(n.code, n.format, human.Count(n.count, "call")))
		}
	}
	return notices
}
