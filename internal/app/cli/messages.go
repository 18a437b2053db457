package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/app/inspect"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// say writes a line for the person at the terminal. Stdout is kept for results.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(option.AsFlags(fmt.Sprintf(format, args...))))
}

const verboseFlag = "verbose"

// logOf returns the log through which the library speaks while a command runs.
func logOf(cmd *cobra.Command) progress.Log {
	log := progress.Log{Wait: func(sentence string) { say(cmd, "%s", sentence) }}
	// The error is that of a command without the flag.
	if verbose, _ := cmd.Flags().GetBool(verboseFlag); verbose {
		log.Detail = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), safetext.Lines(option.AsFlags(text))) }
	}
	return log
}

func sayNotices(cmd *cobra.Command, notices []chtrace.Notice) {
	for _, n := range notices {
		say(cmd, "Notice [%s]: %s", n.Code, n.Message)
	}
}

// checkNotices prints notices. If strict, it fails when one is about missing data.
func checkNotices(cmd *cobra.Command, notices []chtrace.Notice, strict bool) error {
	sayNotices(cmd, notices)
	if missing := missingCodes(notices); strict && missing != "" {
		return fmt.Errorf("data is missing (%s), and --strict was given. Without it, the rest is used", missing)
	}
	return nil
}

// missingCodes lists the codes of the notices about missing data, each once.
func missingCodes(notices []chtrace.Notice) string {
	var codes []string
	for _, n := range notices {
		if n.MissingData && !slices.Contains(codes, n.Code) {
			codes = append(codes, n.Code)
		}
	}
	return strings.Join(codes, ", ")
}

// sayRequestsRead says how many requests an answer is based on.
func sayRequestsRead(cmd *cobra.Command, inspector *inspect.Inspector, count int) {
	say(cmd, "Read %s: %s", inspector.Name(), human.Count(count, "request"))
}

// sayRetry tells of a failure that will be tried again.
func sayRetry(cmd *cobra.Command) func(error, time.Duration) {
	return func(err error, wait time.Duration) {
		say(cmd, "Trying again in %s: %v", wait.Round(10*time.Millisecond), err)
	}
}
