package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	pprof "github.com/google/pprof/profile"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	tracev1 "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/receivers"
)

// A hostileText is a name as a server holds it, and as people must see it if that differs.
type hostileText struct{ raw, escaped string }

// hostileTexts has several that a careless cleaning would merge. Text i has i+1 CPU samples.
var hostileTexts = []hostileText{
	{raw: `</script></title></pre><img src=x onerror=alert(1)><script>alert(2)</script>]]><!-- &amp;`},
	{raw: "it's \"q\" \\ `x` $(y) %s {z:String} | *b* [l](http://h) é日😀"},
	{raw: "a b"}, {raw: "a;b"}, {raw: "a:b"},
	{"a\nb", `a\nb`}, {"a\tb", `a\tb`}, {"a 7\r\nb", `a 7\r\nb`}, {"a\u2028b", `a\u2028b`},
	{"a\x1b[2J\x1b]0;title\ab", `a\x1b[2J\x1b]0;title\ab`}, {"a\x00b", `a\x00b`}, {"a\x7fb", `a\x7fb`},
	{"a\u009bb", `a\u009bb`}, {"a\u202eb", `a\u202eb`}, {"a\uffffb", `a\uffffb`},
	{"a\xffb", `a\xffb`}, {"a\xfeb", `a\xfeb`},
}

// hostileMix is one of each kind in one text.
var hostileMix = hostileText{"<b x=\"'>&;|\n\x1b[2J\u009b\u202e\xff.", `<b x="'>&;|\n\x1b[2J\u009b\u202e\xff.`}

func (h hostileText) shown() string  { return cmp.Or(h.escaped, h.raw) }
func (h hostileText) folded() string { return strings.ReplaceAll(h.shown(), ";", `\x3b`) }

// unicode is the text in a format that can hold all but NUL and invalid bytes, and replaced what a report's JSON makes of those.
func (h hostileText) unicode() string {
	return strings.NewReplacer("\x00", `\x00`, "\xff", `\xff`, "\xfe", `\xfe`).Replace(h.raw)
}
func (h hostileText) replaced() string { return strings.ToValidUTF8(h.raw, "\ufffd") }

// hostileWeights returns the samples of each text, under the name that a format gives it.
func hostileWeights(name func(hostileText) string) map[string]int64 {
	weights := map[string]int64{}
	for i, h := range hostileTexts {
		weights[name(h)] += int64(i + 1)
	}
	return weights
}

func expectHostileWeights(t *testing.T, what string, got map[string]int64, name func(hostileText) string) {
	t.Helper()
	if want := hostileWeights(name); !maps.Equal(got, want) {
		t.Errorf("%s:\ngot  %#v\nwant %#v", what, got, want)
	}
}

// hostileDump writes rows in which each text is a host, a thread, a query id, a function, a source file and an event.
func hostileDump(t *testing.T) string {
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\x00", `\0`).Replace
	rows := "hostname\tthread_name\tquery_id\tthread_id\ttimestamp_ns\ttrace\tsymbols\tlines\ttrace_type\tevent\tincrement\tsize\tptr\tfunction_name\thandler\tentry_type\tduration_nanoseconds\n"
	for i, h := range hostileTexts {
		text, at := quote(h.raw), int64(1790000000e9)+int64(i)*1e6
		add := func(rest string) {
			at += 5000
			rows += fmt.Sprintf("%[1]s\t%[1]s\t%[1]s\t7\t%[2]d\t[%[3]d,1000]\t['%[1]s','main']\t['%[1]s:3','']\t%[4]s\n", text, at, 4096+i, rest)
		}
		const noProbe = "\t\\N\t\\N\t\\N\t\\N"
		for range i + 1 {
			add("CPU\t\t0\t0\t0" + noProbe)
		}
		add("ProfileEvent\t" + text + "\t5\t0\t0" + noProbe)
		add("MemoryPeak\t\t0\t64\t0" + noProbe)
		add("MemorySample\t\t0\t64\t8" + noProbe)
		add("Instrumentation\t\t0\t0\t0\t" + text + "\tprofile\tEntry\t\\N")
		add("Instrumentation\t\t0\t0\t0\t" + text + "\tprofile\tExit\t5000")
	}
	return savedAs(t, hostileMix.raw+"tsv", rows)
}

