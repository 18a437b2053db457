package pyroscope

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/export/retry"
	"github.com/chtrace/chtrace/internal/testkit/receivers"
)

// A faultyRun is a follower of two intervals, with one profile each, whose receiver refuses its first requests.
type faultyRun struct {
	receiver *receivers.Stub
	rows     string
	wrap     func(chtrace.Source) chtrace.Source // may be nil
}

const faultsBegin = 1700000010

func newFaultyRun(t *testing.T, refusals int32, status int, body string) faultyRun {
	var posts atomic.Int32
	r := faultyRun{rows: filepath.Join(t.TempDir(), "rows.tsv")}
	r.receiver = receivers.StartStub(t, func(w http.ResponseWriter, _ *http.Request) {
		if posts.Add(1) <= refusals {
			w.WriteHeader(status)
			io.WriteString(w, body)
		}
	})
	rows := "hostname\ttimestamp_ns\ttrace_type\tquery_id\tsymbols\n"
	for _, second := range []int64{1, 16} {
		rows += fmt.Sprintf("a\t%d\tCPU\tq\t['f']\n", (faultsBegin+second)*1e9)
	}
	if err := os.WriteFile(r.rows, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

// step starts a follower from the run's state, and takes one step. It returns the notices of missing data.
func (r faultyRun) step(t *testing.T) (finished bool, missing []chtrace.Notice, err error) {
	client, err := NewClient(Settings{Endpoint: r.receiver.URL}, retry.Policy{Forever: true, MaxFaults: 2})
	if err != nil {
		t.Fatal(err)
	}
	f, err := client.Follow(r.rows+".state", follow.Owner{Exporter: "pyroscope", Selection: "everything"},
		chtrace.Selection{Since: time.Unix(faultsBegin, 0)}, Options{Interval: 15 * time.Second, Service: "x"}, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	end := time.Unix(faultsBegin+30, 0)
	src := dump.Files(r.rows)
	if r.wrap != nil {
		src = r.wrap(src)
	}
	_, notices, err := f.Step(t.Context(), plan.Adapt(src), end)
	for _, n := range notices {
		if n.MissingData {
			missing = append(missing, n)
		}
	}
	return f.Position().Equal(end), missing, err
}

func TestAFollowerTriesAgainWhereAlloyDoes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status  int
		body    string
		retried bool
	}{
		{500, `{"code":"internal"}`, true},
		{507, "full", true},
		{408, "", true},
		{409, `{"code":"aborted"}`, true},
		{409, `{"code":"already_exists"}`, false},
		{501, `{"code":"unimplemented"}`, false},
		{401, `{"code":"unauthenticated"}`, false},
	} {
		t.Run(fmt.Sprint(c.status, c.body), func(t *testing.T) {
			t.Parallel()
			r := newFaultyRun(t, 1, c.status, c.body)
			finished, missing, err := r.step(t)
			wantPosts := 1
			if c.retried {
				wantPosts = 3
			}
			if finished != c.retried || (err == nil) != c.retried || len(missing) > 0 || r.receiver.Posts() != wantPosts {
				t.Errorf("finished: %t, after %d requests, with %v and %v", finished, r.receiver.Posts(), missing, err)
			}
		})
	}
}

func TestAFollowerGivesUpAPushThatAlwaysFailsAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newFaultyRun(t, 2, 500, `{"code":"internal","message":"cannot store it"}`)
	finished, missing, err := r.step(t)
	if finished || err != nil || len(missing) != 1 || !notice.Is(missing[0], notice.ProfilesGivenUp) {
		t.Fatalf("finished: %t, with %v and %v", finished, missing, err)
	}
	for _, want := range []string{"1 profile", time.Unix(faultsBegin, 0).Format(time.DateTime), "cannot store it"} {
		if !strings.Contains(missing[0].Message, want) {
			t.Errorf("no %q in: %s", want, missing[0].Message)
		}
	}
	// Even a new process sends only the second interval.
	if finished, missing, err = r.step(t); !finished || err != nil || len(missing) > 0 || r.receiver.Posts() != 3 {
		t.Errorf("finished: %t, after %d requests, with %v and %v", finished, r.receiver.Posts(), missing, err)
	}
}

// limited is a source that a limit stops on any read of more than one interval.
type limited struct{ chtrace.Source }

type limitError struct{ error }

func (limitError) ShorterReadMayFit() bool { return true }

func (l limited) Read(ctx context.Context, sel chtrace.Selection, visit func(*chtrace.Event) error) (*chtrace.Trace, error) {
	if sel.Until.Sub(sel.Since) > 15*time.Second {
		return nil, limitError{errors.New("too many rows")}
	}
	return l.Source.Read(ctx, sel, visit)
}

func TestAFollowerReadsFewerIntervalsAtALimit(t *testing.T) {
	t.Parallel()
	r := newFaultyRun(t, 0, 0, "")
	r.wrap = func(src chtrace.Source) chtrace.Source { return limited{src} }
	for i, want := range []bool{false, true} {
		if finished, _, err := r.step(t); finished != want || err != nil || r.receiver.Posts() != i+1 {
			t.Errorf("step %d: finished: %t, after %d requests, with %v", i+1, finished, r.receiver.Posts(), err)
		}
	}
}
