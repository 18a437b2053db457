//go:build unix

package testcluster

import (
	"syscall"
	"testing"
)

// Freeze suspends the node's process until thaw is called or the test ends.
// The kernel still accepts connections to it, and nothing answers them.
func (n *Node) Freeze(t testing.TB) (thaw func()) {
	t.Helper()
	process := n.process
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	thaw = func() { process.Signal(syscall.SIGCONT) } // fails only if the node was stopped meanwhile
	t.Cleanup(thaw)
	return thaw
}
