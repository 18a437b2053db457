package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/doctor"
	"github.com/chtrace/chtrace/internal/notice"
)

func doctorCommand() *cobra.Command {
	var server serverFlags
	var out reportFlags
	cmd := &cobra.Command{
		Use:   "doctor [QUERY_ID...]",
		Short: "Find out why there is no data, and how to get some",
		Long: `Checks the connection, cluster, tables, grants, profiler settings, symbols, XRay
support, lost samples and the log's size, and prints the fix for each finding.
It fails if a problem leaves nothing to read, or with --strict if a replica is missing.`,
		Example: `  chtrace doctor --host ch1
  chtrace doctor QUERY_ID --format json`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			result, err := out.create(cmd, nil)
			if err != nil {
				return err
			}
			defer result.discard()
			var findings doctor.Findings
			client, disconnect, err := server.open(cmd, false)
			if _, misused := errors.AsType[usageError](err); misused {
				return err
			} else if err != nil {
				findings = doctor.Unreachable(err)
			} else {
				defer disconnect()
				findings = doctor.Examine(cmd.Context(), client, ids)
			}
			if err := result.writeReport(findings.Report()); err != nil {
				return err
			}
			if n := findings.Problems(); n > 0 {
				return fmt.Errorf("found %s", notice.Count(n, "problem"))
			}
			if out.strict && findings.Incomplete() {
				return errors.New("data is missing, and --strict was given")
			}
			return nil
		},
	}
	out.register(cmd)
	server.register(cmd)
	return cmd
}
