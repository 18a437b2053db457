package server

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/plan"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// A laggingServer is a cluster of two whose second replica takes a while over each statement that reaches it.
type laggingServer struct {
	*fakeServer
	// delay gives that time for a statement.
	delay func(conn.Statement) time.Duration
	// buffered holds back the first replica's rows meanwhile, as a proxy may.
	buffered bool
	// old takes no sharding key for a view, and skips a replica after handshake_timeout_ms.
	old bool
}

const frozen = 24 * time.Hour

var slotList = regexp.MustCompile(`(?:chtrace_slot IN \(|dummy \+ )([^)]*)`)

func (l *laggingServer) Query(ctx context.Context, s conn.Statement, dest []any, row func() error) error {
	if !onEveryReplica(s) {
		return l.fakeServer.Query(ctx, s, dest, row)
	}
	if err := l.Exec(ctx, s); err != nil {
		return err
	}
	if l.old && strings.Contains(s.SQL, "chtrace_slot") {
		return &conn.ServerError{Code: 42}
	}
	order := []uint64{1, 2}
	if l.buffered {
		order = []uint64{2, 1}
	}
	slots := slotList.FindStringSubmatch(s.SQL)
	for _, n := range order {
		if slots != nil && !strings.Contains(slots[1], fmt.Sprint(n-1)) {
			continue
		}
		if patience, ok := s.Settings["handshake_timeout_ms"].(int); ok && n == 2 {
			time.Sleep(time.Duration(patience) * time.Millisecond)
			continue
		}
		if n == 2 {
			select {
			case <-time.After(l.delay(s)):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err := l.answer(s, n, dest, row); err != nil {
			return err
		}
	}
	return nil
}

func (l *laggingServer) open(t *testing.T) *Client {
	t.Helper()
	client, err := open(t.Context(), l, Options{})
	must(t, err)
	return client
}

func TestASilentReplicaIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		delay                   time.Duration
		readOnly, buffered, old bool
		rows                    int64
		says                    string
	}{
		"frozen":                   {delay: frozen, rows: 2, says: "Replica db2:9000 did not answer within 8s"},
		"frozen, on an old server": {delay: frozen, old: true, rows: 2, says: "Replica db2:9000 did not answer within 8s"},
		"frozen behind a proxy":    {delay: frozen, buffered: true, rows: 2, says: "Replica db2:9000 did not answer"},
		"read-only":                {delay: frozen, readOnly: true, rows: 2, says: "Replica db2:9000 did not answer"},
		"read-only behind a proxy": {delay: frozen, readOnly: true, buffered: true, rows: 2, says: "A replica did not answer"},
		"slow":                     {delay: 7 * time.Second, rows: 4},
		"slow, read-only":          {delay: 7 * time.Second, readOnly: true, rows: 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				l := &laggingServer{
					fakeServer: &fakeServer{size: 2, readOnly: c.readOnly},
					delay:      func(conn.Statement) time.Duration { return c.delay },
					buffered:   c.buffered,
					old:        c.old,
				}
				trace, rows := run(t, l.open(t), byID)
				var missing string
				for _, n := range trace.Notices {
					if n.MissingData {
						missing += n.Message
					}
				}
				if rows != c.rows || !strings.Contains(missing, c.says) || (missing == "") != (c.says == "") {
					t.Errorf("got %d rows and %v", rows, trace.Notices)
				}
				if c.delay == frozen && (time.Since(began) > 13*time.Second || slices.ContainsFunc(l.take("flush"), isOnCluster)) {
					t.Errorf("the read took %s, or flushed the cluster", time.Since(began))
				}
			})
		})
	}
}

func TestAReplicaThatFreezesDuringARead(t *testing.T) {
	t.Parallel()
	freezingAt := func(statement string) *laggingServer {
		var hasFrozen atomic.Bool
		return &laggingServer{fakeServer: &fakeServer{size: 2}, delay: func(s conn.Statement) time.Duration {
			if s.Name == statement || hasFrozen.Load() {
				hasFrozen.Store(true)
				return frozen
			}
			return 0
		}}
	}
	t.Run("is left out until rows are delivered", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			trace, rows := run(t, freezingAt("census").open(t), byID)
			if rows != 2 || !notice.Has(trace.Notices, notice.ReplicaUnavailable) {
				t.Errorf("got %d rows and %v", rows, trace.Notices)
			}
		})
	})
	t.Run("fails the read after that, and is the one named", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			_, err := freezingAt("counts").open(t).Run(t.Context(), plan.Plan{Selection: byID}, plan.Sink{Event: plan.Discard})
			if !isStall(err) || !strings.Contains(err.Error(), "db2:9000") || strings.Contains(err.Error(), "db1") {
				t.Errorf("got %v", err)
			}
		})
	})
}

func TestALongStatementOfHealthyReplicasGoesOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		l := &laggingServer{fakeServer: &fakeServer{size: 2}, delay: func(s conn.Statement) time.Duration {
			return map[string]time.Duration{"census": 4 * time.Minute}[s.Name]
		}}
		if _, rows := run(t, l.open(t), chtrace.Selection{Types: cpu, QueryIDs: []string{"q"}}); rows != 4 {
			t.Errorf("got %d rows", rows)
		}
		if checks := len(l.take("nodes")); checks > 8 {
			t.Errorf("the replicas were checked %d times", checks)
		}
	})
}
