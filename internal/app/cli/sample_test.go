package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/export/sampling"
)

type sampleFindings struct {
	All      sampling.Score
	Best     sampling.Bound `json:"best_possible"`
	Samplers []struct {
		Name string
		sampling.Score
	}
	Radar struct {
		Curve     []float64
		Predicted []string `json:"predicted_trace_ids"`
	}
}

func runSample(t *testing.T, args ...string) (got sampleFindings, byName map[string]sampling.Score) {
	t.Helper()
	if err := json.Unmarshal([]byte(mustRun(t, append([]string{"sample", "--format", "json"}, args...)...).stdout), &got); err != nil {
		t.Fatal(err)
	}
	byName = map[string]sampling.Score{}
	for _, s := range got.Samplers {
		byName[s.Name] = s.Score
	}
	return got, byName
}

func TestSampleOfAnOTLPFile(t *testing.T) {
	t.Parallel()
	// Of 500 traces, every 20th is slow in a way of its own.
	var text strings.Builder
	for i := 1; i <= 500; i++ {
		start, length := int64(i)*1e9, int64(1e6)
		if i%20 == 0 {
			length = int64(i) * 1e8
		}
		fmt.Fprintf(&text, `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016x","name":"get","startTimeUnixNano":"%d","endTimeUnixNano":"%d"}]}]}]}`+"\n",
			i, i, start, start+length)
	}
	dir := t.TempDir()
	traces, rules, config := filepath.Join(dir, "traces.json"), filepath.Join(dir, "rules.yaml"), filepath.Join(dir, "config.yaml")
	for path, content := range map[string]string{traces: text.String(), rules: "rules:\n  - {name: slow, latency: 1s}\n  - {name: all, min_spans: 1}\n"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	t.Run("novelty and the learned rule keep the slow traces", func(t *testing.T) {
		got, kept := runSample(t, "-i", traces, "--rules", rules, "--episodes", "90", "--collector-config", config)
		if got.All.OnceSeen != 25 || got.Best.OnceSeen != 25 || len(got.Radar.Curve) != 90 {
			t.Errorf("got %+v", got)
		}
		if kept["novelty"].OnceSeen != 25 || kept["novelty"].Spans != 65 || kept["radar"].OnceSeen != 25 || kept["uniform"].OnceSeen > 10 {
			t.Errorf("got %+v", kept)
		}
		var want []string
		for i := 20; i <= 500; i += 20 {
			want = append(want, fmt.Sprintf("%032x", i))
		}
		written, _ := os.ReadFile(config)
		if !slices.Equal(got.Radar.Predicted, want) || !strings.Contains(string(written), "threshold_ms: 1000") || strings.Contains(string(written), "min_spans") {
			t.Errorf("predicted %v for\n%s", got.Radar.Predicted, written)
		}
	})
	t.Run("the seed fixes the report", func(t *testing.T) {
		with := func(seed string) string {
			return mustRun(t, "sample", "-i", traces, "--format", "markdown", "--seed", seed).stdout
		}
		if first, again := with("1"), with("1"); first != again || first == with("2") || !strings.Contains(first, "| best possible") {
			t.Errorf("got\n%s", first)
		}
	})
	for _, c := range []struct {
		name, want string
		args       []string
	}{
		{"a bare number", "such as 13%", []string{"--budget", "13"}},
		{"a negative bucket", "such as 200ms", []string{"--bucket", "-1s"}},
		{"a bad constant", "learning rate", []string{"--learning-rate", "0"}},
		{"a configuration over the traces", "traces.json", []string{"--collector-config", traces}},
		{"a configuration over the rules", "rules.yaml", []string{"--rules", rules, "--collector-config", rules}},
		{"a configuration over the report", "of its own", []string{"-o", config, "--format", "json", "--collector-config", config}},
	} {
		t.Run("refuses "+c.name, func(t *testing.T) {
			if got := runChtrace(t, append([]string{"sample", "-i", traces}, c.args...)...); got.status == 0 || !strings.Contains(got.stderr, c.want) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestSampleCountsTheSpansThatExportSends(t *testing.T) {
	t.Parallel()
	args := []string{"-i", "../../../testdata/workload/rows.tsv.zst", "work-deep"}
	for _, args := range [][]string{args, append(args, "--no-calls")} {
		sent := strings.Count(mustRun(t, append([]string{"export", "otlp", "-o", "-"}, args...)...).stdout, `"spanId"`)
		if got, _ := runSample(t, args...); got.All.Spans != sent || sent == 0 {
			t.Errorf("%q: sample counts %d spans, and export sends %d", args, got.All.Spans, sent)
		}
	}
}

func TestCommandsForRequestsSayWhichInputsHaveThem(t *testing.T) {
	t.Parallel()
	plain := savedAs(t, "rows.tsv", "trace_type\tquery_id\tthread_id\ttimestamp_ns\ttrace\nCPU\tq\t7\t1700000000000000000\t[1]\n")
	for _, command := range []string{"summary", "sample", "export otlp -o -"} {
		got := runChtrace(t, append(strings.Fields(command), "-i", plain)...)
		if got.status != failed || !strings.Contains(got.stderr, "Requests come from a bundle") || strings.Contains(got.stderr, "time range") {
			t.Errorf("%s: %+v", command, got)
		}
	}
}
