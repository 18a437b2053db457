package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/source/server"
)

// stateOwner describes the export that a state file belongs to.
func stateOwner(cmd *cobra.Command, in *sourceFlags, sel chtrace.Selection) follow.Owner {
	selection := storedSelection(sel, in.server.reach(), in.server.set.Changed("table"))
	return follow.Owner{Exporter: cmd.Name(), Selection: selection}
}

// storedSelection writes a selection as flags. State files hold this text, and resume
// only under the same text, so it may never change. The server's address is not
// a part of it, since any replica will do.
func storedSelection(sel chtrace.Selection, reach server.Options, tableGiven bool) string {
	var parts []string
	add := func(flag string, value any) {
		parts = append(parts, fmt.Sprintf("--%s %q", flag, fmt.Sprint(value)))
	}
	if reach.Cluster != nil {
		add("cluster", *reach.Cluster)
	}
	if tableGiven {
		add("table", reach.Table)
	}
	if sel.Match != nil {
		add("match", sel.Match)
	}
	if sel.QueryHashes != nil {
		add("query-hash", slices.Sorted(slices.Values(sel.QueryHashes)))
	}
	if sel.IDMatch != nil {
		add("id-match", sel.IDMatch)
	}
	if sel.Children != chtrace.AllQueries {
		add("children", []string{"all", "only", "none"}[sel.Children])
	}
	if sel.Replicas != nil {
		add("replica", slices.Sorted(slices.Values(sel.Replicas)))
	}
	if sel.Threads != nil {
		add("thread", slices.Sorted(slices.Values(sel.Threads)))
	}
	if parts == nil {
		return "everything"
	}
	return strings.Join(parts, " ")
}
