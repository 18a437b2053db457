package otlpjson

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/core/request"
)

func line(spans ...string) string {
	return `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}},` +
		`{"key":"host.name","value":{"stringValue":"h"}}]},"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + "]}]}]}\n"
}

func spanOf(id, parent int, name, more string) string {
	return fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","parentSpanId":"%016x","name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":100%s}`,
		0xab, id, parent, name, id, more)
}

func read(files ...string) (requests []*request.Request, codes []string, err error) {
	var r Reader
	for _, text := range files {
		if err := r.Add(strings.NewReader(text), "f"); err != nil {
			return nil, nil, err
		}
	}
	notices, err := r.Finish(func(*request.Request) bool { return true }, func(req *request.Request) error {
		requests = append(requests, req)
		return nil
	})
	for _, n := range notices {
		codes = append(codes, n.Code)
	}
	return requests, codes, err
}

var (
	root, child = spanOf(1, 0, "a", ""), spanOf(2, 1, "b", "")
	rich        = spanOf(1, 0, "query", `,"kind":"SPAN_KIND_SERVER","status":{"code":2,"message":"no"},"events":[{"timeUnixNano":"5","name":"e"}],"attributes":[
{"key":"clickhouse.query_id","value":{"stringValue":"q"}},{"key":"clickhouse.normalized_query_hash","value":{"stringValue":"42"}},
{"key":"thread.id","value":{"intValue":"7"}},{"key":"d","value":{"doubleValue":0.5}},{"key":"b","value":{"boolValue":true}},
{"key":"y","value":{"bytesValue":"AQ=="}},{"key":"l","value":{"arrayValue":{"values":[{"intValue":1},{"kvlistValue":{"values":[{"key":"k","value":{"doubleValue":"NaN"}}]}}]}}}]`)
)

func TestSpansJoinIntoTraces(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name          string
		files         []string
		want, notices string
	}{
		{"over lines", []string{line(child) + line(root)}, "a a>b", ""},
		{"over files", []string{line(child), line(root)}, "a a>b", ""},
		{"indented", []string{strings.ReplaceAll(line(root, child), ",", ",\r\n  ")}, "a a>b", ""},
		{"duplicates", []string{line(root, child), line(child)}, "a a>b", "otlp-duplicates"},
		{"shared id", []string{line(root, child, spanOf(2, 1, "c", ""))}, "a a>b a>c", "otlp-id-clash"},
		{"cut last line", []string{line(root) + line(child)[:200]}, "a", "otlp-cut"},
		{"propagated", []string{line(child)}, "propagated b", ""},
		{"lost parent", []string{line(root, spanOf(3, 2, "c", ""))}, "a c", "otlp-no-parent"},
		{"end before start", []string{line(spanOf(200, 0, "a", ""))}, "a", "otlp-untimed"},
	} {
		requests, codes, err := read(c.files...)
		if err != nil || len(requests) != 1 {
			t.Fatalf("%s: %d requests, %v", c.name, len(requests), err)
		}
		var got []string
		if requests[0].Propagated {
			got = append(got, "propagated")
		}
		for s, parent := range requests[0].Spans() {
			if got = append(got, s.Name); parent != nil {
				got[len(got)-1] = parent.Name + ">" + s.Name
			}
		}
		if strings.Join(got, " ") != c.want || strings.Join(codes, " ") != c.notices {
			t.Errorf("%s: got %q, %q; want %q, %q", c.name, got, codes, c.want, c.notices)
		}
	}
}

func TestASpanWithoutTimesDoesNotStretchItsTrace(t *testing.T) {
	t.Parallel()
	untimed := strings.Replace(child, `,"startTimeUnixNano":"2","endTimeUnixNano":100`, "", 1)
	requests, codes, err := read(line(untimed, spanOf(1, 0, "a", `,"startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000000000000009"`)))
	if err != nil {
		t.Fatal(err)
	}
	if start, end := requests[0].Times(); end-start != 9 || strings.Join(codes, " ") != "otlp-untimed" {
		t.Errorf("it lasts %d ns, with %q", end-start, codes)
	}
}

func TestEveryFieldIsKept(t *testing.T) {
	t.Parallel()
	requests, _, err := read(line(rich))
	if err != nil {
		t.Fatal(err)
	}
	want := &request.Span{
		ID: 1, Name: "query", Role: request.Query, Kind: request.Server, Start: 1, End: 100, Failed: true, Message: "no",
		Place: &request.Place{Service: "shop", Host: "h", Thread: 7}, Marks: []request.Mark{{Name: "e", Time: 5}},
		Attributes: []request.Attribute{
			{Key: request.QueryID, Value: "q"}, {Key: "clickhouse.normalized_query_hash", Value: "42"}, {Key: "thread.id", Value: int64(7)},
			{Key: "d", Value: 0.5}, {Key: "b", Value: true}, {Key: "y", Value: "AQ=="}, {Key: "l", Value: `[1,{"k":"NaN"}]`},
		},
	}
	if r := requests[0]; !reflect.DeepEqual(r.Roots[0], want) || r.Group != "42" || r.ID != fmt.Sprintf("%032x", 0xab) {
		t.Errorf("got %+v with %+v\nwant %+v", r, r.Roots[0], want)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		line(root)[:50]:                           "cut short",
		line(root) + line(spanOf(0, 0, "z", "")):  `batch 2: cannot read it as OTLP JSON: span "z": the spanId`,
		line(spanOf(1, 0, "a", `,"kind":"fast"`)): "not a span kind",
		`{"resourceLogs":[]}`:                     "holds no OTLP spans",
	} {
		if _, _, err := read(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestLargeBatchesAreRefused(t *testing.T) {
	t.Parallel()
	const start, tooLarge = `{"resourceSpans":[{"scopeSpans":[{"spans":[`, "larger than the limit of 64 KiB"
	limits := batchLimits{size: 64 << 10, values: 5000}
	for _, c := range []struct{ name, text, want string }{
		{"a string", start + `{"name":"` + strings.Repeat("x", 65<<10), tooLarge},
		{"empty spans", start + strings.Repeat("{},", 5001), tooLarge},
		{"nesting", start + `{"other":` + strings.Repeat("[", 11_000), "exceeded max depth"},
		{"many small batches", strings.Repeat(line(spanOf(1, 0, "s", "")), 2000), ""},
	} {
		var r Reader
		err := r.add(strings.NewReader(c.text), "f", limits)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(line(rich) + line(child, child))
	f.Fuzz(func(t *testing.T, text string) {
		requests, _, _ := read(text)
		for _, r := range requests {
			ids := map[uint64]bool{0: true}
			for s := range r.Spans() {
				if s.End < s.Start || ids[s.ID] {
					t.Fatalf("bad span %+v", s)
				}
				ids[s.ID] = true
			}
		}
	})
}
