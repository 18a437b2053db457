//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// openTerminal returns a pseudo-terminal, and the screen from which to read what it shows.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { screen.Close() })
	return screen, terminal
}

func TestProgressShowsOnATerminalAndIsErased(t *testing.T) {
	t.Parallel()
	piped := newProcess(t, "top", "-i", "-")
	piped.Env = append(piped.Env, "TERM=xterm")
	pipedInput := piped.startWithStdin(t)
	fmt.Fprint(pipedInput, oneDump)

	screen, terminal := openTerminal(t)
	watched := newProcess(t, "top", "-i", "-")
	watched.Env = append(watched.Env, "TERM=xterm")
	watched.Stdout = terminal
	watched.Stderr = terminal
	watchedInput := watched.startWithStdin(t)
	fmt.Fprint(watchedInput, oneDump)
	terminal.Close()

	var output lockedBuffer
	ended := make(chan struct{})
	go func() {
		io.Copy(&output, screen) // a terminal ends with an error
		close(ended)
	}()
	watched.await(t, "progress", func() bool {
		return strings.Contains(output.String(), " s  Reading") && strings.Contains(output.String(), "B read")
	})
	pipedInput.Close()
	watchedInput.Close()
	for _, p := range []*process{piped, watched} {
		p.wait()
		p.mustSucceed(t)
	}
	<-ended

	const erase, end = "\r\x1b[K", "\x1b[?7h"
	shown := output.String()
	if !strings.Contains(shown[strings.LastIndex(shown, erase)+1:], "main") {
		t.Errorf("want progress and then the result, got %q", shown)
	}
	if strings.Count(shown, end) != strings.Count(shown, end+erase) {
		t.Errorf("a line was not erased: %q", shown)
	}
	if said := piped.stderr.String(); strings.ContainsAny(said, "\r\x1b") {
		t.Errorf("a pipe got %q", said)
	}
}

func TestProgressOfADownloadShowsOnATerminal(t *testing.T) {
	t.Parallel()
	screen, terminal := openTerminal(t)
	p := cappedLookup(t, t.TempDir(), "TERM=xterm "+stallingDebuginfod(t), "--build-id", programBuildID)
	p.Stderr = terminal
	p.start(t)
	terminal.Close()
	go io.Copy(&p.stderr, screen)
	p.await(t, "progress", func() bool {
		shown := p.stderr.String()
		return strings.Contains(shown, "Downloading build "+programBuildID) && strings.Contains(shown, "MiB read")
	})
	p.interrupt(t)
}
