package testcluster

import (
	"sync"
	"testing"
)

// A Pool keeps clusters of one kind running between tests, which saves the cost of starting them.
// It starts them when they are first needed.
// Its methods are safe for parallel tests, and skip the test under -short.
type Pool struct {
	// Options must not omit logs.
	Options Options

	sharedOnce sync.Once
	shared     *Cluster
	sharedErr  error

	mu   sync.Mutex
	all  []*Cluster
	idle []*Cluster
}

// Shared returns a cluster that other tests use at the same time. Nothing is ever removed from its logs.
func (p *Pool) Shared(t testing.TB) *Cluster {
	t.Helper()
	skipIfShort(t)
	p.sharedOnce.Do(func() { p.shared, p.sharedErr = p.launch() })
	if p.sharedErr != nil {
		t.Fatal(p.sharedErr)
	}
	t.Cleanup(func() { p.shared.reportCrashes(t) })
	return p.shared
}

// Borrow returns a cluster that no other test uses until this one ends. Its trace_log, query_log and
// opentelemetry_span_log are empty, and so is its database "default". The test must leave the rest as it found it.
// A cluster is not lent again after a test that failed or that stopped a node.
//
// Borrow starts another cluster when none is idle. It never waits for one, which could deadlock:
// the waiting tests would use up the -parallel slots that the subtests of a borrower need.
func (p *Pool) Borrow(t testing.TB) *Cluster {
	t.Helper()
	skipIfShort(t)
	c := p.takeIdle()
	var err error
	if c == nil {
		c, err = p.launch()
	} else {
		err = c.reset()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.reportCrashes(t)
		if t.Failed() || !c.running() {
			c.Close()
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, c)
	})
	return c
}

// Close stops every cluster. Call it once the tests have ended.
func (p *Pool) Close() {
	for _, c := range p.all {
		c.Close()
	}
}

func (p *Pool) launch() (*Cluster, error) {
	c, err := Launch(p.Options)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = append(p.all, c)
	return c, nil
}

// takeIdle returns nil if every cluster is lent out.
func (p *Pool) takeIdle() *Cluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[0]
	p.idle = p.idle[1:]
	return c
}

// reset removes what the last borrower left.
func (c *Cluster) reset() error {
	for _, n := range c.Nodes {
		for _, statement := range []string{
			"SYSTEM FLUSH LOGS query_log, opentelemetry_span_log",
			"TRUNCATE TABLE system.query_log",
			"TRUNCATE TABLE system.opentelemetry_span_log",
			"TRUNCATE TABLE system.trace_log",
			"TRUNCATE DATABASE default",
		} {
			if _, err := n.Try(statement, unlogged); err != nil {
				return err
			}
		}
	}
	return nil
}
