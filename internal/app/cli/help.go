package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

// flagGroup adds flags to a command, and lists them in its help under a heading of their own.
func flagGroup(cmd *cobra.Command, heading string, define func(*pflag.FlagSet)) *pflag.FlagSet {
	set := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	set.SortFlags = false
	define(set)
	cmd.Flags().AddFlagSet(set)
	set.VisitAll(func(f *pflag.Flag) {
		if c, ok := f.Value.(choice); ok {
			// It fails only for a flag that is unknown, or that has its completion already.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
		cmd.SetUsageFunc(func(cmd *cobra.Command) error {
			_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\n"+
				"Examples:\n%s\n%s", cmd.UseLine(), cmd.Example, cmd.Annotations["flags"])
			return err
		})
	}
	cmd.Annotations["flags"] += "\n" + heading + ":\n" + set.FlagUsagesWrapped(helpWidth)
	return set
}

// commandGroup adds commands that the help lists together.
func commandGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}
