package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
)

// selectionFlags say which rows to read.
type selectionFlags struct{ sel chtrace.Selection }

func (f *selectionFlags) register(cmd *cobra.Command) {
	sel := &f.sel
	flagGroup(cmd, "Selection (with none, a file is read whole and a server gives its last 15 minutes)", func(set *pflag.FlagSet) {
		set.BoolVar(&sel.Last, "last", false, "this user's latest finished query")
		set.Var(timeFlag(&sel.Since), "since", "from this `time`: '2026-01-31 14:00' (local), RFC 3339, or a duration ago such as 2h")
		set.Var(timeFlag(&sel.Until), "until", "up to this `time`")
		set.Var(parsed(func(s string) error { return regexpFlag(&sel.Match)("(?s)" + s) }), "match", "queries whose text matches this `regexp`, in which . matches a line break too")
		set.Var(numbersFlag(&sel.QueryHashes), "query-hash", "queries with this normalized_query_`hash` (repeatable)")
		set.Var(regexpFlag(&sel.IDMatch), "id-match", "rows whose query id matches this `regexp`; '^$' is work outside any query")
		set.Var(oneOf(func(i int) { sel.Children = chtrace.Children(i) }, "all", "only", "none"), "children", "child queries on other shards: `all|only|none` (default all)")
		set.StringSliceVar(&sel.Replicas, "replica", nil, "rows of the replica with this `name` (repeatable)")
		set.Var(numbersFlag(&sel.Threads), "thread", "rows of the thread with this `id` (repeatable)")
	})
}

func (f *selectionFlags) selection(ids []string) (chtrace.Selection, error) {
	sel := f.sel
	sel.QueryIDs = ids
	for _, id := range ids {
		if id == "" {
			return sel, usagef("a query id is empty. For work outside any query, pass --id-match '^$'")
		}
		// A bare word may well be both an id and the name of its saved profile.
		if info, err := os.Stat(id); err == nil && !info.IsDir() && strings.ContainsAny(id, `./\`) {
			return sel, usagef("%s is a file, where a query id was expected. Put -i before each file to read", id)
		}
	}
	if sel.Last && len(ids) > 0 {
		return sel, usagef("pass either --last or query ids, not both")
	}
	if !sel.Until.IsZero() && sel.Since.After(sel.Until) {
		return sel, usagef("--since is later than --until")
	}
	return sel, nil
}

// title names a profile by its type and queries.
func title(t chtrace.Type, sel chtrace.Selection) string {
	text := string(t) + " profile"
	if len(sel.QueryIDs) > 0 {
		text += " of " + notice.List(sel.QueryIDs)
	}
	return text
}
