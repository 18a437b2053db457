package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// This file finds out which replicas answer. A dead replica refuses connections, and the server
// can skip it. A frozen one accepts them, and on a pooled connection the server waits minutes for
// it whatever skip_unavailable_shards says. So the time limits here are kept on chtrace's side.

const (
	// DefaultReplicaTimeout is how long a replica may take to answer a check, where the options do not say.
	DefaultReplicaTimeout = 8 * time.Second
	// parallelChecks limits the statements that check single replicas at once. The driver has ten sockets.
	parallelChecks = 8
)

// A replicaCheck is what the replicas of a cluster answered when they were asked who they are.
type replicaCheck struct {
	// answers holds the nodes by their position in the cluster, counted from 1.
	answers map[uint32]node
	size    uint32
	// slow says that the first statement ran out of time.
	slow bool
	// blocked says that so did the last, and that the server cannot be kept from waiting for the absent replicas.
	blocked bool
}

// absent lists the positions that did not answer.
func (c *replicaCheck) absent() []uint32 {
	var absent []uint32
	for position := uint32(1); position <= c.size; position++ {
		if _, answered := c.answers[position]; !answered {
			absent = append(absent, position)
		}
	}
	return absent
}

// checkReplicas asks the replicas of a group who they are, with one statement if all is well.
// If that takes a quarter of the limit, each replica that has not answered gets a statement
// of its own, and the whole limit. Where the user may not send those, one statement gets it.
func (s *session) checkReplicas(ctx context.Context, g group) (*replicaCheck, error) {
	g.askToSkip = g.takesSettings
	g.duplicates = nil
	limit := s.options.ReplicaTimeout
	check := &replicaCheck{size: g.size}
	if g.takesSettings {
		if err := check.ask(ctx, s.conn, &g, limit/4); err != nil || !check.slow {
			return check, err
		}
		defer progress.Step(ctx, "Waiting for replicas that have not answered", nil)()
		err := check.askEach(ctx, s.conn, g, limit)
		if check.size > 0 && !conn.Refused(err) {
			check.blocked = len(check.answers) == 0
			return check, err
		}
	}
	err := check.ask(ctx, s.conn, &g, limit)
	check.blocked = check.slow
	return check, err
}

var errCheckTimedOut = errors.New("the replicas took too long")

// ask sends one statement to the replicas of a group, and keeps the answers that arrive within a limit.
func (c *replicaCheck) ask(ctx context.Context, connection connection, g *group, limit time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errCheckTimedOut)
	defer cancel()
	var n node
	var position, size uint32
	c.answers = map[uint32]node{}
	dest := []any{&position, &size, conn.ByName{Row: &n}}
	err := connection.Query(ctx, g.onEveryNode(plain("nodes"), true), dest, func() error {
		c.answers[position] = n
		if g.only == nil { // otherwise the server counts only those
			c.size = size
		}
		return nil
	})
	c.slow = errors.Is(err, errCheckTimedOut)
	if c.slow {
		return nil
	}
	return err
}

// askEach sends a statement of its own to each replica of a group that has not answered.
func (c *replicaCheck) askEach(ctx context.Context, connection connection, g group, limit time.Duration) error {
	positions := c.absent()
	if g.only != nil {
		positions = slices.DeleteFunc(positions, func(position uint32) bool { return !slices.Contains(g.only, position) })
	}
	checks := make([]replicaCheck, len(positions))
	errs := make([]error, len(positions))
	turns := make(chan struct{}, parallelChecks)
	var running sync.WaitGroup
	for i, position := range positions {
		single := g
		single.only = []uint32{position}
		turns <- struct{}{}
		running.Go(func() {
			errs[i] = checks[i].ask(ctx, connection, &single, limit)
			<-turns
		})
	}
	running.Wait()
	for i, err := range errs {
		if err != nil && !conn.ReplicaFailed(err) {
			return err
		}
		maps.Copy(c.answers, checks[i].answers)
	}
	return nil
}

// A stallError says that a replica fell silent while a statement waited for it.
type stallError struct {
	replicas string
	limit    time.Duration
}

func (e stallError) Error() string {
	return fmt.Sprintf("%s stopped answering during the read, and was silent for %s when checked. "+
		"Try again, which leaves it out, or raise "+option.ReplicaTimeout+" if it is only slow", e.replicas, e.limit)
}

func isStall(err error) bool {
	_, stalled := errors.AsType[stallError](err)
	return stalled
}

// unlessStalled calls send, which runs a statement on a cluster and passes each row on. When no row has come
// for a while, it checks the replicas. If one is silent there too, it ends the statement with a [stallError].
// A statement that is only slow goes on, and is checked less and less often.
func (s *session) unlessStalled(
	ctx context.Context, g *group, row func() error, send func(context.Context, func() error) error,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var gotRow atomic.Bool
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for pause := s.options.ReplicaTimeout / 2; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if gotRow.Swap(false) {
				continue
			}
			if err := s.findStall(ctx, g); err != nil && !gotRow.Load() {
				cancel(err)
			}
			pause *= 2
		}
	})
	err := send(ctx, func() error {
		gotRow.Store(true)
		return row()
	})
	cancel(nil)
	watcher.Wait()
	if stall, ok := errors.AsType[stallError](err); ok {
		return stall // without the address of the connected server, which is not at fault
	}
	return err
}

// findStall returns a [stallError] if some of a group's nodes keep a check waiting. A check that fails proves nothing.
func (s *session) findStall(ctx context.Context, g *group) error {
	// The check is no step of its own for the user, and must not race with the read's.
	ctx = progress.With(ctx, nil)
	check, err := s.checkReplicas(ctx, *g)
	if err != nil || !check.slow {
		return nil
	}
	stall := stallError{replicas: "a replica of cluster " + g.cluster, limit: s.options.ReplicaTimeout}
	if len(check.answers) == 0 {
		// Either a proxy holds back the answers that came, or the connected server is the silent one.
		ctx, cancel := context.WithTimeout(ctx, stall.limit/4)
		defer cancel()
		if _, err := connectedGroup(ctx, s.conn); err != nil {
			return nil
		}
		return stall
	}
	answers := slices.Collect(maps.Values(check.answers))
	silent := g.names(func(n *node) bool { return !slices.Contains(answers, *n) })
	if len(silent) == 0 {
		return nil
	}
	stall.replicas = "replica " + strings.Join(silent, ", ")
	return stall
}
