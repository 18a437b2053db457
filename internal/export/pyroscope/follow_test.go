package pyroscope

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/export/retry"
)

// In the fixture, replica b was absent for the first interval, and a's push of the second was accepted.
func TestVersion1StateResumes(t *testing.T) {
	t.Parallel()
	const epoch = 1700000010
	state, err := os.ReadFile("../../../testdata/state-v1-pyroscope.json")
	if err != nil {
		t.Fatal(err)
	}
	rows := "hostname\ttimestamp_ns\ttrace_type\tquery_id\ttrace\tsymbols\n"
	for i := range int64(8) {
		rows += fmt.Sprintf("%c\t%d\tCPU\tq\t[1]\t['f']\n", 'a'+i%2, (epoch+15*(i/2-1))*1e9)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"rows.tsv": rows, "state": string(state), "no times": strings.NewReplacer("done", "x", "next", "y").Replace(string(state))} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var push struct {
			Series []struct {
				Labels  []struct{ Name, Value string }
				Samples []struct{ RawProfile []byte }
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&push); err != nil {
			t.Error(err)
		}
		for _, s := range push.Series {
			p, _ := pprof.ParseData(s.Samples[0].RawProfile)
			for _, l := range s.Labels {
				if l.Name == "replica" {
					got = append(got, fmt.Sprint(l.Value, p.TimeNanos/1e9-epoch))
				}
			}
		}
	}))
	defer receiver.Close()
	client, err := NewClient(Settings{Endpoint: receiver.URL}, retry.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	resume := func(name string) (*Follower, error) {
		return client.Follow(filepath.Join(dir, name), follow.Owner{Exporter: "pyroscope", Selection: "everything --profile-interval 15s"}, chtrace.Selection{}, Options{Interval: 15 * time.Second, Service: "clickhouse"}, 0)
	}
	if _, err := resume("no times"); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a state without times: %v", err)
	}
	f, err := resume("state")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for result := (follow.Result{Behind: true}); result.Behind; {
		if result, _, err = f.Step(t.Context(), plan.Adapt(dump.Files(filepath.Join(dir, "rows.tsv"))), time.Unix(epoch+45, 0)); err != nil {
			t.Fatal(err)
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"a30", "b0", "b15", "b30"}) || f.Position().Unix() != epoch+45 {
		t.Errorf("pushed %q, up to %v", got, f.Position())
	}
}

// partlyRead is a source whose replica was lost after it gave its rows.
type partlyRead struct{ chtrace.Source }

func (p partlyRead) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	t, err := p.Source.Read(ctx, sel, visit)
	if err == nil {
		t.Notices = append(t.Notices, notice.New(notice.ReplicaLost, "Replica b was lost."))
	}
	return t, err
}

func TestAReplicaThatWasPartlyReadIsPushedOnlyOnceWhole(t *testing.T) {
	t.Parallel()
	rows := filepath.Join(t.TempDir(), "rows.tsv")
	if err := os.WriteFile(rows, []byte("hostname\ttimestamp_ns\ttrace_type\tquery_id\tsymbols\nb\t1700000011000000000\tCPU\tq\t['f']\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var pushes atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pushes.Add(1) }))
	defer receiver.Close()
	client, err := NewClient(Settings{Endpoint: receiver.URL}, retry.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	f, err := client.Follow(rows+".state", follow.Owner{Exporter: "pyroscope", Selection: "everything"}, chtrace.Selection{Since: time.Unix(1700000010, 0)},
		Options{Interval: 15 * time.Second, Service: "x"}, 0)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1700000025, 0)
	if _, _, err := f.Step(t.Context(), plan.Adapt(partlyRead{dump.Files(rows)}), now); err == nil || pushes.Load() != 0 {
		t.Errorf("a partial read gave %d pushes and the error %v", pushes.Load(), err)
	}
	if _, _, err := f.Step(t.Context(), plan.Adapt(dump.Files(rows)), now); err != nil || pushes.Load() != 1 {
		t.Errorf("the whole read gave %d pushes and the error %v", pushes.Load(), err)
	}
}