// expectHarmless fails for text that would act on a terminal.
func expectHarmless(t *testing.T, what, text string) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool {
			return r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		}) {
			t.Errorf("%s has the line %.400q", what, line)
			return
		}
	}
}

// harmlessOutput returns the stdout of a command, having checked it and stderr.
func harmlessOutput(t *testing.T, args ...string) string {
	t.Helper()
	got := mustRun(t, args...)
	expectHarmless(t, fmt.Sprintf("the stderr of %q", args), got.stderr)
	if !strings.HasPrefix(got.stdout, "\x1f\x8b") { // gzip is never written to a terminal
		expectHarmless(t, fmt.Sprintf("the stdout of %q", args), got.stdout)
	}
	return got.stdout
}

// markupTexts parses XML strictly, allows only some elements, and returns the text of each element by its name.
func markupTexts(t *testing.T, document, allowed string) map[string][]string {
	t.Helper()
	texts, text := map[string][]string{}, ""
	for d := xml.NewDecoder(strings.NewReader(document)); ; {
		token, err := d.Token()
		if err == io.EOF {
			return texts
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if text = ""; !slices.Contains(strings.Fields(allowed), token.Name.Local) {
				t.Fatalf("text became the element %s", token.Name.Local)
			}
		case xml.CharData:
			text += string(token)
		case xml.EndElement:
			texts[token.Name.Local] = append(texts[token.Name.Local], text)
		}
	}
}

const svgElements = "svg style rect text g title"

// markdownTexts renders Markdown as GitHub does, with HTML let through.
func markdownTexts(t *testing.T, markdown string) map[string][]string {
	t.Helper()
	var page strings.Builder
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithXHTML(), html.WithUnsafe())).Convert([]byte(markdown), &page); err != nil {
		t.Fatal(err)
	}
	return markupTexts(t, page.String(), "h3 table thead tbody tr th td blockquote p")
}

