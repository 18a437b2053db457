package main

import (
	"os"

	pprof "github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/pprofui"
	"github.com/chtrace/chtrace/internal/progress"
)

// serveSelection carries out pprof --http. It takes the port first, since a read may be long.
func serveSelection(cmd *cobra.Command, address string, in *profileFlags, ids []string, out *outputFlags) error {
	sel, err := in.selection(ids)
	if err != nil {
		return err
	}
	if out.path != "" {
		return usagef("--http writes no file. Drop --output, or use the page's Download link")
	}
	server, err := pprofui.Listen(address)
	if err != nil {
		return err
	}
	defer server.Close()
	p, err := in.read(cmd, sel)
	if err != nil {
		return err
	}
	if err := sayNotices(cmd, p.Notices, out.strict); err != nil {
		return err
	}
	return servePprof(cmd, server, p.Pprof(), out.show)
}

// openInPprof shows a written profile in pprof's web UI, on a free loopback port.
func openInPprof(cmd *cobra.Command, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	p, err := pprof.ParseData(data)
	if err != nil {
		return err
	}
	server, err := pprofui.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	defer server.Close()
	return servePprof(cmd, server, p, true)
}

func servePprof(cmd *cobra.Command, server *pprofui.Server, p *pprof.Profile, open bool) error {
	progress.From(cmd.Context()).End()
	return server.Serve(cmd.Context(), p, func() {
		if !server.Loopback() {
			say(cmd, "The address is not loopback: anyone who can reach this port can read the profile, without a password.")
		}
		say(cmd, "Serving pprof at %s until Ctrl-C.", server.URL())
		if open {
			openAddress(cmd, server.URL())
		}
	})
}
