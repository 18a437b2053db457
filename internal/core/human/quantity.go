// Package human writes quantities for people to read, and reads the times that they type.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The units of a profile's values, as pprof names them.
const (
	UnitCount       = "count"
	UnitNanoseconds = "nanoseconds"
	UnitBytes       = "bytes"
)

// Quantity writes a value to about three digits. A count stays exact.
func Quantity(value int64, unit string) string {
	switch unit {
	case UnitNanoseconds:
		return scale(value, "ns", []step{{1e3, "µs"}, {1e6, "ms"}, {1e9, "s"}})
	case UnitBytes:
		return scale(value, "B", []step{{1 << 10, "KiB"}, {1 << 20, "MiB"}, {1 << 30, "GiB"}, {1 << 40, "TiB"}})
	}
	return Number(value)
}

type step struct {
	size   float64
	suffix string
}

func scale(value int64, base string, steps []step) string {
	for i := len(steps) - 1; i >= 0; i-- {
		switch v := float64(value) / steps[i].size; {
		case math.Abs(v) >= 100:
			return Number(int64(math.Round(v))) + " " + steps[i].suffix
		case math.Abs(v) >= 10:
			return fmt.Sprintf("%.1f %s", v, steps[i].suffix)
		case math.Abs(v) >= 1:
			return fmt.Sprintf("%.2f %s", v, steps[i].suffix)
		}
	}
	return fmt.Sprintf("%d %s", value, base)
}

// Number writes a number with commas between the thousands.
func Number(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Share writes part as a percentage of whole.
func Share(part, whole int64) string {
	if whole == 0 {
		return "0.0%"
	}
	share := 100 * float64(part) / float64(whole)
	if part < whole {
		share = min(share, 99.9) // never rounded up to all of it
	}
	return fmt.Sprintf("%.1f%%", share)
}

// PythonFloat writes a number as Python's repr does.
func PythonFloat(v float64) string {
	if size := math.Abs(v); v != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(v, 'e', -1, 64)
	}
	text := strconv.FormatFloat(v, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
