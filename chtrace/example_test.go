package chtrace_test

import (
	"context"
	"fmt"
	"log"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
)

// A source streams events. Their frames are settled only when Read returns.
func ExampleSource() {
	samples := map[*chtrace.Stack]int64{}
	sel := chtrace.Selection{QueryIDs: []string{"demo-sort"}, Types: []chtrace.Type{chtrace.CPU}}
	trace, err := dump.Files("../testdata/named.tsv.zst").Read(context.Background(), sel, func(e *chtrace.Event) error {
		samples[e.Stack] += e.Count
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	var total int64
	for _, stack := range trace.Stacks {
		total += samples[stack]
	}
	fmt.Println(total, "samples on", trace.Runs[0].Replica.Name)
	// Output: 946 samples on demo-1
}
