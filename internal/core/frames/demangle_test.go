package frames

import (
	"strconv"
	"strings"
	"testing"
)

// doubling returns n function types, each of which takes the one before it twice.
func doubling(first, n int) (types string) {
	for i := first; i < first+n; i++ {
		before := "S" + strings.ToUpper(strconv.FormatInt(int64(i), 36)) + "_"
		types += "Fv" + before + before + "E"
	}
	return types
}

func TestNamesThatStandForTooMuchAreShortenedOrLeft(t *testing.T) {
	for name, c := range map[string]struct{ symbol, want string }{
		"parameters":           {"_Z1f1a1b" + doubling(0, 60), "f"},
		"template parameters":  {"_Z1fIiEvT_" + doubling(0, 60), "f"},
		"enclosing function":   {symbol: "_ZZ1fIiEvT_" + doubling(0, 60) + "EN1b1gEv"},
		"conversion operator":  {symbol: "_ZN1acvFvT_" + doubling(0, 60) + "EIiEEv"},
		"lambda":               {symbol: "_ZZ1fvENKUl1a1b" + doubling(0, 60) + "E_clEv"},
		"deeper than a stack":  {symbol: "_Z1fI" + strings.Repeat("P", 8<<20) + "iEvv"},
		"nested return values": {symbol: strings.Repeat("a (*", 1<<18) + "f" + strings.Repeat("())", 1<<18)},
	} {
		if c.want == "" {
			c.want = c.symbol
		}
		if short, full := ShortName(c.symbol), FullName(c.symbol); short != c.want || full != c.want {
			t.Errorf("%s: got %.60q and %.60q, want %.60q", name, short, full, c.want)
		}
	}
}

func TestManyHarmlessReferencesAreDemangled(t *testing.T) {
	const n = 500
	if got, want := FullName("_Z1fIiEvT_"+strings.Repeat("S0_", n)), "void f<int>(int"+strings.Repeat(", int", n)+")"; got != want {
		t.Errorf("got %.60q", got)
	}
}
