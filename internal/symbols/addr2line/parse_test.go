package addr2line

import (
	"fmt"
	"slices"
	"testing"
)

func TestParseNeverConfusesDecimalAndHexSilently(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text    string
		radix   int
		want    []uint64 // nil for an error
		notices int
	}{
		{"0x10 0X1F", 0, []uint64{16, 31}, 0},
		{"\ufeff['16', 32]\r\n0x10", 0, []uint64{16, 32, 16}, 1},
		{"1f 0010 0", 0, []uint64{31, 16, 0}, 0},
		{"10 1f", 0, nil, 0},
		{"10 1f", 16, []uint64{16, 31}, 0},
		{"10 0x10", 10, []uint64{10, 16}, 0},
		{"1f", 10, nil, 0},
		{"18446744073709551616", 0, nil, 0},
		{"0x", 0, nil, 0},
		{" \n", 0, nil, 0},
	} {
		got, notices, err := Parse(c.text, c.radix)
		if !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) || len(notices) != c.notices {
			t.Errorf("%q in radix %d: got %v, %v, %v", c.text, c.radix, got, notices, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[0x1f, 16]")
	f.Fuzz(func(t *testing.T, text string) {
		addresses, _, err := Parse(text, 0)
		if err != nil {
			return
		}
		if again, _, err := Parse(fmt.Sprintf("%#x", addresses), 0); !slices.Equal(again, addresses) {
			t.Errorf("%v came back as %v, %v", addresses, again, err)
		}
	})
}
