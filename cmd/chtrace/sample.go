package main

import (
	"io"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/output"
	"github.com/chtrace/chtrace/internal/radar"
	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/sampling"
)

// sampleFlags are the flags of the sample command.
type sampleFlags struct {
	in         sourceFlags
	out        reportFlags
	sampling   samplingFlags
	configPath string
	noCalls    bool
}

func sampleCommand() *cobra.Command {
	f := &sampleFlags{}
	cmd := &cobra.Command{
		Use:   "sample [QUERY_ID...]",
		Short: "Compare and tune sampling policies on past traces",
		Long:  "Replays past traces through every sampler, and prints what each would keep within the budget (default 13%).\nIt sends nothing. It accepts export's --sampler, and shows all of them whichever is named.",
		Example: `  chtrace sample --since 1h --budget 13%
  chtrace sample -i traces.json --collector-config tail-sampling.yaml`,
		RunE: f.run,
	}
	f.out.register(cmd)
	flagGroup(cmd, "Sample", func(set *pflag.FlagSet) {
		noCallsFlag(set, &f.noCalls)
		set.StringVar(&f.configPath, "collector-config", "", "write RADAR's learned rules to this `file`, as tail_sampling policies")
	})
	f.sampling.chosen.Budget.Share = 0.13
	f.sampling.register(cmd)
	f.in.register(cmd)
	return cmd
}

func (f *sampleFlags) run(cmd *cobra.Command, ids []string) error {
	f.sampling.chosen.Sampler = sampling.Radar // all of them run, and only this one has options to check
	o, err := f.sampling.options()
	if err != nil {
		return err
	}
	sel, err := f.in.selection(ids)
	if err != nil {
		return err
	}
	inputs := append(f.in.files(), f.sampling.rulesPath)
	result, err := f.out.create(cmd, inputs)
	if err != nil {
		return err
	}
	defer result.discard()
	var config *output.File
	if f.configPath != "" {
		a, _ := filepath.Abs(f.configPath) // without a working folder, creating the file fails
		b, _ := filepath.Abs(result.path)
		if f.configPath == "-" || a == b {
			return usagef("--collector-config needs a file of its own, such as tail-sampling.yaml")
		}
		if config, err = output.Create(f.configPath, inputs); err != nil {
			return err
		}
		defer config.Discard()
	}

	var items []sampling.Item
	trace, err := requestReader{&f.in, cmd}.Read(cmd.Context(), sel, request.Options{Calls: !f.noCalls}, func(r *request.Request) error {
		items = append(items, sampling.ItemOf(r, o))
		return nil
	})
	if err != nil {
		return err
	}
	comparison, err := sampling.Compare(items, o)
	if err != nil {
		return err
	}
	findings := comparison.Report()
	findings.Notices = append(trace.Notices, findings.Notices...)
	if err := result.writeReport(findings); err != nil || config == nil {
		return err
	}
	if err := config.Commit(cmd.Context(), func(w io.Writer) error { return radar.WriteCollectorConfig(w, comparison.Training.Learned) }); err != nil {
		return err
	}
	say(cmd, "Wrote %s. Add it to your Collector's configuration, and restart the Collector.", f.configPath)
	return nil
}
