//go:build unix

package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestProgressShowsOnATerminalAndIsErased(t *testing.T) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	var runs []*faultRun
	var inputs []io.WriteCloser
	for _, onTerminal := range []bool{false, true} {
		r := newFaultRun(t, builtBinary(t), "top", "-i", "-")
		r.Env = append(r.Env, "TERM=xterm")
		if onTerminal {
			r.Stdout, r.Stderr = terminal, terminal
		}
		stdin, err := r.StdinPipe()
		if err == nil {
			err = r.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(stdin, faultRows)
		runs, inputs = append(runs, r), append(inputs, stdin)
	}
	terminal.Close()
	defer time.AfterFunc(20*time.Second, func() { runs[1].Process.Kill() }).Stop()
	first := make([]byte, 1)
	if _, err := screen.Read(first); err != nil {
		t.Fatalf("nothing was shown: %v", err)
	}
	for _, stdin := range inputs {
		stdin.Close()
	}
	rest, _ := io.ReadAll(screen) // a terminal ends with an error
	for _, r := range runs {
		if err := r.Wait(); err != nil {
			t.Errorf("%v: %s", err, &r.stderr)
		}
	}
	shown := string(first) + string(rest)
	const erase, end = "\r\x1b[K", "\x1b[?7h"
	if !strings.Contains(shown, " s  Reading") || !strings.Contains(shown, "B read") || !strings.Contains(shown[strings.LastIndex(shown, erase)+1:], "main") {
		t.Errorf("want progress and then the result, got %q", shown)
	}
	if strings.Count(shown, end) != strings.Count(shown, end+erase) {
		t.Errorf("a line was not erased: %q", shown)
	}
	if piped := runs[0].stderr.String(); strings.ContainsAny(piped, "\r\x1b") {
		t.Errorf("a pipe got %q", piped)
	}
}
