package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// terminalOf returns the file descriptor of a stream that is a terminal.
func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(interface{ Fd() uintptr })
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	return int(file.Fd()), true
}

func isTerminal(stream any) bool {
	_, ok := terminalOf(stream)
	return ok
}

// awaitTyping ends the progress line if stdin is a terminal, where it would erase what is typed.
func awaitTyping(cmd *cobra.Command, stdin io.Reader) {
	if isTerminal(stdin) {
		progress.From(cmd.Context()).End()
	}
}

// askPassword reads a line without echo, and restores the terminal even on Ctrl-C.
func askPassword(cmd *cobra.Command, stdin io.Reader, account string) (string, error) {
	terminal, ok := terminalOf(stdin)
	if !ok {
		return "", usagef("--ask-password needs a terminal. In a script, set CLICKHOUSE_PASSWORD")
	}
	state, err := term.GetState(terminal)
	if err != nil {
		return "", fmt.Errorf("reading the password: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Password for %s: ", safetext.Line(account))
	defer fmt.Fprintln(cmd.ErrOrStderr())

	password, err := unlessInterrupted(cmd.Context(), func() ([]byte, error) { return term.ReadPassword(terminal) })
	if err != nil {
		return "", errors.Join(fmt.Errorf("reading the password: %w", err), term.Restore(terminal, state))
	}
	return string(password), nil
}

// unlessInterrupted returns what read does, or fails as soon as ctx ends.
// A read from a terminal does not end on Ctrl-C, so it is left behind.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := read()
		done <- outcome{value, err}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
