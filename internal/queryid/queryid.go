// Package queryid holds the rules for the query ids of trace_log rows.
package queryid

import "strings"

// OwnPrefix begins the ids of chtrace's own queries. No selection includes their rows.
const OwnPrefix = "chtrace-read-"

// shortestCut is the lowest limit that a release puts on the ids in trace_log.
// Others cut at 95, 100, 128 or 1024 bytes.
const shortestCut = 93

// Matches reports whether a row with the id rowID belongs to the wanted query,
// given that trace_log cuts long ids.
func Matches(rowID, wanted string) bool {
	return rowID == wanted || len(rowID) >= shortestCut && strings.HasPrefix(wanted, rowID)
}

// Forms returns the ids under which trace_log may hold a query's rows: the id
// itself first, then those cut at any limit that a release has had or may choose.
func Forms(id string) []string {
	forms := []string{id}
	for n := shortestCut; n < min(len(id), 1025); n++ {
		if n <= 128 || n == 1024 {
			forms = append(forms, id[:n])
		}
	}
	return forms
}
