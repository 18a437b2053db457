package frames

import (
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/ianlancetaylor/demangle"
)

// A mangled name refers back to its own parts, so a few hundred bytes can stand for gigabytes.
// Real names reach some thousand bytes, grow some dozen times, and are read in milliseconds.
const (
	longestMangled = 16 << 10
	growthBits     = 8 // a name may grow 256 to 512 times
	longestBits    = 20
	slowParse      = 50 * time.Millisecond
)

// demangled reports false for a symbol that is no C++ name, or is past the limits.
func demangled(symbol string, options ...demangle.Option) (string, bool) {
	limit := min(bits.Len(uint(len(symbol)))+growthBits, longestBits)
	options = append(options, demangle.LLVMStyle, demangle.MaxLength(limit))
	if !strings.HasPrefix(symbol, "_Z") || len(symbol) > longestMangled || explodes(symbol, options) {
		return "", false
	}
	name, err := demangle.ToString(symbol, options...)
	return name, err == nil && len(name) < 1<<limit
}

// explodes reports whether parsing a symbol would take too long. The parser cannot be stopped, and
// copies what a back-reference stands for if that holds a template parameter, so three references
// can triple its work. It is therefore tried on ever longer beginnings, each too short to take more
// than a few times slowParse. Most real names have too few references to need a try.
func explodes(symbol string, options []demangle.Option) bool {
	parse := func(text string) time.Duration {
		start := time.Now()
		_, _ = demangle.ToAST(text, options...) // a beginning is no whole name
		return time.Since(start)
	}
	affordable := func(cost time.Duration) int {
		return int(3 * math.Log(float64(8*slowParse)/float64(cost)) / math.Log(3))
	}
	least := time.Duration(len(symbol)) * 100 * time.Nanosecond
	left, copying := affordable(least), false
	if strings.Count(symbol, "S") <= left {
		return false
	}
	for i := range len(symbol) {
		copying = copying || symbol[i] == 'T' && startsIndex(symbol[i+1:])
		if !copying || symbol[i] != 'S' || !startsIndex(symbol[i+1:]) {
			continue
		}
		if left == 0 {
			cost := parse(symbol[:i])
			// One slow try may be the machine's doing.
			if cost > slowParse {
				cost = parse(symbol[:i])
			}
			if cost > slowParse {
				return true
			}
			left = affordable(max(cost, least))
		}
		left--
	}
	return false
}

// startsIndex reports whether s begins with a number in base 36, which may be empty, and an underscore.
func startsIndex(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < '0' || c > '9') && (c < 'A' || c > 'Z') {
			return c == '_'
		}
	}
	return false
}
