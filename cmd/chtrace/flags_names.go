package main

import (
	"encoding/hex"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/offline"
	"github.com/chtrace/chtrace/internal/addr2line"
	"github.com/chtrace/chtrace/internal/frames"
	"github.com/chtrace/chtrace/internal/loadaddr"
)

// nameFlags say where the names of frames come from, and how they are shown.
type nameFlags struct {
	view    frames.View
	offline offline.Resolver
	inlines bool
}

func (f *nameFlags) register(cmd *cobra.Command) {
	flagGroup(cmd, "Names", func(set *pflag.FlagSet) {
		set.Var(oneOf(func(i int) { f.view.FullNames = i == 1 }, "short", "full"), "names", "`short|full`: short names have no parameters or template arguments (default short)")
		set.BoolVar(&f.view.RawFrames, "raw-frames", false, "keep the profiler's own frames")
		set.BoolVar(&f.inlines, "inlines", false, "ask the server for inlined frames; it needs its debug package")
	})
	f.registerDebugFiles(cmd)
}

func (f *nameFlags) registerDebugFiles(cmd *cobra.Command) {
	flagGroup(cmd, "Debug files", func(set *pflag.FlagSet) {
		set.StringArrayVar(&f.offline.Binaries, "binary", nil, "name frames from the executable, debug file, directory or debug package at this `path` (repeatable)")
		set.BoolVar(&f.offline.Force, "force", false, "use --binary even if its build id is not the rows'")
		set.BoolVar(&f.offline.NoCache, "no-cache", false, "neither read nor write the symbol cache")
		set.Var(buildIDFlag(&f.offline.BuildID), "build-id", "the build `id` of rows that have none")
		set.Var(parsed(func(s string) error {
			addresses, _, err := addr2line.Parse(s, 0)
			if err != nil || len(addresses) != 1 || addresses[0]%loadaddr.PageSize != 0 {
				return errors.New("it must be the start of a page, such as 0x7f75ec200000. Write 0x before a hexadecimal number")
			}
			f.offline.LoadAddress = &addresses[0]
			return nil
		}), "load-address", "the `address` at which the binary was loaded, for rows with raw addresses (default: inferred)")
	})
}

// resolvers lists the ways to name frames, in order. The server may be nil.
func (f *nameFlags) resolvers(server chtrace.Resolver) []chtrace.Resolver {
	var resolvers []chtrace.Resolver
	if len(f.offline.Binaries) > 0 {
		resolvers = append(resolvers, f.offline)
	}
	if server != nil {
		resolvers = append(resolvers, server)
	}
	// With --binary, the first resolver has already searched by build id.
	if len(f.offline.Binaries) == 0 {
		resolvers = append(resolvers, f.offline)
	}
	return resolvers
}

func buildIDFlag(id *string) parsed {
	return func(s string) error {
		*id = s
		if _, err := hex.DecodeString(s); err != nil {
			return errors.New("it must be hexadecimal, as SELECT buildId() gives it")
		}
		return nil
	}
}
