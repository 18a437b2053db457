package tracelog

import (
	"strings"
	"testing"
)

func TestOnlyLongIDsMatchByPrefix(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("0123456789", 20)
	for _, c := range []struct {
		name, row, wanted string
		want              bool
	}{
		{"equal", "a", "a", true},
		{"short prefix", "a", "ab", false},
		{"no query", "", "a", false},
		{"just too short to have been cut", long[:92], long, false},
		{"shortest cut", long[:93], long, true},
		{"longer cut", long[:128], long, true},
		{"row longer than wanted", long, long[:128], false},
		{"long but different", long[1:129], long, false},
	} {
		if got := IDMatches(c.row, c.wanted); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
