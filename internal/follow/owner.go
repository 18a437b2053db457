package follow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
)

// An Owner is the export that a state belongs to. Its text is stored and compared, so it may never change.
type Owner struct {
	Exporter  string `json:"exporter"`
	Selection string `json:"selection"`
}

// NewOwner describes an export. Server has the flags that choose its replicas and
// table, as names and values. The address is not among them, since any replica will do.
func NewOwner(exporter string, sel chtrace.Selection, server ...[2]string) Owner {
	var parts []string
	add := func(given bool, name string, value any) {
		if given {
			parts = append(parts, fmt.Sprintf("--%s %q", name, fmt.Sprint(value)))
		}
	}
	for _, flag := range server {
		add(true, flag[0], flag[1])
	}
	add(sel.Match != nil, "match", sel.Match)
	add(sel.QueryHashes != nil, "query-hash", slices.Sorted(slices.Values(sel.QueryHashes)))
	add(sel.IDMatch != nil, "id-match", sel.IDMatch)
	add(sel.Children != chtrace.AllQueries, "children", []string{"all", "only", "none"}[sel.Children])
	add(sel.Replicas != nil, "replica", slices.Sorted(slices.Values(sel.Replicas)))
	add(sel.Threads != nil, "thread", slices.Sorted(slices.Values(sel.Threads)))
	if parts == nil {
		parts = []string{"everything"}
	}
	return Owner{Exporter: exporter, Selection: strings.Join(parts, " ")}
}
