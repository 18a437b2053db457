package dump_test

import (
	"context"
	"fmt"
	"log"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
)

func ExampleFiles() {
	samples := map[string]int64{}
	_, err := dump.Files("../../testdata/named.tsv.zst").Read(context.Background(), chtrace.Selection{Detail: chtrace.ByQuery}, func(e *chtrace.Event) error {
		samples[e.Query.ID] += e.Count
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(samples["demo-insert"], samples["demo-join"])
	// Output: 868 630
}
