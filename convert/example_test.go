package convert_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/dump"
	"github.com/chtrace/chtrace/convert"
)

func ExamplePprof() {
	rows := dump.Files("../testdata/named.tsv.zst")
	query := chtrace.Selection{QueryIDs: []string{"demo-sort"}}
	profile, notices, err := convert.Pprof(context.Background(), rows, query, convert.Options{Period: 4 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	var cpu time.Duration
	for _, sample := range profile.Sample {
		cpu += time.Duration(sample.Value[1])
	}
	fmt.Println(cpu)
	for _, n := range notices {
		fmt.Println(n.Code)
	}
	// Output:
	// 3.784s
	// unnamed-frames
}
