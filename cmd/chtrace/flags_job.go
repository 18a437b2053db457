package main

import (
	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
)

// selectAndWrite is the start of a command that turns a selection into one
// result. Both are checked before any source is opened, so a mistake costs nothing.
func selectAndWrite(in *sourceFlags, out *outputFlags, run func(*cobra.Command, chtrace.Selection, *result) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, ids []string) error {
		sel, err := in.selection(ids)
		if err != nil {
			return err
		}
		result, err := out.create(cmd, in.files())
		if err != nil {
			return err
		}
		defer result.discard()
		return run(cmd, sel, result)
	}
}
