package pyroscope

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/export/retry"
	"github.com/chtrace/chtrace/internal/source/files"
)

const firstInterval = 1700000000

var tenSeconds = Options{Interval: 10 * time.Second, Service: "clickhouse"}

// dumpOf returns a source of rows whose fields are separated by spaces.
func dumpOf(lines ...string) plan.Source {
	text := strings.ReplaceAll(strings.Join(lines, "\n"), " ", "\t") + "\n"
	return files.Source{Paths: []string{"-"}, Stdin: strings.NewReader(text)}
}

// seriesIn describes each series as its name, its start in seconds after firstInterval, and its samples' values.
func seriesIn(w *Window) []string {
	var all []string
	for _, s := range w.Series {
		text := fmt.Sprint(s.Labels["__name__"], "@", s.Start.Unix()-firstInterval)
		for _, sample := range s.profile.Samples {
			text += fmt.Sprint(" ", sample.Values)
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return all
}

func TestOnePassGivesEachTypeAndInterval(t *testing.T) {
	t.Parallel()
	src := dumpOf(
		"timestamp_ns trace_type query_id size ptr memory_context symbols",
		"1700000000000000000 CPU a 0 0 Unknown ['f']",
		"1700000009999999999 CPU b 0 0 Unknown ['f']",
		"1700000010000000000 CPU a 0 0 Unknown ['f']",
		"1700000001000000000 Memory a 5 0 Process ['f']",
		"1700000002000000000 Memory a -5 0 Process ['f']",
		"1700000003000000000 Memory a 70 0 Global ['f']",
		"1700000011000000000 MemorySample a 9 8 Unknown ['f']",
		"1700000021000000000 MemorySample a -9 8 Unknown ['f']",
	)
	w, err := Read(t.Context(), src, plan.Plan{}, tenSeconds)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"memory@0 [5]", "memory_sample@10 [1 9]", "process_cpu@0 [2 2000000000]", "process_cpu@10 [1 1000000000]"}
	if got := seriesIn(w); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !notice.Has(w.Notices, notice.OneTracker) || notice.Has(w.Notices, irrelevant...) {
		t.Errorf("got the notices %v", w.Notices)
	}
}

func TestRowsWithoutTimesAreRefused(t *testing.T) {
	t.Parallel()
	_, err := Read(t.Context(), dumpOf("trace_type symbols", "CPU ['f']"), plan.Plan{}, tenSeconds)
	if !errors.Is(err, profile.ErrNoTimes) {
		t.Errorf("got %v", err)
	}
}

// lateRates describes the queries after their rows, as a bundle does that is read after a dump.
type lateRates struct{}

func (lateRates) Resolve(_ context.Context, trace *chtrace.Trace) error {
	for _, q := range trace.Queries {
		q.CPUPeriod = 7
		q.SampleProbability = 0.5
	}
	return nil
}

func TestRatesThatALaterInputGivesCount(t *testing.T) {
	t.Parallel()
	src := dumpOf(
		"timestamp_ns trace_type query_id size ptr symbols",
		"1700000000000000000 CPU a 0 0 ['f']",
		"1700000000000000000 MemorySample a 9 8 ['f']",
	)
	w, err := Read(t.Context(), plan.Resolved(src, lateRates{}), plan.Plan{}, tenSeconds)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"memory_sample@0 [2 18]", "process_cpu@0 [1 7]"}
	if got := seriesIn(w); !slices.Equal(got, want) || notice.Has(w.Notices, notice.AssumedPeriod, notice.Unscaled) {
		t.Errorf("got %q with %v, want %q", got, w.Notices, want)
	}
}

func clientAt(t *testing.T, now time.Time, status int) *Client {
	t.Helper()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	t.Cleanup(receiver.Close)
	client, err := NewClient(Settings{Endpoint: receiver.URL, Clock: func() time.Time { return now }}, retry.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestTheClientsClockTellsAProfilesAge(t *testing.T) {
	t.Parallel()
	w, err := Read(t.Context(), dumpOf("timestamp_ns symbols", "1700000000000000000 ['f']"), plan.Plan{},
		Options{Interval: time.Second, Types: []chtrace.Type{chtrace.CPU}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		age    time.Duration
		status int
		want   string
	}{
		{maxAge, http.StatusOK, ""},
		{maxAge, http.StatusBadRequest, ""},
		{maxAge + 1, http.StatusOK, "profiles-old"},
		{maxAge + 1, http.StatusBadRequest, "profiles-expired"},
	} {
		client := clientAt(t, time.Unix(firstInterval, 0).Add(c.age), c.status)
		err := client.Push(t.Context(), w)
		got := ""
		for _, n := range client.Notices() {
			got += n.Code
		}
		if got != c.want || (err == nil) != (c.status == http.StatusOK) {
			t.Errorf("status %d at the age %v: got %q and %v, want %q", c.status, c.age, got, err, c.want)
		}
	}
}

func TestANewFollowerStartsAtTheClientsTime(t *testing.T) {
	t.Parallel()
	client := clientAt(t, time.Unix(firstInterval+17, 0), http.StatusOK)
	f, err := client.Follow(filepath.Join(t.TempDir(), "state"), follow.Owner{}, chtrace.Selection{}, tenSeconds, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if got := f.Position().Unix(); got != firstInterval+10 {
		t.Errorf("it starts at %d", got)
	}
}
