package cli

import (
	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/core/env"
)

func exportCommand(e env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Send spans or profiles to a receiver, once or continuously",
		Example: `  chtrace export otlp --since 1h -o spans.json
  chtrace export pyroscope --endpoint http://pyroscope:4040 --since 10m`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to export to, as in: chtrace export otlp")
		},
	}
	cmd.AddCommand(exportPyroscopeCommand(e))
	cmd.AddCommand(exportOTLPCommand(e))
	return cmd
}
