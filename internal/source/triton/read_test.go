package triton

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/tritonsummary"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/request"
)

// stamps writes an entry for each NAME=MICROSECONDS.
func stamps(id int, list string) string {
	var entries []string
	for _, s := range strings.Fields(list) {
		name, us, _ := strings.Cut(s, "=")
		entries = append(entries, fmt.Sprintf(`{"id":%d,"timestamps":[{"name":%q,"ns":%s000}]}`, id, name, us))
	}
	return strings.Join(entries, ",")
}

func header(id int, model, more string) string {
	return fmt.Sprintf(`{"id":%d,"model_name":%q,"model_version":1%s}`, id, model, more)
}

func tensorOf(dtype, shape, data string) string {
	return `{"id":1,"activity":"TENSOR_QUEUE_INPUT","tensor":{"name":"x","data":"` + data + `","shape":"` + shape + `","dtype":"` + dtype + `"}}`
}

func array(entries ...string) string { return "[" + strings.Join(entries, ",") + "]" }

const (
	received = "HTTP_RECV_START=10 HTTP_RECV_END=12 "
	handled  = "REQUEST_START=20 QUEUE_START=21 COMPUTE_START=25 COMPUTE_INPUT_END=30 COMPUTE_OUTPUT_START=60 COMPUTE_END=70 REQUEST_END=80 "
	sent     = "HTTP_SEND_START=85 HTTP_SEND_END=90 "
	streamed = "GRPC_WAITREAD_START=1 GRPC_WAITREAD_END=15 GRPC_SEND_START=40 GRPC_SEND_END=42 GRPC_SEND_START=95 GRPC_SEND_END=99 "

	handlerTree = "handler:60(queue:4 compute:45(input:5 infer:30 output:10))"
	httpTree    = "request:80(receive:2 " + handlerTree + " send:5)"
)

var whole = header(1, "m", "") + "," + stamps(1, received+handled+sent)

func read(text string) (requests []*request.Request, codes []string, err error) {
	file := File{Name: "f", Selects: func(string) bool { return true }}
	notices, err := Read(strings.NewReader(text), file, func(r *request.Request) error {
		requests = append(requests, r)
		return nil
	})
	for _, n := range notices {
		codes = append(codes, strings.TrimPrefix(n.Code, "triton-"))
	}
	return requests, codes, err
}

