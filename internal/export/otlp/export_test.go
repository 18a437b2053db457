package otlp

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
)

// A tritonFile is a source of two requests, which end a second apart on Triton's clock.
type tritonFile string

func (name tritonFile) Read(_ context.Context, _ chtrace.Selection, _ request.Options,
	visit func(*request.Request) error,
) (*chtrace.Trace, error) {
	for _, end := range []int64{60e9, 61e9} {
		root := &request.Span{ID: 1, Place: &request.Place{}, Start: end - 1e6, End: end}
		if err := visit(&request.Request{Origin: request.Triton, File: string(name), Roots: []*request.Span{root}}); err != nil {
			return nil, err
		}
	}
	return &chtrace.Trace{}, nil
}

func TestATritonFilesFirstRequestEndsAtTheAnchor(t *testing.T) {
	t.Parallel()
	given := time.Unix(1000, 0)
	modified := time.Unix(2000, 0)
	now := time.Unix(3000, 0)
	e := env.Env{Dir: t.TempDir(), Clock: func() time.Time { return now }}
	path := filepath.Join(e.Dir, "trace.json")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, modified, modified); err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct {
		file         tritonFile
		anchor, want time.Time
	}{
		{file: "trace.json", anchor: given, want: given},
		{file: "trace.json", want: modified},
		{file: "a pipe", want: now},
	} {
		var end time.Time
		export := &Export{
			Env:      e,
			Anchor:   c.anchor,
			Gate:     Gate{Rate: 2, Count: -1}, // drops the first request
			Batching: Batching{Queue: 1, Batch: 1},
			Sink: func(_ context.Context, batch []Span) error {
				end = time.Unix(0, int64(batch[0].message.EndTimeUnixNano))
				return nil
			},
		}
		trace, err := export.Once(t.Context(), c.file)
		if err != nil {
			t.Fatal(err)
		}
		if want := c.want.Add(time.Second); !end.Equal(want) || !notice.Has(trace.Notices, notice.OTLPAnchored) {
			t.Errorf("%s: the second request ends at %v, want %v; notices %v", c.file, end, want, trace.Notices)
		}
	}
}
