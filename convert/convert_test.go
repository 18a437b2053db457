package convert_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/chtrace/offline"
	"github.com/chtrace/chtrace/convert"
)

const heapHeader = "trace_type\tquery_id\ttimestamp_ns\tsize\tptr\tsymbols\n"

// allocation is never freed by its own query, and otherFree frees it under another id.
const (
	allocation = "MemorySample\tq\t1700000000000000000\t4096\t8\t['grow']\n"
	otherFree  = "MemorySample\tother\t1700000001000000000\t-4096\t8\t['release']\n"
)

var heapOptions = convert.Options{Type: chtrace.MemorySample, SampleProbability: 1}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func codes(notices []chtrace.Notice) []string {
	var all []string
	for _, n := range notices {
		all = append(all, n.Code)
	}
	return all
}

// wrapper is a user's own source, which notes the selections that it passes on.
type wrapper struct {
	chtrace.Source
	reads []chtrace.Selection
}

func (w *wrapper) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	w.reads = append(w.reads, sel)
	return w.Source.Read(ctx, sel, visit)
}

func TestADumpOfOneQueryWarnsThatOtherFreesAreUnseen(t *testing.T) {
	t.Parallel()
	files := dump.Files(saved(t, heapHeader+allocation))
	for name, src := range map[string]chtrace.Source{
		"files":               files,
		"files with resolver": chtrace.Resolved(files, offline.Resolver{NoCache: true}),
	} {
		_, notices, err := convert.Pprof(t.Context(), src, chtrace.Selection{}, heapOptions)
		if err != nil || !slices.Contains(codes(notices), "frees-unseen") {
			t.Errorf("%s: got %v with the error %v, want frees-unseen", name, codes(notices), err)
		}
	}
}

// It replaces the process's stdin, so it does not run in parallel.
func TestAHeapFromStdinIsReadOnceAndSeesOtherFrees(t *testing.T) {
	stdin, err := os.Open(saved(t, heapHeader+allocation+otherFree))
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	defer func(usual *os.File) { os.Stdin = usual }(os.Stdin)
	os.Stdin = stdin

	_, notices, err := convert.Pprof(t.Context(), dump.Files("-"), chtrace.Selection{QueryIDs: []string{"q"}}, heapOptions)
	got := codes(notices)
	if err != nil || !slices.Contains(got, "freed-elsewhere") || slices.Contains(got, "frees-not-read") {
		t.Errorf("got %v with the error %v, want freed-elsewhere", got, err)
	}
}

func TestOnlyTheFirstReadOfAUsersSourceMayFlush(t *testing.T) {
	t.Parallel()
	src := &wrapper{Source: dump.Files(saved(t, heapHeader+allocation+otherFree))}
	if _, _, err := convert.Pprof(t.Context(), src, chtrace.Selection{QueryIDs: []string{"q"}}, heapOptions); err != nil {
		t.Fatal(err)
	}
	if len(src.reads) != 2 || src.reads[0].NoFlush || !src.reads[1].NoFlush {
		t.Errorf("got the reads %+v, want two, with NoFlush on the second", src.reads)
	}
}

func TestAFinishedProfileKeepsItsTypeThroughAUsersSource(t *testing.T) {
	t.Parallel()
	rows := dump.Files(saved(t, "trace_type\tsize\tsymbols\nMemory\t5\t['grow']\n"))
	memory, _, err := convert.Pprof(t.Context(), rows, chtrace.Selection{}, convert.Options{Type: "memory"})
	if err != nil {
		t.Fatal(err)
	}
	var file strings.Builder
	if err := memory.Write(&file); err != nil {
		t.Fatal(err)
	}
	src := &wrapper{Source: dump.Files(saved(t, file.String()))}
	again, _, err := convert.Pprof(t.Context(), src, chtrace.Selection{}, convert.Options{})
	if err != nil || again.SampleType[1].Type != "space" {
		t.Errorf("got %v with the error %v, want a memory profile", again, err)
	}
}

func TestAdviceNamesTheGoAPIsFields(t *testing.T) {
	t.Parallel()
	rows := dump.Files(saved(t, "trace_type\tsymbols\nCPU\t['leaf','main']\n"))
	p, notices, err := convert.Pprof(t.Context(), rows, chtrace.Selection{}, convert.Options{})
	if err != nil {
		t.Fatal(err)
	}
	_, _, empty := convert.Pprof(t.Context(), rows, chtrace.Selection{}, convert.Options{Type: chtrace.Real})
	for _, c := range []struct{ text, want string }{
		{fmt.Sprint(notices), "pass Options.Period"},
		{fmt.Sprint(p.Comments), "pass Options.Period"},
		{fmt.Sprint(empty), "Pass Options.Type CPU"},
	} {
		if !strings.Contains(c.text, c.want) || strings.Contains(c.text, "--") {
			t.Errorf("got %s, want %q and no flag", c.text, c.want)
		}
	}
}

func TestOptionsThatDoNotApplyAreIgnored(t *testing.T) {
	t.Parallel()
	rows := dump.Files(saved(t, "trace_type\tsymbols\nCPU\t['leaf','main']\n"))
	sel := chtrace.Selection{Types: []chtrace.Type{chtrace.Real}, Detail: chtrace.EachRow}
	p, _, err := convert.Pprof(t.Context(), rows, sel, convert.Options{Event: "SelectedRows", AtPeak: true})
	if err != nil || p.SampleType[1].Type != "cpu" {
		t.Errorf("got %v with the error %v, want a CPU profile", p, err)
	}
}
