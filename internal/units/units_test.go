package units

import "testing"

func TestQuantitiesAreWrittenForPeople(t *testing.T) {
	for _, tt := range [][2]string{
		{Format(999, Nanoseconds), "999 ns"}, {Format(12_340_000, Nanoseconds), "12.3 ms"}, {Format(4e12, Nanoseconds), "4,000 s"},
		{Format(-1536, Bytes), "-1.50 KiB"}, {Format(1234567, Count), "1,234,567"}, {Grouped(-123456), "-123,456"},
		{Share(99999, 100000), "99.9%"}, {Share(3, 3), "100.0%"}, {Share(0, 0), "0.0%"},
	} {
		if tt[0] != tt[1] {
			t.Errorf("got %s, want %s", tt[0], tt[1])
		}
	}
}
