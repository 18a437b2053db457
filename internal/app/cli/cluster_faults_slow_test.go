//go:build slow

package cli

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// sweep cuts a link before each statement in turn, until a read has fewer. The link is the replica's, or else chtrace's own.
func (b *breakable) sweep(t *testing.T, replica bool, schemes []string, args ...string) (said string) {
	t.Helper()
	for statement := 1; ; statement++ {
		scheme := schemes[statement%len(schemes)]
		front, fault := b.front[scheme], testcluster.Fault{Statement: statement}
		ports := []int{front.Port}
		if replica {
			fault.Other, ports = b.between, []int{b.between.Port, b.second.TCPPort}
		}
		front.Arm(fault)
		got := b.read(t, scheme, args...)
		if here, there := front.Mend(), b.between.Mend(); !here && !there {
			if got.status != 0 || statement < 10 || replica && !strings.Contains(got.stderr, "(2 replicas)") {
				t.Errorf("after %d statements, without a fault: %s", statement-1, got.stderr)
			}
			return said
		}
		expectNoPartialResult(t, fmt.Sprint("statement ", statement), got, ports...)
		said += got.stderr
	}
}

func TestSlowLosingTheConnectedServerFailsTheRead(t *testing.T) {
	t.Parallel()
	for _, scheme := range faultSchemes {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			b := startBreakable(t, 0, nil)
			link := b.front[scheme]
			t.Run("cut between any two statements", func(t *testing.T) {
				b.sweep(t, false, []string{scheme}, "dump", "q", "--cluster", "")
			})
			for name, fault := range map[string]testcluster.Fault{"at the handshake": {}, "before a result": {Statement: 7}, "amid rows": {Bytes: amidRows}} {
				t.Run("stalled "+name, func(t *testing.T) {
					fault.Stall = true
					got := b.breakOnce(t, link, fault, scheme, "--cluster", "", "--timeout", "5s")
					expectBrokenRead(t, got, b.address(scheme)+" did not answer within 5s")
				})
			}
			t.Run("killed amid rows", func(t *testing.T) {
				got := b.breakOnce(t, link, testcluster.Fault{Bytes: amidRows, Kill: b.first}, scheme, "--cluster", "")
				expectBrokenRead(t, got, b.address(scheme)+" closed the connection")
			})
		})
	}
}

func TestSlowLosingAReplicaIsNeverSilent(t *testing.T) {
	t.Parallel()
	// Beside a dead replica, the server is asked to skip any that does not answer.
	for dead, name := range []string{"in a whole cluster", "beside a dead one"} {
		t.Run(name+"/cut between any two statements", func(t *testing.T) {
			t.Parallel()
			startBreakable(t, dead, nil).sweep(t, true, faultSchemes, "dump", "q")
		})
		t.Run(name+"/amid rows", func(t *testing.T) {
			t.Parallel()
			b := startBreakable(t, dead, nil)
			t.Run("stalled", func(t *testing.T) {
				got := b.breakOnce(t, b.between, testcluster.Fault{Bytes: amidRows, Stall: true}, faultSchemes[dead], "--timeout", "10s")
				expectBrokenRead(t, got, "did not answer within 10s")
			})
			for _, scheme := range faultSchemes {
				t.Run("killed, over "+scheme, func(t *testing.T) {
					got := b.breakOnce(t, b.between, testcluster.Fault{Bytes: amidRows, Kill: b.second}, scheme)
					expectBrokenRead(t, got, "lost a replica during the read")
					expectNoPartialResult(t, "killed", got, b.between.Port, b.second.TCPPort)
					b.second.Restart(t)
				})
			}
		})
	}
	t.Run("for a user whose profile skips dead replicas", func(t *testing.T) {
		t.Parallel()
		b := startBreakable(t, 0, map[string]string{"skip_unavailable_shards": "1"})
		said := b.sweep(t, true, faultSchemes, "pprof", "q", "--user", "reader")
		if !strings.Contains(said, "[replica-lost]") {
			t.Errorf("no loss was told as partial in:\n%s", said)
		}
		if strings.Contains(said, "[replica-without-table]") {
			t.Errorf("a lost replica was said to lack the table in:\n%s", said)
		}
	})
}

func TestSlowACutNeverGivesPartOfTheResult(t *testing.T) {
	t.Parallel()
	first := borrowNode(t)
	insertSamples(t, first, samples{id: "q", leaf: "f", count: 2}, samples{id: "q", leaf: "g", count: 3})
	for scheme, port := range map[string]int{"clickhouse": first.TCPPort, "http": first.HTTPPort} {
		t.Run(scheme, func(t *testing.T) {
			var limit, used atomic.Int64
			address := testcluster.Relay(t, port, func(client io.Writer, server io.Reader) {
				for buffer := make([]byte, 1<<16); ; {
					// The server writes whole packets, so most of these cuts fall between blocks.
					n, err := server.Read(buffer)
					if err != nil || used.Add(1) > limit.Load() {
						return
					}
					client.Write(buffer[:n])
				}
			})
			for limit.Store(0); limit.Load() < 200; limit.Add(1) {
				used.Store(0)
				got := runChtrace(t, "flamegraph", "q", "--format", "folded", "-o", "-", "--cluster", "", "--dsn", scheme+"://secret:"+testcluster.SecretPassword+"@"+address)
				if got.status == 0 && got.stdout == "main;f 2\nmain;g 3\n" && limit.Load() > 0 {
					return
				}
				if got.status != 1 || got.stdout != "" || !strings.Contains(got.stderr, address) || strings.Contains(got.stderr, testcluster.SecretPassword) {
					t.Fatalf("cut after %d reads: %+v", limit.Load(), got)
				}
			}
			t.Error("no run succeeded")
		})
	}
}
