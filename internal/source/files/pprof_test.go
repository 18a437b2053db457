package files

import (
	"encoding/binary"
	"strings"
	"testing"
)

func TestPprofLimits(t *testing.T) {
	t.Parallel()
	sized := func(s string) string { return string(binary.AppendUvarint(nil, uint64(len(s)))) + s }
	sample := func(fields string) string { return "\x12" + sized("\x10\x01"+fields) }
	const (
		sampleType = "\x0a\x04\x08\x01\x10\x02"
		location   = "\x22\x02\x08\x01"
		names      = "\x32\x00\x32\x03cpu\x32\x01s"
	)
	limits := pprofLimits{size: 8 << 10, entries: 100}
	for _, c := range []struct{ name, fields, want string }{
		{"within the limits", strings.Repeat(sample(""), 95), ""},
		{"size", "\x32" + sized(strings.Repeat("x", 8<<10)), "larger than the limit of 8 KiB"},
		{"samples", strings.Repeat(sample(""), 96), "other entries than the limit"},
		{"labels", sample(strings.Repeat("\x1a\x00", 100)), "other entries than the limit"},
		{"lines", "\x22" + sized(strings.Repeat("\x22\x00", 100)), "other entries than the limit"},
		{"a deep stack", sample("\x0a" + sized(strings.Repeat("\x01", 4097))), "more frames than the limit of 4096"},
		{"a sample that claims 1 TiB", "\x12\x80\x80\x80\x80\x80\x20", "cut short or damaged"},
		{"no samples", "", "has no samples"},
	} {
		_, err := parsePprof(strings.NewReader(sampleType+location+names+c.fields), limits)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