// jsonTexts parses a series of JSON values, and counts their strings and keys.
func jsonTexts(t *testing.T, text string) map[string]int {
	t.Helper()
	texts := map[string]int{}
	for d := json.NewDecoder(strings.NewReader(text)); ; {
		token, err := d.Token()
		if err == io.EOF {
			return texts
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		if s, ok := token.(string); ok {
			texts[s]++
		}
	}
}

func hostileJSON[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return v
}

// expectInReports checks that every format of a report is well formed, and holds each text.
func expectInReports(t *testing.T, texts []hostileText, args ...string) {
	t.Helper()
	output := func(format string) string { return harmlessOutput(t, append(slices.Clip(args), "--format", format)...) }
	rendered := markdownTexts(t, output("markdown"))
	table, markdown := output("table"), strings.Join(slices.Concat(rendered["td"], rendered["h3"]), "\n")
	data := strings.Join(slices.Collect(maps.Keys(jsonTexts(t, output("json")))), "\n")
	for _, h := range texts {
		inJSON := strings.Contains(data, h.replaced()) || strings.Contains(data, h.unicode()) || strings.Contains(data, h.shown()) || strings.Contains(data, h.folded())
		if inTable, inMarkdown := strings.Contains(table, h.shown()), strings.Contains(markdown, h.shown()); !inTable || !inMarkdown || !inJSON {
			t.Errorf("%q: %q is in the table %v, in Markdown %v, in JSON %v. The table:\n%s", args, h.raw, inTable, inMarkdown, inJSON, table)
			return
		}
	}
}

func parsedPprof(t *testing.T, data string) *pprof.Profile {
	t.Helper()
	p, err := pprof.ParseData([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	expectHarmless(t, "what pprof prints", p.String())
	return p
}

func TestHostileTextStaysTextInProfiles(t *testing.T) {
	t.Parallel()
	in := []string{"-i", hostileDump(t), "--names", "full", "--period", "1ns"}
	output := func(args ...string) string { return harmlessOutput(t, slices.Concat(args, in, []string{"-o", "-"})...) }
	underMain := func(h hostileText) string { return "main;" + h.folded() }

	t.Run("folded", func(t *testing.T) {
		output("flamegraph", "--format", "folded")
		expectHostileWeights(t, "stacks", folded(t, in...), underMain)
	})
	t.Run("svg", func(t *testing.T) {
		got, tooltip := map[string]int64{}, regexp.MustCompile(`^(.*) \((\d+) samples?, [\d.]+%\)$`)
		for _, title := range markupTexts(t, output("flamegraph", "--format", "svg"), svgElements)["title"][2:] {
			if m := tooltip.FindStringSubmatch(title); m != nil {
				got[m[1]], _ = strconv.ParseInt(m[2], 10, 64)
			}
		}
		expectHostileWeights(t, "frames", got, hostileText.shown)
	})
	t.Run("an id in the title and the summary, and a frame in its tooltip and label", func(t *testing.T) {
		markup := hostileTexts[0].raw
		picture := markupTexts(t, output("flamegraph", markup, "--format", "svg"), svgElements)
		shown := strings.Join(slices.Concat(picture["title"], picture["text"]), "\n")
		if got := strings.Count(shown, "</script></title>"); got != 4 {
			t.Errorf("the text is shown %d times, want 4:\n%s", got, shown)
		}
	})
	t.Run("an id or an event in the title and the unit", func(t *testing.T) {
		for _, h := range hostileTexts {
			args := []string{"flamegraph", h.raw, "--event", h.raw, "--format"}
			if title := markupTexts(t, output(append(args, "svg")...), svgElements)["title"][0]; !strings.Contains(title, "5 "+h.shown()) {
				t.Errorf("the root of %q is %q", h.raw, title)
			}
			if page := output(append(args, "html")...); strings.Count(page, "<script>") != 1 || strings.Contains(page, "<img") {
				t.Errorf("%q became markup in the page", h.raw)
			}
			if got := parsedPprof(t, output("pprof", h.raw, "--event", h.raw)).SampleType[0].Type; got != h.shown() {
				t.Errorf("the sample type of %q is %q", h.raw, got)
			}
		}
	})
	t.Run("pprof", func(t *testing.T) {
		got := map[string]int64{}
		for _, s := range parsedPprof(t, output("pprof", "--labels", "query,thread")).Sample {
			f := s.Location[0].Line[0].Function
			got[strings.Join([]string{f.Name, f.Filename, s.Label["replica"][0], s.Label["query_id"][0], s.Label["thread_name"][0], ""}, "\n")] += s.Value[0]
		}
		expectHostileWeights(t, "samples", got, func(h hostileText) string { return strings.Repeat(h.shown()+"\n", 5) })
	})
	t.Run("top", func(t *testing.T) {
		for by, name := range map[string]func(hostileText) string{
			"function": hostileText.unicode, "query": hostileText.unicode, "replica": hostileText.unicode, "stack": underMain,
			"line":   func(h hostileText) string { return h.unicode() + " " + h.unicode() + ":3" },
			"thread": func(h hostileText) string { return "7 " + h.unicode() + " on " + h.unicode() },
		} {
			type row struct {
				Name string
				Self int64
			}
			got := map[string]int64{}
			for _, r := range hostileJSON[struct{ Rows []row }](t, output("top", "--by", by, "--limit", "0", "--format", "json")).Rows {
				if r.Self > 0 {
					got[r.Name] = r.Self
				}
			}
			expectHostileWeights(t, by, got, name)
			expectInReports(t, hostileTexts, slices.Concat([]string{"top", "--by", by, "--limit", "0"}, in)...)
		}
		got := map[string]int64{}
		for cells := range slices.Chunk(markdownTexts(t, output("top", "--by", "replica", "--format", "markdown"))["td"], 3) {
			got[cells[2]], _ = strconv.ParseInt(cells[0], 10, 64)
		}
		expectHostileWeights(t, "Markdown cells", got, hostileText.shown)
	})
	t.Run("diff", func(t *testing.T) {
		args := []string{"diff", in[1], "1790000000..", "--limit", "0"}
		expectInReports(t, hostileTexts, slices.Concat(args, in)...)
		as := func(format string) string { return output(append(slices.Clip(args), "--format", format)...) }
		got := map[string]int64{}
		for _, s := range parsedPprof(t, as("pprof")).Sample {
			got[s.Location[0].Line[0].Function.Name] += max(s.Value[0], 0)
		}
		expectHostileWeights(t, "pprof", got, hostileText.shown)
		lines, titles := strings.Split(as("folded"), "\n"), markupTexts(t, as("svg"), svgElements)["title"]
		for i, h := range hostileTexts {
			if !slices.Contains(lines, fmt.Sprintf("%s %d %[2]d", underMain(h), i+1)) || !slices.Contains(titles, fmt.Sprintf("%s (base %d ns, new %[2]d ns: unchanged)", h.shown(), i+1)) {
				t.Errorf("%q is not in both %q and %q", h.raw, lines, titles)
			}
		}
		as("html")
	})
	t.Run("a bundle gives back the bytes", func(t *testing.T) {
		bundle := filepath.Join(t.TempDir(), hostileMix.raw+"chtrace")
		harmlessOutput(t, "dump", "-i", in[1], "-o", bundle)
		for _, args := range [][]string{{"pprof", "--labels", "query,thread"}, {"timeline"}, {"pprof", "--event", "a\xfeb", "a\xfeb"}} {
			from := func(path string) string {
				return harmlessOutput(t, append(slices.Clip(args), "--names", "full", "-o", "-", "-i", path)...)
			}
			if got, want := from(bundle), from(in[1]); got != want {
				t.Errorf("%q differs between the bundle and the rows", args)
			}
		}
	})
	t.Run("symbolize copies the bytes", func(t *testing.T) {
		for _, format := range []string{"tsv", "jsonl"} {
			copied := filepath.Join(t.TempDir(), "rows."+format)
			harmlessOutput(t, "symbolize", "-i", in[1], "-o", copied)
			args := []string{"pprof", "--labels", "query,thread", "--names", "full", "-o", "-", "-i"}
			if got, want := harmlessOutput(t, append(args, copied)...), harmlessOutput(t, append(args, in[1])...); got != want {
				t.Errorf("%s: got\n%s", format, parsedPprof(t, got))
			}
		}
	})
	t.Run("pyroscope", func(t *testing.T) {
		receiver := receivers.StartPyroscope(t, receivers.PyroscopeOptions{AnyAge: true})
		harmlessOutput(t, slices.Concat([]string{"export", "pyroscope", "--type", "CPU", "--endpoint", receiver.URL}, in)...)
		expectHostileWeights(t, "pushed", receiver.Weights("process_cpu", "cpu"), func(h hostileText) string { return h.shown() + ";" + h.shown() + ";main" })
	})
}

func TestHostileTextStaysTextInRequestsFromRows(t *testing.T) {
	t.Parallel()
	in := []string{"-i", hostileDump(t)}
	expectInReports(t, hostileTexts, append([]string{"queries"}, in...)...)
	in = append(in, "--names", "full")
	expectInReports(t, hostileTexts, append([]string{"summary", "--each"}, in...)...)
	expectInReports(t, nil, append([]string{"sample"}, in...)...)

	type event struct {
		Ph, Name string
		Args     struct {
			Name    string
			QueryID string `json:"query_id"`
			Stack   []string
		}
	}
	seen := map[string]bool{}
	for _, e := range hostileJSON[struct{ TraceEvents []event }](t, harmlessOutput(t, append([]string{"timeline", "-o", "-"}, in...)...)).TraceEvents {
		seen[strings.Join(append([]string{e.Ph, e.Name, e.Args.Name + e.Args.QueryID}, e.Args.Stack...), "|")] = true
	}
	exported := exportedTexts(t, in...)
	for _, h := range hostileTexts {
		for _, want := range []string{"M|process_name|@", "M|thread_name|@", "E|@|@|@|main", "C|@|", "C|peak memory of @|"} {
			if want = strings.ReplaceAll(want, "@", h.unicode()); !seen[want] {
				t.Errorf("the timeline lacks %q", want)
			}
		}
		// Exported calls have short names, which lose what is in brackets.
		if !exported["name="+h.unicode()] && !strings.ContainsAny(h.raw, "([") || !exported["clickhouse.query_id="+h.unicode()] {
			t.Errorf("OTLP lacks the call or the id %q", h.raw)
		}
	}
}

// exportedTexts sends a selection to a receiver, and returns its spans' names and attributes as key=value.
// OTLP JSON must hold the same texts.
func exportedTexts(t *testing.T, args ...string) map[string]bool {
	t.Helper()
	bodies := make(chan []byte, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	harmlessOutput(t, append([]string{"export", "otlp", "--endpoint", receiver.URL + "/v1/traces"}, args...)...)
	receiver.Close()
	close(bodies)
	inJSON, texts := jsonTexts(t, harmlessOutput(t, append([]string{"export", "otlp", "-o", "-"}, args...)...)), map[string]bool{}
	add := func(key, value string) {
		if texts[key+"="+value] = true; value != "" && inJSON[value] == 0 {
			t.Errorf("OTLP JSON lacks %q", value)
		}
	}
	for body := range bodies {
		var batch tracev1.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &batch); err != nil {
			t.Fatal(err)
		}
		for _, resource := range batch.ResourceSpans {
			for _, span := range resource.ScopeSpans[0].Spans {
				add("name", span.Name)
				for _, a := range slices.Concat(span.Attributes, resource.Resource.Attributes) {
					add(a.Key, a.Value.GetStringValue())
				}
			}
		}
	}
	return texts
}

// hostileSpans writes OTLP JSON in which each text is a service, a span's name, an attribute and an error.
func hostileSpans(t *testing.T) (path string, texts []hostileText) {
	var file bytes.Buffer
	for i, h := range hostileTexts {
		if text, _ := json.Marshal(h.raw); utf8.ValidString(h.raw) {
			texts = append(texts, h)
			fmt.Fprintf(&file, `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":%[1]s}}]},"scopeSpans":[{"spans":[`+
				`{"traceId":"%032[2]x","spanId":"%016[2]x","name":%[1]s,"startTimeUnixNano":1000,"endTimeUnixNano":9000,"status":{"code":2,"message":%[1]s},`+
				`"attributes":[{"key":%[1]s,"value":{"stringValue":%[1]s}}],"events":[{"timeUnixNano":2000,"name":%[1]s}]}]}]}]}`+"\n", text, i+1)
		}
	}
	return savedAs(t, hostileMix.raw+"json", file.String()), texts
}

func TestHostileTextStaysTextInSpanFiles(t *testing.T) {
	t.Parallel()
	path, texts := hostileSpans(t)
	expectInReports(t, texts, "summary", "-i", path, "--limit", "0")
	expectInReports(t, texts, "summary", "-i", path, "--each", "--limit", "1")
	expectInReports(t, nil, "sample", "-i", path)
	timeline, exported := jsonTexts(t, harmlessOutput(t, "timeline", "-i", path, "-o", "-")), exportedTexts(t, "-i", path)
	for _, h := range texts {
		if s := h.unicode(); timeline[s+" (failed)"] != 2 || timeline[s] < 4 || !exported["name="+s] || !exported[s+"="+s] || !exported["service.name="+s] {
			t.Errorf("%q did not arrive everywhere", h.raw)
		}
	}

	mix := hostileText{strings.ReplaceAll(hostileMix.raw, "\xff", ""), strings.ReplaceAll(hostileMix.escaped, `\xff`, "")}
	text, _ := json.Marshal(mix.raw)
	triton := savedAs(t, hostileMix.raw+"json", fmt.Sprintf(`[{"id":1,"model_name":%[1]s,"model_version":1,"request_id":%[1]s},
		{"id":1,"timestamps":[{"name":"REQUEST_START","ns":1000},{"name":"QUEUE_START","ns":2000},{"name":"COMPUTE_START","ns":3000},{"name":%[1]s,"ns":3500},
		{"name":"COMPUTE_INPUT_END","ns":4000},{"name":"COMPUTE_OUTPUT_START","ns":5000},{"name":"COMPUTE_END","ns":6000},{"name":"REQUEST_END","ns":7000}]},
		{"id":1,"activity":"TENSOR_QUEUE_INPUT","tensor":{"name":%[1]s,"data":%[1]s,"shape":"1","dtype":"BYTES"}}]`, text))
	expectInReports(t, []hostileText{mix}, "summary", "-i", triton, "--each")
	if got := harmlessOutput(t, "summary", "-i", triton, "--each", "--format", "triton"); !strings.Contains(got, mix.shown()) {
		t.Errorf("Triton's format lacks the text:\n%s", got)
	}
}

func TestHostileTextStaysTextInErrors(t *testing.T) {
	t.Parallel()
	dump, text := hostileDump(t), hostileMix.raw
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, http.StatusBadRequest) }))
	defer refusing.Close()
	for name, args := range map[string][]string{
		"a missing file":       {"top", "-i", text},
		"a bad row":            {"top", "-i", savedAs(t, "bad.tsv", "trace_type\ttrace\nCPU\t[1]\nCPU\t["+text+"]\n")},
		"a list of events":     {"top", "-i", dump, "--type", "ProfileEvent"},
		"an unknown flag":      {"top", "--" + text},
		"a bad value":          {"top", "-i", dump, "--since", text},
		"an unknown command":   {text},
		"a side of a diff":     {"diff", text, dump, "-i", dump},
		"an unwritable output": {"top", "-i", dump, "-o", filepath.Join(dump, "top.txt")},
		"an OTLP refusal":      {"export", "otlp", "-i", dump, "--strict", "--endpoint", refusing.URL},
		"a Pyroscope refusal":  {"export", "pyroscope", "-i", dump, "--endpoint", refusing.URL},
		"a missing debug file": {"addr2line", "--binary", text, "0x1"},
	} {
		got := runChtrace(t, args...)
		if expectHarmless(t, name, got.stdout+got.stderr); got.status == 0 {
			t.Errorf("%s is no failure:\n%s", name, got.stderr)
		}
	}
}

