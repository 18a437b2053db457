package follow

import (
	"regexp"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
)

func TestOwnerHasTheTextOfVersion1(t *testing.T) {
	sel := chtrace.Selection{Match: regexp.MustCompile(`a"\d`), IDMatch: regexp.MustCompile("^$"), QueryHashes: []uint64{9, 8},
		Children: chtrace.OnlyChildren, Replicas: []string{"b", "a"}, Threads: []uint64{7}}
	const want = `--cluster "" --match "a\"\\d" --query-hash "[8 9]" --id-match "^$" --children "only" --replica "[a b]" --thread "[7]"`
	if got := NewOwner("otlp", sel, [2]string{"cluster", ""}).Selection; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
