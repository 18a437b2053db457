package testcluster

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"testing"
)

// A Fault says when and how a [Link] breaks.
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

// A Link carries connections to a loopback port, and breaks on demand.
type Link struct {
	// Port is the link's own port on 127.0.0.1.
	Port int

	mu         sync.Mutex
	fault      *Fault
	statements int
	broken     bool
	clients    map[net.Conn]bool
}

// NewLink stands before a port until the test ends. It knows a statement by a text that is sent with each.
func NewLink(t testing.TB, port int, marker string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Port: listener.Addr().(*net.TCPAddr).Port, clients: map[net.Conn]bool{}}
	serve(t, listener, func(client net.Conn) { l.carry(client, port, []byte(marker)) })
	t.Cleanup(func() { l.Mend() })
	return l
}

// Arm sets the next fault, and counts statements from now.
func (l *Link) Arm(f Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault, l.statements = &f, 0; f.Statement == 0 && f.Bytes == 0 {
		l.snap()
	}
}

// Mend takes the fault away, and reports whether it had struck.
func (l *Link) Mend() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	struck := l.broken
	if struck {
		l.closeClients()
	}
	l.fault, l.broken = nil, false
	return struck
}

func (l *Link) snap() {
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

func (l *Link) carry(client net.Conn, port int, marker []byte) {
	l.mu.Lock()
	broken := l.broken
	stalls := broken && l.fault.Stall
	l.clients[client] = true
	l.mu.Unlock()
	if stalls {
		return
	}
	defer client.Close()
	if broken {
		return
	}
	server, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return
	}
	defer server.Close()

	go func() {
		l.pump(client, client, server, func(sent []byte) {
			if l.fault != nil && bytes.Contains(sent, marker) {
				if l.statements++; l.statements == l.fault.Statement && l.fault.Bytes == 0 {
					l.snap()
				}
			}
		})
		server.Close()
	}()
	l.pump(client, server, client, func(answer []byte) {
		if f := l.fault; f != nil && l.statements >= f.Statement && f.Bytes > 0 {
			if len(answer) >= f.Bytes {
				client.Write(answer[:f.Bytes-1])
				l.snap()
			}
			f.Bytes -= len(answer)
		}
	})
}

// pump shows each read to inspect, under the lock, and passes it on unless the link has broken under the client.
func (l *Link) pump(client, from, to net.Conn, inspect func([]byte)) {
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		l.mu.Lock()
		if !l.broken && l.clients[client] {
			inspect(buffer[:n])
		}
		passes := !l.broken && l.clients[client]
		l.mu.Unlock()
		if passes {
			to.Write(buffer[:n]) // the reading side learns of a failure too
		}
	}
}
