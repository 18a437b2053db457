package radar

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

const catalogueText = `rules:
  - name: slow
    latency: 1.5s
  - min_spans: 20
  - name: some-failed-payments
    service: [payment, "007"]
    operation: POST /pay
    errors: true
    share: 10%
`

func TestRulesMatchAtTheCollectorsBoundaries(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rule Rule
		it   pattern.Item
		want bool
	}{
		"latency is truncated":   {Rule{LatencyMs: 500}, pattern.Item{Duration: 501*time.Millisecond - 1}, false},
		"latency is exceeded":    {Rule{LatencyMs: 500}, pattern.Item{Duration: 501 * time.Millisecond}, true},
		"span count is reached":  {Rule{MinSpans: 20}, pattern.Item{Spans: 20}, true},
		"span count is missed":   {Rule{MinSpans: 20}, pattern.Item{Spans: 19}, false},
		"one name is enough":     {Rule{Services: []string{"a", "b"}}, pattern.Item{Services: []string{"b"}}, true},
		"names are exact":        {Rule{Operations: []string{"get"}}, pattern.Item{Operations: []string{"GET", "gets"}}, false},
		"every condition counts": {Rule{Errors: true, MinSpans: 2}, pattern.Item{Spans: 2}, false},
		"100% is everything":     {Rule{Percent: 100}, pattern.Item{}, true},
	} {
		if got := c.rule.Matches(c.it); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestSharesOfTwoRulesAreIndependent(t *testing.T) {
	t.Parallel()
	kept := 0
	for _, it := range traffic(10000) {
		if MatchesAny([]Rule{{Name: "a", Percent: 50}, {Name: "b", Percent: 20}}, it) {
			kept++
		}
	}
	if kept < 5800 || kept > 6200 {
		t.Errorf("kept %d of 10000, want about 6000", kept)
	}
}

func TestCatalogueReadsTheSameHoweverSaved(t *testing.T) {
	t.Parallel()
	want := []Rule{
		{Name: "slow", LatencyMs: 1500}, {Name: "rule-2", MinSpans: 20},
		{Name: "some-failed-payments", Services: []string{"payment", "007"}, Operations: []string{"POST /pay"}, Errors: true, Percent: 10},
	}
	for name, text := range map[string]string{
		"clean":     catalogueText,
		"Windows":   "\ufeff" + strings.ReplaceAll(catalogueText, "\n", "\r\n"),
		"markers":   "---\n" + catalogueText + "---\n",
		"spellings": strings.NewReplacer("1.5s", "1500 ms", "10%", "10 %", "true", "Yes").Replace(catalogueText),
	} {
		path := filepath.Join(t.TempDir(), "rules.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadRules(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", name, got, err)
		}
	}
}

func TestBadCataloguesNameTheLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                 "empty",
		"rule: []":                         `line 1: unknown key "rule"`,
		"rules: []":                        `line 1: "rules" must be a list`,
		"rules:\n- latancy: 1s":            `line 2: unknown key "latancy"`,
		"rules:\n- latency: 500":           `line 2: latency is "500"`,
		"rules:\n- latency: 1.5ms":         "whole milliseconds",
		"rules:\n- share: 0.1":             `line 2: share is "0.1"`,
		"rules:\n- share: NaN%":            "line 2: share",
		"rules:\n- min_spans: 0":           "line 2: min_spans",
		"rules:\n- errors: false":          "line 2: errors",
		"rules:\n- service:":               "line 2: service",
		"rules:\n- name: a":                `line 2: rule "a" has no condition`,
		"rules:\n- operation: [[a]]":       "line 2: operation",
		"rules:\n- share: 1%\n  share: 2%": `line 3: "share" is given twice`,
		"rules:\n- {name: a, share: 1%}\n- {name: a, share: 2%}": "line 3: a second rule",
		"rules:\n" + strings.Repeat("- share: 1%\n", 17):         "line 18: a catalogue has at most 16",
	} {
		if _, err := parseRules([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNamesStayTextInTheCollectorsConfiguration(t *testing.T) {
	t.Parallel()
	for _, name := range []string{`a"b\`, "it's: #1, [x]", "${env:HOME} $$", "two\nlines\u2028", "größe"} {
		var out bytes.Buffer
		if err := WriteCollectorConfig(&out, []Rule{{Name: name, Operations: []string{name}}}); err != nil {
			t.Fatal(err)
		}
		var config struct {
			Processors map[string]struct {
				Policies []struct {
					Name      string
					Condition struct{ Span []string } `yaml:"ottl_condition"`
				}
			}
		}
		if err := yaml.Unmarshal(out.Bytes(), &config); err != nil {
			t.Fatalf("%q: %v", name, err)
		}
		p := config.Processors["tail_sampling"].Policies[0]
		literal := strings.TrimPrefix(p.Condition.Span[0], "span.name == ")
		if got, _ := strconv.Unquote(literal); got != name || strings.Contains(literal, "$") || p.Name != strings.ReplaceAll(name, "$", "$$") {
			t.Errorf("%q became %+v", name, p)
		}
	}
}

func FuzzAcceptedCataloguesGiveValidYAML(f *testing.F) {
	f.Add([]byte(catalogueText))
	f.Add([]byte("rules:\n- &a {service: &b x}\n- *a\n- operation: [*b]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		rules, err := parseRules(text)
		if err != nil {
			return
		}
		var out bytes.Buffer
		if err := WriteCollectorConfig(&out, rules); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal(out.Bytes(), new(any)); err != nil {
			t.Fatalf("%v in %s", err, &out)
		}
	})
}

func TestNoRulesIsNoConfiguration(t *testing.T) {
	t.Parallel()
	if WriteCollectorConfig(io.Discard, nil) == nil {
		t.Error("wrote a configuration that drops every trace")
	}
}
