package dump

import (
	"bytes"
	"slices"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/bundle"
)

// bundled returns a bundle of some types of a dump's rows.
func bundled(t *testing.T, rows string, types ...chtrace.Type) string {
	t.Helper()
	draft, err := bundle.Collect(t.Context(), plan.Adapt(Files(write(t, "rows", rows))), chtrace.Selection{Types: types})
	if err != nil {
		t.Fatal(err)
	}
	defer draft.Close()
	var file bytes.Buffer
	if err := draft.Write(t.Context(), &file, false); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestTypeNamesIgnoreLetterCase(t *testing.T) {
	t.Parallel()
	rows := tabs("trace_type|trace\nCPU|[1]\nReal|[2]\nNewerType|[3]\n")
	partBundle := bundled(t, rows, chtrace.CPU, "NewerType")
	var profile bytes.Buffer
	p := pprof.Profile{
		SampleType: []*pprof.ValueType{{Type: "cpu", Unit: "nanoseconds"}},
		Sample:     []*pprof.Sample{{Value: []int64{1}}},
	}
	if err := p.Write(&profile); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, file string
		asked      chtrace.Type
		want       []chtrace.Type
		notDumped  bool
	}{
		{"rows", rows, "cpu", []chtrace.Type{chtrace.CPU}, false},
		{"rows of a newer type", rows, "newertype", []chtrace.Type{"NewerType"}, false},
		{"a number is no name", rows, "1", nil, false},
		{"rows without trace_type", "trace\n[1]\n", "REAL", []chtrace.Type{chtrace.Real}, false},
		{"a bundle", partBundle, "cpu", []chtrace.Type{chtrace.CPU}, false},
		{"a bundle with a newer type", partBundle, "NEWERTYPE", []chtrace.Type{"NewerType"}, false},
		{"a bundle without the type", partBundle, "real", nil, true},
		{"pprof", profile.String(), "cpu", []chtrace.Type{chtrace.CPU}, false},
		{"folded", "main;f 2\n", "real", []chtrace.Type{chtrace.Real}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			sel := chtrace.Selection{Types: []chtrace.Type{c.asked}, Detail: chtrace.Weighed}
			events, trace := read(t, sel, write(t, "d", c.file))
			var got []chtrace.Type
			for _, e := range events {
				got = append(got, e.Type)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got events of the types %q, want %q", got, c.want)
			}
			if notice.Has(trace.Notices, notice.TypeNotDumped) != c.notDumped {
				t.Errorf("got the notices %q", codes(trace))
			}
		})
	}
}