func TestHostileTextStaysTextFromAServer(t *testing.T) {
	t.Parallel()
	node, _ := borrowNodes(t)
	user := hostileText{raw: "user" + hostileMix.raw}
	// White space in a query's text is not kept in tables, and the server refuses controls in an id that it must send back in a header.
	id := hostileText{"<b x=\"'>&;|\\\u009b\u202e\xff.", `<b x="'>&;|\\u009b\u202e\xff.`}
	literal := hostileText{"</pre><script>|\x1b[2J\u009b\u202e\xff.", `</pre><script>|\x1b[2J\u009b\u202e\xff.`}
	post, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/?%s", node.HTTPPort, url.Values{"query_id": {id.raw}}.Encode()),
		strings.NewReader("SELECT '"+literal.raw+"' AS `"+literal.raw+"`"))
	if err != nil {
		t.Fatal(err)
	}
	post.Header.Set("traceparent", "00-000000000000000000000000bad7e870-00000000000000ff-01")
	answer, err := http.DefaultClient.Do(post)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if body, err := io.ReadAll(answer.Body); err != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v", body, err)
	}
	node.Exec(t, "SYSTEM FLUSH LOGS")
	// The engine's users are XML elements, which cannot have such a name.
	node.Exec(t, fmt.Sprintf(`INSERT INTO system.query_log SELECT * REPLACE (%s AS user, 'odd-user' AS query_id, 'odd-user' AS initial_query_id)
		FROM (SELECT * FROM system.query_log WHERE query_id = %s)`, conn.Quote(user.raw), conn.Quote(id.raw)))
	node.Exec(t, fmt.Sprintf(`INSERT INTO system.opentelemetry_span_log SELECT * REPLACE (span_id AS parent_span_id, 77 AS span_id, %[1]s AS operation_name, map(%[1]s, '7', 'clickhouse.target', %[1]s) AS attribute)
		FROM (SELECT * FROM system.opentelemetry_span_log WHERE operation_name = 'query' AND attribute['clickhouse.query_id'] = %[2]s LIMIT 1)`, conn.Quote(hostileMix.raw), conn.Quote(id.raw)))
	all := []samples{{id: "odd-user", leaf: "f", count: 1}}
	for i, h := range hostileTexts {
		all = append(all, samples{id: id.raw, leaf: h.raw, count: i + 1}, samples{id: h.raw, leaf: "f", count: 1, typ: "Real"})
	}
	insertSamples(t, node, all...)

	for _, dsn := range []string{node.DSN(), node.HTTPDSN()} {
		expectHostileWeights(t, dsn, folded(t, id.raw, "--dsn", dsn, "--names", "full"), func(h hostileText) string { return "main;" + h.folded() })
		args := []string{"top", "--by", "query", "--type", "real", "--format", "json", "--dsn", dsn}
		for _, h := range hostileTexts {
			args = append(args, h.raw)
		}
		if got := hostileJSON[struct{ Rows []any }](t, harmlessOutput(t, args...)).Rows; len(got) != len(hostileTexts) {
			t.Errorf("%s: the ids select %v", dsn, got)
		}
	}
	server := []string{"--dsn", node.DSN()}
	expectInReports(t, []hostileText{id}, append([]string{"doctor", id.raw}, server...)...)
	bundle := filepath.Join(t.TempDir(), "saved.chtrace")
	harmlessOutput(t, append([]string{"dump", id.raw, "odd-user", "--include-query-text", "-o", bundle}, server...)...)
	// Reads of the server are slow, so the formats of each report are tried on what the bundle holds of it.
	for command, texts := range map[string][]hostileText{
		"queries": {id, literal}, "queries --by shape": {literal}, "top --by query": {id, literal}, "summary --each": {id, literal}, "sample": nil,
	} {
		expectInReports(t, texts, append(strings.Fields(command), id.raw, "-i", bundle)...)
	}
	for _, source := range [][]string{server, {"-i", bundle}} {
		with := func(args ...string) []string { return slices.Concat(args, []string{id.raw}, source) }
		if jsonTexts(t, harmlessOutput(t, with("queries", "odd-user", "--format", "json")...))[user.replaced()] == 0 {
			t.Errorf("%q: the list of queries lacks the user", source)
		}
		if page := harmlessOutput(t, with("flamegraph", "-o", "-")...); !strings.Contains(page, `&lt;/pre&gt;&lt;script&gt;|\x1b[2J\u009b\u202e\xff.`) {
			t.Errorf("%q: the page lacks the query's text", source)
		}
		if texts := jsonTexts(t, harmlessOutput(t, with("timeline", "-o", "-")...)); texts[hostileMix.unicode()] < 4 || texts[id.unicode()] == 0 {
			t.Errorf("%q: the timeline has only %v", source, texts)
		}
		if texts := exportedTexts(t, with("--include-query-text")...); !texts["name="+hostileMix.unicode()] || !texts["clickhouse.target="+hostileMix.unicode()] || !texts["clickhouse.query_id="+id.unicode()] {
			t.Errorf("%q: OTLP has only %v", source, texts)
		}
	}
}
