//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// startWithSamples starts a node that has two samples of the query q, whose stack is main;f.
func startWithSamples(t *testing.T) *testcluster.Node {
	n := testcluster.Start(t, testcluster.Options{}).Nodes[0]
	n.Exec(t, `INSERT INTO system.trace_log (event_date, event_time, trace_type, query_id, trace, symbols, lines)
		SELECT today(), now(), 'CPU', 'q', [2000, 1000], ['f', 'main'], ['', ''] FROM numbers(2)`)
	return n
}

// A process reads the system's certificate authorities only once.
func TestConnectTrustsTheSystemsAuthorities(t *testing.T) {
	t.Parallel()
	n := startWithSamples(t)
	for scheme, port := range map[string]int{"clickhouse": n.TCPPort, "https": n.HTTPPort} {
		address, ca := testcluster.TLSProxy(t, port)
		p := newProcess(t, "flamegraph", "q", "--format", "folded", "-o", "-", "--secure", "--dsn", scheme+"://default@"+address)
		p.Env = append(p.Env, "SSL_CERT_FILE="+ca)
		if got, err := p.Output(); err != nil || string(got) != "main;f 2\n" {
			t.Errorf("%s: got %q, %v\n%s", scheme, got, err, &p.stderr)
		}
	}
}

func TestConnectAsksForThePasswordWithoutEcho(t *testing.T) {
	t.Parallel()
	dsn := startWithSamples(t).HTTPDSN()
	args := []string{"flamegraph", "q", "--format", "folded", "-o", "-", "--dsn", dsn, "-u", "secret", "--ask-password"}
	if said := newProcess(t, args...).run(t).stderr.String(); !strings.Contains(said, "needs a terminal") {
		t.Errorf("without a terminal: %s", said)
	}
	for typed, want := range map[string]string{testcluster.SecretPassword + "\n": "main;f 2", "s3cret\x03": "interrupted"} {
		p := newProcess(t, args...)
		p.Stderr = nil // so that it goes to the terminal
		terminal, err := pty.Start(p.Cmd)
		if err != nil {
			t.Fatal(err)
		}
		defer terminal.Close()
		screen := bufio.NewReader(terminal)
		prompt, _ := screen.ReadString(':')
		if !strings.HasPrefix(prompt, "Password for secret") {
			t.Fatalf("the terminal shows %s", prompt)
		}
		// The prompt comes a moment before the echo is off.
		p.await(t, "the echo to stop", func() bool { return !isLikeNew(t, terminal) })
		io.WriteString(terminal, typed)
		rest, _ := io.ReadAll(screen) // ends with an error when the program exits
		p.wait()
		if !strings.Contains(string(rest), want) || strings.Contains(string(rest), "s3cret") {
			t.Errorf("the terminal shows %s%s", prompt, rest)
		}
		if !isLikeNew(t, terminal) {
			t.Errorf("after %q, the terminal was not restored", want)
		}
	}
}

// isLikeNew reports whether a terminal is in the state of a new one, which echoes.
func isLikeNew(t *testing.T, terminal *os.File) bool {
	fresh, other, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer fresh.Close()
	defer other.Close()
	want, _ := term.GetState(int(fresh.Fd()))
	got, err := term.GetState(int(terminal.Fd()))
	return err == nil && *got == *want
}
