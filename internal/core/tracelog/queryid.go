package tracelog

import "strings"

// OwnIDPrefix begins the ids of chtrace's own queries. No selection includes their rows.
const OwnIDPrefix = "chtrace-read-"

// shortestCut is the lowest limit that a release puts on the ids in trace_log.
// Others cut at 95, 100, 128 or 1024 bytes.
const shortestCut = 93

// IDMatches reports whether a row with the id rowID belongs to the wanted query,
// given that trace_log cuts long ids.
func IDMatches(rowID, wanted string) bool {
	return rowID == wanted || len(rowID) >= shortestCut && strings.HasPrefix(wanted, rowID)
}

// IDForms returns the ids under which trace_log may hold a query's rows: the id
// itself first, then those cut at any limit that a release has had or may choose.
func IDForms(id string) []string {
	forms := []string{id}
	for n := shortestCut; n < min(len(id), 1025); n++ {
		if n <= 128 || n == 1024 {
			forms = append(forms, id[:n])
		}
	}
	return forms
}
