package offline_test

import (
	"context"
	"fmt"
	"log"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/chtrace/offline"
	"github.com/chtrace/chtrace/convert"
)

// From rows with raw addresses and no names, and a debug file, to a pprof profile.
func Example() {
	rows := chtrace.Resolved(
		dump.Files("../../testdata/loadaddr/freebsd.tsv"),
		offline.Resolver{Binaries: []string{"../../testdata/loadaddr/debug/freebsd.debug"}},
	)
	profile, _, err := convert.Pprof(context.Background(), rows, chtrace.Selection{}, convert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// profile.Write saves it for go tool pprof.
	for _, line := range profile.Sample[0].Location[1].Line {
		fmt.Println(line.Function.Name, line.Line)
	}
	// Output:
	// inlined 7
	// step10 15
}
