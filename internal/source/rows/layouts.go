package rows

import (
	"regexp"
	"slices"
)

// This file names the columns of a dump that has no header, by what its first row looks like.

// A shape reports whether a field could be a value of some column.
type shape func(s Syntax, field []byte) bool

// matching returns the shape of the scalars that match a pattern.
func matching(pattern string) shape {
	const longestValue = 256 // spares the pattern a line that is no row
	re := regexp.MustCompile(`^(?s:` + pattern + `)$`)
	return func(s Syntax, field []byte) bool {
		text, err := s.Text(field)
		return err == nil && len(text) <= longestValue && re.Match(text)
	}
}

func anyText(s Syntax, field []byte) bool {
	_, err := s.Text(field)
	return err == nil
}

// arrayOf returns the shape of the arrays whose elements all fit.
func arrayOf(fits func(element []byte) bool) shape {
	return func(s Syntax, field []byte) bool {
		n := 0
		err := s.Elements(field, func(text []byte) error {
			n++
			if n > MaxFrames || !fits(text) {
				return errNoArray
			}
			return nil
		})
		return err == nil
	}
}

var (
	anyNames     = arrayOf(func([]byte) bool { return true })
	whole        = matching(`\d+`)
	signed       = matching(`-?\d+`)
	enum         = matching(`[A-Za-z]+|-?\d`)
	nullableInts = matching(`\d*`)
)

const secondsPattern = `(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|\d{10})`

// tableColumns are in the order of SELECT *. Releases have only ever inserted
// columns, so each layout is the columns up to some release.
var tableColumns = []struct {
	name  string
	since int // a release, such as 2312 for 23.12; only the order matters
	shape shape
}{
	{"hostname", 2312, anyText},
	{"clickhouse_version", 2609, matching(`\d+\.\d+.*`)},
	{"system_processor", 2609, matching(`\w+`)},
	{"event_date", 1913, matching(`\d{4}-\d\d-\d\d`)},
	{"event_time", 1913, matching(secondsPattern + `Z?`)},
	{"event_time_microseconds", 2010, matching(secondsPattern + `\.\d+Z?`)},
	{"timestamp_ns", 2004, matching(`0|\d{18,19}`)},
	{"revision", 1913, matching(`5\d{4}`)},
	{"trace_type", 1913, enum}, // at first timer_type
	{"cpu_id", 2512, whole},
	{"thread_id", 1913, whole}, // at first thread_number
	{"thread_name", 2511, anyText},
	{"query_id", 1913, anyText},
	{"trace", 1913, arrayOf(regexp.MustCompile(`^\d{1,20}$`).Match)},
	{"size", 2003, signed},
	{"ptr", 2308, whole},
	{"memory_context", 2510, enum},
	{"memory_blocked_context", 2510, enum},
	{"event", 2212, matching(`([A-Za-z]\w*)?`)},
	{"increment", 2212, signed},
	{"symbols", 2501, anyNames},
	{"lines", 2501, anyNames},
	{"function_id", 2512, nullableInts},
	{"function_name", 2512, anyText},
	{"handler", 2512, matching(`\w*`)},
	{"entry_type", 2512, matching(`Entry|Exit|[01]?`)},
	{"duration_nanoseconds", 2512, nullableInts},
}

// buildID is the shape of build_id. That is an ALIAS column, so SELECT * lacks it, and the export command adds it last.
var buildID = matching(`[0-9A-Fa-f]{32,64}`)

// IsColumn reports whether trace_log has had a column of this name.
func IsColumn(name string) bool {
	name = plainName(name)
	for _, c := range tableColumns {
		if c.name == name {
			return true
		}
	}
	return name == "build_id" || name == "timer_type" || name == "thread_number"
}

// layoutOf returns the header of a row of SELECT *, or nil unless exactly one release's columns fit it.
func layoutOf(s Syntax, fields [][]byte) *Header {
	var found *Header
	for _, c := range tableColumns {
		names := namesInRelease(c.since, s, fields)
		if names == nil {
			continue
		}
		if found != nil && !slices.Equal(found.Columns, names) {
			return nil
		}
		found = &Header{Columns: names, Syntax: s}
	}
	return found
}

// namesInRelease returns the names of the fields if they fit a release's columns, and otherwise nil.
func namesInRelease(release int, s Syntax, fields [][]byte) []string {
	var names []string
	for _, c := range tableColumns {
		if c.since > release {
			continue
		}
		if len(names) == len(fields) || !c.shape(s, fields[len(names)]) {
			return nil
		}
		names = append(names, c.name)
	}
	if len(fields) == len(names)+1 && buildID(s, fields[len(names)]) {
		names = append(names, "build_id")
	}
	if len(fields) != len(names) {
		return nil
	}
	return names
}
