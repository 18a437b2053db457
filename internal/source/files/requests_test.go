package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/core/request"
)

func TestRequestFilesHonourOrRefuseTheSelection(t *testing.T) {
	t.Parallel()
	dir := env.Env{Dir: t.TempDir()}
	const traceID = "0123456789abcdef0123456789abcdef"
	const stamps = `[{"id":1,"timestamps":[{"name":"REQUEST_START","ns":5}]},{"id":2,"timestamps":[{"name":"REQUEST_START","ns":6}]}]`
	for name, text := range map[string]string{
		"t.0": stamps, "t.1": "\ufeff" + stamps,
		"o": `{"resourceSpans":[{"resource":{"attributes":[{"key":"host.name","value":{"stringValue":"h"}}]},"scopeSpans":[{"spans":[{"traceId":"` +
			traceID + `","spanId":"0123456789abcdef","startTimeUnixNano":"100","endTimeUnixNano":"200"}]}]}]}`,
	} {
		if err := os.WriteFile(dir.Path(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	at := func(ns int64) time.Time { return time.Unix(0, ns) }
	for _, c := range []struct {
		name, paths   string
		sel           chtrace.Selection
		want, failure string
	}{
		{"ids are per file", "t.0 t.1 o", chtrace.Selection{QueryIDs: []string{"2"}}, "t.0:2 t.1:2", ""},
		{"trace id", "t.0 o", chtrace.Selection{QueryIDs: []string{traceID}}, ":" + traceID, ""},
		{"window within a trace", "o", chtrace.Selection{Since: at(120), Until: at(130)}, ":" + traceID, ""},
		{"window after a trace", "o", chtrace.Selection{Since: at(201)}, "", ""},
		{"host", "t.0 o", chtrace.Selection{Replicas: []string{"h"}}, ":" + traceID, ""},
		{"Triton has no dates", "t.0", chtrace.Selection{Since: at(1)}, "", option.Since},
		{"no query_log", "o", chtrace.Selection{Last: true}, "", option.Last},
		{"only numbered files", "t", chtrace.Selection{}, "", "t.0 does"},
	} {
		var got []string
		f := Source{Paths: dir.Paths(strings.Fields(c.paths))}
		sink := plan.Sink{Request: func(r *request.Request) error {
			got = append(got, strings.TrimPrefix(r.File, dir.Dir+string(filepath.Separator))+":"+r.ID)
			return nil
		}}
		_, err := f.Run(t.Context(), plan.Plan{Selection: c.sel}, sink)
		if strings.Join(got, " ") != c.want || (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: got %q, %v; want %q, %q", c.name, got, err, c.want, c.failure)
		}
	}
	for _, path := range []string{"t.0", "o"} {
		_, err := Source{Paths: []string{dir.Path(path)}}.Run(t.Context(), plan.Plan{}, eventsOnly)
		if err == nil || !strings.Contains(err.Error(), "chtrace summary") {
			t.Errorf("%s as stacks: got %v", path, err)
		}
	}
}
