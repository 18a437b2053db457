package conn

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var selects = regexp.MustCompile(`^(?i:SELECT|WITH|EXPLAIN)\b`)

// withInlineSettings moves a SELECT's format and all its settings into its text, which no proxy changes.
func withInlineSettings(s Statement) Statement {
	if !selects.MatchString(s.SQL) {
		return s
	}
	all := Settings{}
	maps.Copy(all, s.Pinned)
	maps.Copy(all, s.Settings)
	s.SQL += inlineClauses(all)
	s.Settings = nil
	return s
}

// withPinnedSettings writes a SELECT's pinned settings into its text, and leaves the others to the protocol.
func withPinnedSettings(s Statement) Statement {
	if len(s.Pinned) > 0 && selects.MatchString(s.SQL) {
		s.SQL += inlineClauses(s.Pinned)
	}
	return s
}

// inlineClauses returns the end of a SELECT. After FORMAT, settings apply to all parts of a UNION.
func inlineClauses(settings Settings) string {
	clauses := "\nFORMAT Native"
	separator := " SETTINGS "
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := fmt.Sprint(settings[name])
		if text, ok := settings[name].(string); ok {
			value = Quote(text)
		}
		clauses += separator + name + " = " + value
		separator = ", "
	}
	return clauses
}
