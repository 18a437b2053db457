package human

import (
	"testing"
	"time"
)

var now = time.Date(2026, 1, 31, 15, 0, 0, 0, time.FixedZone("", 3600))

func TestParseReadsTimesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	for text, ago := range map[string]time.Duration{
		"now": 0, "90s": 90 * time.Second, "-2h": 2 * time.Hour, " 15m ago": 15 * time.Minute, "1d12h": 36 * time.Hour,
		"14:00": time.Hour, "2026-01-31": 15 * time.Hour, "2026-01-31 14:00": time.Hour, "2026-01-31 14:59:59.5": time.Second / 2,
		"2026-01-31T13:00:00Z": time.Hour, "2026-01-31 13:00:00 UTC": time.Hour, "1769864400": time.Hour,
		"2026-01-31T16:00:00+03:00": time.Hour, "2026-01-31 16:00:00 +0300": time.Hour, "2026-01-31 16:00:00+03": time.Hour,
	} {
		if got, err := ParseTime(text, now); err != nil || now.Sub(got) != ago {
			t.Errorf("ParseTime(%q) = %v, %v; want %v ago", text, got, err, ago)
		}
	}
}

func TestParseRefusesWhatIsAmbiguous(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "15", "20260131", "01/02/2026", "2026-02-30", "d", "1d-1h", "2026-01-31 14:00:00 CST"} {
		if got, err := ParseTime(text, now); err == nil {
			t.Errorf("ParseTime(%q) = %v, want an error", text, got)
		}
	}
}

func FuzzDurationsLieInThePast(f *testing.F) {
	f.Add("3d2h")
	f.Add("65535d65535d")
	f.Fuzz(func(t *testing.T, text string) {
		if d, ok := duration(text); ok && d < 0 {
			t.Errorf("%q is %v ago", text, d)
		}
	})
}
