package server

import (
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// defaultWindow is how far back a selection reaches when it names neither a query nor a start.
const defaultWindow = 15 * time.Minute

const secondsPerDay = 24 * 60 * 60

// applyFilters sets the conditions that do not depend on query_log.
func (r *reading) applyFilters() {
	sel := &r.sel
	if sel.Since.IsZero() && len(sel.QueryIDs) == 0 && !sel.Last {
		end, which := sel.Until, "before "+option.Until
		if end.IsZero() {
			end, which = r.now(), "up to now"
		}
		sel.Since = end.Add(-defaultWindow)
		r.table.Notify(notice.New(notice.DefaultWindow, "Only the 15 minutes %s were read. Pass "+option.Since+" for more.", which))
	}
	since, until := int64(0), int64(math.MaxInt64)
	if sel.Since.After(time.Unix(0, 0)) {
		since = nanoseconds(sel.Since)
	}
	if !sel.Until.IsZero() {
		until = nanoseconds(sel.Until)
	}
	first, last := since/1e9, until/1e9
	r.fields["Window"] = !sel.Since.IsZero() || !sel.Until.IsZero()
	r.params["since"], r.params["until"] = since, until
	r.params["first_second"], r.params["last_second"] = second(first-1), second(last+1)
	r.params["window_end"] = second(last + 1)
	// event_date is in the server's time zone, and a query's rows in query_log may be a day from its samples.
	r.params["first_day"], r.params["last_day"] = day(first, -1), day(last, +1)
	r.params["first_log_day"], r.params["last_log_day"] = day(first, -2), day(last, +2)

	r.fields["IDs"] = false
	if r.fields["IDMatch"] = sel.IDMatch != nil; sel.IDMatch != nil {
		r.params["id_match"] = pattern(sel.IDMatch)
	}
	r.fields["Threads"], r.params["threads"] = len(sel.Threads) > 0, sel.Threads
	r.fields["Kinds"] = len(sel.Types) == 0 || slices.ContainsFunc(sel.Types, func(t chtrace.Type) bool {
		return t != chtrace.Real && t != chtrace.CPU && t != chtrace.Instrumentation
	})
	r.fields["Probes"] = sel.Detail&chtrace.EachRow != 0 && r.wants(chtrace.Instrumentation)
}

// boundDays narrows the dates to those of queries that ran between two Unix times.
func (r *reading) boundDays(first, last int64) {
	// Time zones lie between 12 hours behind UTC and 14 ahead, and rows are stamped a little late.
	r.params["first_day"] = max(r.params["first_day"].(uint16), day(first-13*3600, 0))
	r.params["last_day"] = min(r.params["last_day"].(uint16), day(last+15*3600, 0))
}

// pattern gives an expression its meaning in Go, as a file's reader does: for the server, a dot also matches a newline.
func pattern(re *regexp.Regexp) string { return "(?-s)" + re.String() }

func nanoseconds(t time.Time) int64 { return int64(max(t.Sub(time.Unix(0, 0)), 0)) }

func second(s int64) uint32 { return uint32(min(max(s, 0), math.MaxUint32)) }

// day returns the Date that lies some days from a Unix time.
func day(s, offset int64) uint16 {
	return uint16(min(max(s/secondsPerDay+offset, 0), math.MaxUint16-1))
}
