package cli

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/core/env"
)

func TestReleasedFlags(t *testing.T) {
	t.Parallel()
	expectGoldenLines(t, "flags.txt", describeFlags(rootCommand(env.Env{})))
}

// describeFlags returns a line for cmd, for each of its flags, and likewise for the commands under it.
func describeFlags(cmd *cobra.Command) []string {
	// Cobra adds these two flags only when a command runs.
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()

	lines := []string{cmd.CommandPath()}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		names := "--" + flag.Name
		if flag.Shorthand != "" {
			names += " -" + flag.Shorthand
		}
		lines = append(lines, fmt.Sprintf("%s %s %s %q", cmd.CommandPath(), names, flag.Value.Type(), flag.DefValue))
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, describeFlags(child)...)
	}
	return lines
}
