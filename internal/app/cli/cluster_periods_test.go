package cli

import (
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestClusterWeighsEachQueryByItsPeriod(t *testing.T) {
	t.Parallel()
	checkPeriods(t, quickSuite)
}

// The quick suite's mixed case has every kind of period that the slow suite reads alone.
func checkPeriods(t *testing.T, running suite) {
	first, second := borrowNodes(t)
	const cpu = "query_profiler_cpu_time_period_ns"
	ids := map[string]string{"absent": rand.Text(), "background": ""}
	for leaf, settings := range map[string]url.Values{
		"changed": {cpu: {"10000000"}, "query_profiler_real_time_period_ns": {"30000000"}}, "twin": {cpu: {"10000000"}},
		"stock": nil, "tiny": {cpu: {"1000"}}, "off": {cpu: {"0"}},
	} {
		ids[leaf] = rand.Text()
		insertSamples(t, second, samples{id: distributed(t, first, second, ids[leaf], settings), leaf: leaf, count: 1})
	}
	for leaf, id := range ids {
		insertSamples(t, first, samples{id: id, leaf: leaf, count: 2}, samples{id: id, leaf: leaf, count: 1, typ: "Real"})
	}
	type times = map[string]time.Duration
	const ms, s = time.Millisecond, time.Second
	all := times{"changed": 30 * ms, "twin": 30 * ms, "stock": 3 * s, "tiny": 3 * ms, "off": 3 * s, "absent": 2 * s, "background": 20 * s}
	for _, tt := range []struct {
		suite          suite
		name           string
		args           []string
		want           times
		assumed, mixed bool
	}{
		{quickSuite, "changed", []string{ids["changed"]}, times{"changed": 30 * ms}, false, false},
		{quickSuite, "real time", []string{ids["changed"], "--type", "real"}, times{"changed": 30 * ms}, false, false},
		{slowSuite, "default", []string{ids["stock"]}, times{"stock": 3 * s}, false, false},
		{slowSuite, "below a millisecond", []string{ids["tiny"]}, times{"tiny": 3 * ms}, false, false},
		{slowSuite, "off", []string{ids["off"]}, times{"off": 3 * s}, true, false},
		{slowSuite, "not logged", []string{ids["absent"]}, times{"absent": 2 * s}, true, false},
		{slowSuite, "background", []string{"--id-match", "^$"}, times{"background": 20 * s}, true, false},
		{quickSuite, "overridden", []string{ids["off"], "--period", "5ms"}, times{"off": 15 * ms}, false, false},
		{slowSuite, "mixed", nil, all, true, true},
		{quickSuite, "mixed and labelled", []string{"--labels", "query"}, all, true, true},
	} {
		if tt.suite != running {
			continue
		}
		t.Run(tt.name, func(t *testing.T) {
			p, stderr := pprofOutput(t, append(tt.args, "--dsn", first.DSN())...)
			got, labels := times{}, map[string]bool{}
			for _, sample := range p.Sample {
				got[sample.Location[0].Line[0].Function.Name] += time.Duration(sample.Value[1])
				for _, values := range sample.Label {
					labels[values[0]] = true
				}
			}
			if !maps.Equal(got, tt.want) {
				t.Errorf("got %v, want %v", got, tt.want)
			}
			if labels[ids["twin"]] != slices.Contains(tt.args, "--labels") {
				t.Errorf("labels: %v", labels)
			}
			if strings.Contains(stderr, "[assumed-period]") != tt.assumed || strings.Contains(stderr, "[mixed-periods]") != tt.mixed {
				t.Errorf("wrong notices:\n%s", stderr)
			}
		})
	}
}
