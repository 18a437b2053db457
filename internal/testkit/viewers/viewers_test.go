//go:build viewers

package viewers

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

const (
	nested = `[{"ph":"B","name":"a","pid":1,"tid":2,"ts":0},
		{"ph":"B","name":"b","pid":1,"tid":2,"ts":1}, {"ph":"E","name":"b","pid":1,"tid":2,"ts":3},
		{"ph":"B","name":"b","pid":1,"tid":2,"ts":4}, {"ph":"E","name":"b","pid":1,"tid":2,"ts":5},
		{"ph":"E","name":"a","pid":1,"tid":2,"ts":10}]`
	unclosed = `[{"ph":"B","name":"a","pid":1,"tid":2,"ts":0},
		{"ph":"B","name":"b","pid":1,"tid":2,"ts":1}, {"ph":"E","name":"b","pid":1,"tid":2,"ts":3}]`
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestViewerPerfettoAnswersEachStatement(t *testing.T) {
	t.Parallel()
	got := Perfetto(t, write(t, "t.json", nested), "select name, dur from slice where depth = 0", "select count(*) as n from slice")
	want := [][]map[string]any{{{"name": "a", "dur": 10000.0}}, {{"n": 3.0}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestViewerSpeedscopeReportsWeightsAndWarnings(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, content string
		stacks        map[string]float64
		calls         map[string]int
		warnings      int
	}{
		{"nested.json", nested, map[string]float64{"a": 7, "a;b": 3}, map[string]int{"a": 1, "a;b": 2}, 0},
		{"unclosed.json", unclosed, map[string]float64{"a": 1, "a;b": 2}, map[string]int{"a": 1, "a;b": 1}, 1},
		{"samples.folded", "a;b 3\na;c 4\n", map[string]float64{"a;b": 3, "a;c": 4}, map[string]int{"a": 1, "a;b": 1, "a;c": 1}, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := Speedscope(t, write(t, tt.name, tt.content))
			if len(got.Profiles) != 1 || len(got.Warnings) != tt.warnings ||
				!reflect.DeepEqual(got.Profiles[0].Stacks, tt.stacks) || !reflect.DeepEqual(got.Profiles[0].Calls, tt.calls) {
				t.Errorf("got %+v, want %v, %v and %d warnings", got, tt.stacks, tt.calls, tt.warnings)
			}
		})
	}
}

// fatalRecorder keeps the message of a failure that is expected.
type fatalRecorder struct {
	testing.TB
	message chan string
}

func (r fatalRecorder) Fatalf(format string, args ...any) {
	r.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestViewerFailsTheTestOnDamage(t *testing.T) {
	t.Parallel()
	open, garbage := write(t, "open.json", unclosed), write(t, "garbage.json", "not a trace")
	loader := write(t, "loader.html", `<img src="other.png">`)
	for _, tt := range []struct {
		name string
		call func(testing.TB)
		want string
	}{
		{"unclosed slice", func(t testing.TB) { Perfetto(t, open) }, "unclosed_slices"},
		{"bad SQL", func(t testing.TB) { Perfetto(t, open, "select * from missing") }, "no such table"},
		{"garbage in Perfetto", func(t testing.TB) { Perfetto(t, garbage) }, "Unknown trace type"},
		{"page that loads a file", func(t testing.TB) { Page(t, loader, Step{}) }, "request: "},
		{"garbage in speedscope", func(t testing.TB) { Speedscope(t, garbage) }, "Unrecognized format"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			recorder := fatalRecorder{t, make(chan string)}
			go func() {
				defer close(recorder.message)
				tt.call(recorder)
			}()
			if got := <-recorder.message; !strings.Contains(got, tt.want) {
				t.Errorf("got failure %q, want one with %q", got, tt.want)
			}
		})
	}
}

func TestViewerScriptsPassTheTypeCheck(t *testing.T) {
	t.Parallel()
	TypeCheck(t, filepath.Join(installed(t), "*.mjs"))
}
