package cli

import (
	"regexp"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/source/server"
)

func TestOwnerHasTheTextOfVersion1(t *testing.T) {
	sel := chtrace.Selection{Match: regexp.MustCompile(`a"\d`), IDMatch: regexp.MustCompile("^$"), QueryHashes: []uint64{9, 8},
		Children: chtrace.OnlyChildren, Replicas: []string{"b", "a"}, Threads: []uint64{7}}
	const want = `--cluster "" --match "a\"\\d" --query-hash "[8 9]" --id-match "^$" --children "only" --replica "[a b]" --thread "[7]"`
	if got := storedSelection(sel, server.Options{Cluster: new("")}, false); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
