package main

import (
	"fmt"
	"strings"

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
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
		cmd.SetUsageFunc(func(cmd *cobra.Command) error {
			_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n%s", cmd.UseLine(), cmd.Example, cmd.Annotations["flags"])
			return err
		})
	}
	cmd.Annotations["flags"] += "\n" + heading + ":\n" + set.FlagUsagesWrapped(helpWidth)
	return set
}

// A parsed is a flag whose text a function checks and stores, so that a bad value is wrong usage.
type parsed func(string) error

func (p parsed) Set(s string) error { return p(s) }
func (parsed) String() string       { return "" }
func (parsed) Type() string         { return "value" }

// oneOf is a flag that takes one of a few words, in any letter case, and passes on its position.
func oneOf(set func(int), words ...string) parsed {
	return func(s string) error {
		for i, word := range words {
			if strings.EqualFold(s, word) {
				set(i)
				return nil
			}
		}
		return fmt.Errorf("it must be one of: %s", strings.Join(words, ", "))
	}
}

// eachOf lets a flag take several values, separated by commas or by repeating it.
func eachOf(one parsed) parsed {
	return func(list string) error {
		for s := range strings.SplitSeq(list, ",") {
			if err := one(strings.TrimSpace(s)); err != nil {
				return err
			}
		}
		return nil
	}
}

// firstChanged returns the name of a flag of the set that the user gave, or "".
func firstChanged(set *pflag.FlagSet) (name string) {
	set.VisitAll(func(f *pflag.Flag) {
		if f.Changed && name == "" {
			name = f.Name
		}
	})
	return name
}
