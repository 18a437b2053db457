//go:build versions

package testcluster

import (
	"strings"
	"testing"
)

func TestVersionsAreWhatTheyAreCalled(t *testing.T) {
	t.Parallel()
	for _, version := range Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			node := Start(t, Options{Version: version}).Nodes[0]
			if got := node.Query(t, "SELECT version()"); !strings.HasPrefix(got, version+".") {
				t.Errorf("the engine says that it is %s", got)
			}
		})
	}
}