func outline(spans []*request.Span) string {
	var parts []string
	for _, s := range spans {
		part := fmt.Sprintf("%s:%d", s.Name, (s.End-s.Start)/1000)
		if len(s.Children) > 0 {
			part += "(" + outline(s.Children) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

var treeCases = []struct{ name, file, want, notices string }{
	{"HTTP", array(whole), "m (1) HTTP " + httpTree, ""},
	{"interleaved with late headers",
		array(stamps(2, received), stamps(1, received+handled), stamps(2, handled+sent), stamps(1, sent), header(2, "b", ""), header(1, "a", "")),
		"a (1) HTTP " + httpTree + "; b (1) HTTP " + httpTree, ""},
	{"keys in any order", array(`{"model_version":1, "other":[{}], "model_name":"m", "id":1}`, stamps(1, received+handled+sent)), "m (1) HTTP " + httpTree, ""},
	{"no header", array(stamps(1, received+handled+sent)), "unknown (unknown) HTTP " + httpTree, "no-header"},
	{"gRPC without its wait, with each send", array(header(1, "m", ""), stamps(1, handled+streamed)),
		"m (1) GRPC request:84(" + handlerTree + " send:2 send:4)", ""},
	{"no frontend", array(header(1, "m", ""), stamps(1, handled)), "m (1) request:60(" + handlerTree + ")", ""},
	{"child before its ensemble",
		array(header(2, "m", `,"parent_id":1`), stamps(2, handled), header(1, "e", ""), stamps(1, received+"REQUEST_START=15 QUEUE_START=16 REQUEST_END=82 "+sent)),
		"e (1) HTTP request:80(receive:2 handler:67(request:60(" + handlerTree + ")) send:5)", ""},
	{"BLS child within infer", array(whole, header(2, "b", `,"parent_id":1`), stamps(2, "REQUEST_START=40 REQUEST_END=50")),
		"m (1) HTTP " + strings.Replace(httpTree, "infer:30", "infer:30(request:10(handler:10))", 1), "missing-stamps"},
	{"child of the later use of an id",
		array(whole, header(2, "c", `,"parent_id":1`), stamps(2, "REQUEST_START=510 REQUEST_END=520"), header(1, "e", ""), stamps(1, "REQUEST_START=500 REQUEST_END=600")),
		"m (1) HTTP " + httpTree + "; e (1) request:100(handler:100(request:10(handler:10)))", "missing-stamps ids-reused"},
	{"orphan", array(header(2, "m", `,"parent_id":1`), stamps(2, handled)), "m (1) request:60(" + handlerTree + ")", "no-parent"},
	{"custom pairs", array(whole, stamps(1, "A_START=31 B_START=32 B_END=35 A_END=50")),
		"m (1) HTTP " + strings.Replace(httpTree, "infer:30", "infer:30(A:19(B:3))", 1), ""},
	{"id reused in an array", array(whole, whole), "m (1) HTTP " + httpTree + "; m (1) HTTP " + httpTree, "ids-reused"},
	{"id reused in the next array", array(whole) + "\n" + array(whole), "m (1) HTTP " + httpTree + "; m (1) HTTP " + httpTree, "ids-reused"},
	{"reversed send", array(header(1, "m", ""), stamps(1, received+handled+"HTTP_SEND_START=85 HTTP_SEND_END=0")),
		"m (1) HTTP request:75(receive:2 " + handlerTree + ")", "reversed"},
	{"open array", "[" + whole, "m (1) HTTP " + httpTree, "unclosed"},
	{"cut in an entry", "[" + whole + `,{"id":2,"timest`, "m (1) HTTP " + httpTree, "cut"},
	{"unescaped request id", array(header(1, "m", `,"request_id":"a"b}\"`), stamps(1, received+handled+sent)), "m (1) HTTP " + httpTree, ""},
	{"longer than the buffer", array(whole, tensorOf("BYTES", "1", `\"`+strings.Repeat(`a"`, 1e5)+`\"`)), "m (1) HTTP " + httpTree, ""},
}

func TestEntriesBecomeTrees(t *testing.T) {
	t.Parallel()
	for _, c := range treeCases {
		t.Run(c.name, func(t *testing.T) {
			requests, codes, err := read(c.file)
			var got []string
			for _, r := range requests {
				got = append(got, r.Title+" "+outline(r.Roots))
			}
			if err != nil || strings.Join(got, "; ") != c.want || strings.Join(codes, " ") != c.notices || !Begins([]byte(c.file)) {
				t.Errorf("got %q, %q, %v\nwant %q, %q", got, codes, err, c.want, c.notices)
			}
		})
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"[]": "holds no Triton traces",
		`[{"id":1,"timestamps":[{"name":"HTTP_RECV_START","ns":null}]}]`: `"null" is not`,
		`[{"id":1,`:                          "cut short",
		"[" + whole + ",\n" + `{"id":-1}]`:   `line 2: cannot read it as a Triton trace: "-1" is not`,
		`[{"id":1,"timestamps":[{"ns":1}]}]`: `lacks "name"`,
		array(whole) + "done":                `before "done"`,
	} {
		if _, _, err := read(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestTensorsPrintAsArrays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ dtype, shape, data, want string }{
		{"FP32", "2,2", "0.5,-1.25,3,10", "[[ 0.5  -1.25]\n [ 3.   10.  ]]"},
		{"FP32", "2", "1e-05,1.5", "[1.0e-05 1.5e+00]"},
		{"INT32", "1001", strings.Repeat("7,", 1000) + "10", "[ 7  7  7 ...  7  7 10]"},
		{"BOOL", "2", "1,0", "[ True False]"},
		{"UINT8", "5", "\",\xff,,,\x00,\\", "[ 34 255  44   0  92]"},
		{"INT8", "2", "\xff,\n", "[-1 10]"},
		{"BYTES", "2", `\"a,b\",\"{"k":"v"}\"`, `['a,b' '{"k":"v"}']`},
		{"FP16", "1,2", "", "<FP16, shape [1,2], no values>"},
		{"INT32", "1000", strings.Repeat("7,", 999) + strings.Repeat("7", 1<<15), "<INT32, shape [1000], no values>"},
	} {
		requests, _, err := read(array(tensorOf(c.dtype, c.shape, c.data), whole))
		if err != nil {
			t.Fatal(c.dtype, err)
		}
		if got := strings.Join(tritonsummary.DataFlow(requests[0]), "\n"); !strings.Contains(got, "\tQUEUE_INPUT:\n\t\tx: "+c.want+"\n") {
			t.Errorf("got\n%s\nwant %s", got, c.want)
		}
	}
}

func TestSummaryFigures(t *testing.T) {
	t.Parallel()
	const handler = "\tHandler (avg): 60.0us\n\t\tOverhead (avg): 11.0us\n\t\tQueue (avg): 4.0us\n\t\tCompute (avg): 45.0us\n" +
		"\t\t\tInput (avg): 5.0us\n\t\t\tInfer (avg): 30.0us\n\t\t\tOutput (avg): 10.0us\n"
	const frontend = "HTTP infer request (avg): 80.0us\n\tReceive (avg): 2.0us\n\tSend (avg): 5.0us\n\tOverhead (avg): 13.0us\n\n"
	const one = "Summary for m (1): trace count = 1\n"
	for _, c := range []struct {
		name, file string
		each       bool
		want       string
		notices    int
	}{
		{"HTTP", array(whole), false, one + frontend + handler, 0},
		{"missing stamps dilute nothing", array(whole, header(2, "m", ""), stamps(2, received+"REQUEST_START=20 REQUEST_END=80")), false,
			"Summary for m (1): trace count = 2\n" + frontend + handler, 1},
		{"sends add up", array(header(1, "m", ""), stamps(1, handled+streamed)), false,
			one + "GRPC infer request (avg): 84.0us\n\tSend (avg): 6.0us\n\n" + handler, 1},
		{"each request", array(header(1, "m", ""), stamps(1, "REQUEST_END=3 REQUEST_START=1")), true,
			"m (1):\n\tid: 1\n\tREQUEST_START\n\t\t2.0us\n\tREQUEST_END\n" + one + "\tHandler (avg): 2.0us\n", 1},
	} {
		requests, _, _ := read(c.file)
		s := tritonsummary.New(c.each)
		for _, r := range requests {
			s.Add(r)
		}
		var got strings.Builder
		if err := s.Write(&got); err != nil || got.String() != "File: f\n"+c.want || len(s.Notices()) != c.notices {
			t.Errorf("%s: got %v, %v\n%s\nwant\n%s", c.name, err, s.Notices(), &got, c.want)
		}
	}
}

var smallLimits = limits{entry: 16 << 10, tensorText: 1 << 10}

func readSmall(text string, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	file := File{Name: "t", Selects: func(string) bool { return true }}
	return readWithin(strings.NewReader(text), file, smallLimits, visit)
}

func TestLongEntriesAreRefused(t *testing.T) {
	t.Parallel()
	const start, tooLong = `[{"id":1,"model_name":"m"},{"id":1,`, "entry is longer than the limit of 16 KiB"
	for _, c := range []struct{ name, text, want string }{
		{"a string", start + `"model_name":"` + strings.Repeat("x", 17<<10), tooLong},
		{"a number", start + `"parent_id":` + strings.Repeat("1", 17<<10), tooLong},
		{"a tensor", start + `"tensor":{"data":"` + strings.Repeat("1,", 9<<10), tooLong},
		{"nesting", start + `"other":` + strings.Repeat("[", 11_000), "exceeded max depth"},
		{"many short entries", strings.Repeat(array(whole), 100), ""},
	} {
		_, err := readSmall(c.text, func(*request.Request) error { return nil })
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestTensorsPastTheLimitLoseTheirValues(t *testing.T) {
	t.Parallel()
	ones := func(n int) string { return tensorOf("INT32", fmt.Sprint(n), strings.Repeat("1,", n-1)+"1") }
	var got []bool
	text := array(whole, ones(600), ones(300), ones(300), ones(1))
	notices, err := readSmall(text, func(r *request.Request) error {
		for i := range 4 {
			values := r.Roots[0].Attribute(request.TensorKey(i, "QUEUE_INPUT", "x")).(string)
			got = append(got, !strings.Contains(values, "no values"))
		}
		return nil
	})
	// The first is too long alone, and the last comes after two that are too long together.
	if want := []bool{false, true, true, false}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got values in %v, and %v; want them in %v", got, err, want)
	}
	if !notice.Has(notices, notice.TritonTensorValues) {
		t.Errorf("got the notices %v", notices)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range treeCases[:len(treeCases)-1] {
		f.Add(c.file)
	}
	f.Add(array(tensorOf("FP32", "2,1", "1,2e9"), tensorOf("INT8", "2", `",\`), whole))
	f.Fuzz(func(t *testing.T, text string) {
		requests, _, _ := read(text)
		summary := tritonsummary.New(true)
		for _, r := range requests {
			var ids []uint64
			for s := range r.Spans() {
				if s.End < s.Start || slices.Contains(ids, s.ID) || len(r.Roots) != 1 {
					t.Fatalf("bad span %+v", s)
				}
				ids = append(ids, s.ID)
			}
			summary.Add(r)
		}
		if err := summary.Write(io.Discard); err != nil {
			t.Fatal(err)
		}
	})
}
