package human

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

var (
	dateLayouts = []string{
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07", "2006-01-02 15:04Z07:00",
		"2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 Z0700",
		time.DateTime, "2006-01-02 15:04", time.DateOnly,
	}
	clockLayouts = []string{time.TimeOnly, "15:04"}
)

// ParseTime reads a date and time, a time of today, Unix seconds, "now", or a
// duration before now such as 90s, 2h30m or 3d. A time without a zone is in now's.
func ParseTime(s string, now time.Time) (time.Time, error) {
	s = strings.TrimSpace(s)
	if s == "now" {
		return now, nil
	}
	if ago, ok := duration(strings.TrimPrefix(strings.TrimSuffix(s, " ago"), "-")); ok {
		return now.Add(-ago), nil
	}
	// Shorter numbers are more likely a duration without its unit, or a date without its dashes.
	if seconds, err := strconv.ParseInt(s, 10, 64); err == nil && len(s) == len("1700000000") {
		return time.Unix(seconds, 0), nil
	}
	s = strings.Replace(s, " UTC", "Z", 1)
	s = strings.Replace(s, "T", " ", 1)
	for _, layout := range dateLayouts {
		if t, err := time.ParseInLocation(layout, s, now.Location()); err == nil {
			return t, nil
		}
	}
	today := now.Format(time.DateOnly) + " " + s
	for _, layout := range clockLayouts {
		if t, err := time.ParseInLocation(time.DateOnly+" "+layout, today, now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("it must be a time such as '2026-01-31 14:00:00' or 2026-01-31T14:00:00Z, " +
		"or a duration ago such as 15m, 2h or 3d")
}

// duration is [time.ParseDuration] with days. It reports false for a negative duration too.
func duration(s string) (time.Duration, bool) {
	days, rest, found := strings.Cut(s, "d")
	if !found {
		d, err := time.ParseDuration(s)
		return d, err == nil && d >= 0
	}
	n, err := strconv.ParseUint(days, 10, 16)
	if err != nil {
		return 0, false
	}
	total := time.Duration(n) * 24 * time.Hour
	if rest == "" {
		return total, true
	}
	d, ok := duration(rest)
	total += d
	return total, ok && total >= 0 // the sum can overflow
}
