package testcluster

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// A Fault says when and how a [Link] breaks. The zero value closes its connections at once.
type Fault struct {
	// Statement counts, from 1, the statements that the link carries. It breaks
	// before the server sees that one or, with 0, at once. All connections break together.
	Statement int
	// Bytes, if above 0, puts the break off until so many more have come from the server.
	Bytes int
	// Stall keeps the connections open and silent, and accepts more. Otherwise they are closed.
	Stall bool
	// Kill is stopped at the moment of the fault, if it is not nil.
	Kill *Node
	// Other, if it is not nil, is cut at that moment, and this link stays whole.
	Other *Link
}

// A Link is a TCP proxy to a loopback port that breaks on demand.
type Link struct {
	// Port is the link's own port on 127.0.0.1.
	Port int

	serverPort int
	marker     []byte

	mu         sync.Mutex
	fault      *Fault // nil unless the link is armed
	statements int    // since it was armed
	broken     bool
	clients    map[net.Conn]bool
}

// NewLink forwards connections to a port until the test ends.
// It counts a statement each time that a client sends the marker, such as a prefix of query ids.
func NewLink(t testing.TB, port int, marker string) *Link {
	t.Helper()
	listener := listen(t)
	l := &Link{
		Port:       listener.Addr().(*net.TCPAddr).Port,
		serverPort: port,
		marker:     []byte(marker),
		clients:    map[net.Conn]bool{},
	}
	serve(listener, l.handle)
	t.Cleanup(func() { l.Mend() })
	return l
}

// Arm sets the next fault, and counts statements from now.
func (l *Link) Arm(f Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = &f
	l.statements = 0
	if f.Statement == 0 && f.Bytes == 0 {
		l.applyFault()
	}
}

// Mend takes the fault away, and reports whether it had broken this link.
func (l *Link) Mend() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	wasBroken := l.broken
	if wasBroken {
		l.closeClients()
	}
	l.fault = nil
	l.broken = false
	return wasBroken
}

// handle serves one connection.
func (l *Link) handle(client net.Conn) {
	l.mu.Lock()
	broken := l.broken
	stalled := broken && l.fault.Stall
	l.clients[client] = true
	l.mu.Unlock()
	if stalled {
		return // Mend closes the connection.
	}
	defer client.Close()
	if broken {
		return
	}
	server, err := dial(l.serverPort)
	if err != nil {
		return
	}
	defer server.Close()

	go func() {
		l.copy(client, client, server, l.countStatement)
		server.Close()
	}()
	l.copy(client, server, client, func(answer []byte) { l.countBytes(client, answer) })
}

// copy forwards one direction of a client's connection until a read fails. It first shows each read to inspect,
// under the lock. It drops what it reads while the link is broken, and after a break has cut this client off.
func (l *Link) copy(client, from, to net.Conn, inspect func([]byte)) {
	connected := func() bool { return !l.broken && l.clients[client] }
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		l.mu.Lock()
		if connected() {
			inspect(buffer[:n]) // may break the link
		}
		forward := connected()
		l.mu.Unlock()
		if forward {
			to.Write(buffer[:n]) // the reading side learns of a failure too
		}
	}
}

// The methods below need the lock.

// countStatement looks at what a client sent, and breaks the link if that is the fault's statement.
func (l *Link) countStatement(sent []byte) {
	if l.fault == nil || !bytes.Contains(sent, l.marker) {
		return
	}
	l.statements++
	if l.statements == l.fault.Statement && l.fault.Bytes == 0 {
		l.applyFault()
	}
}

// countBytes looks at what the server answered. If that holds the fault's byte,
// it passes on those before it and breaks the link.
func (l *Link) countBytes(client net.Conn, answer []byte) {
	f := l.fault
	if f == nil || f.Bytes <= 0 || l.statements < f.Statement {
		return
	}
	if len(answer) >= f.Bytes {
		client.Write(answer[:f.Bytes-1])
		l.applyFault()
	}
	f.Bytes -= len(answer)
}

func (l *Link) applyFault() {
	if l.fault.Other != nil {
		l.fault.Other.Arm(Fault{})
		return
	}
	l.broken = true
	if l.fault.Kill != nil {
		l.fault.Kill.Stop()
	}
	if !l.fault.Stall {
		l.closeClients()
	}
}

func (l *Link) closeClients() {
	for client := range l.clients {
		client.Close()
	}
	clear(l.clients)
}
