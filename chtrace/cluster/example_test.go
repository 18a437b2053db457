package cluster_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/cluster"
	"github.com/chtrace/chtrace/convert"
)

// This builds the CPU profile of a query and its children, from every replica.
func Example() {
	ctx := context.Background()
	dsn := os.Getenv("CHTRACE_DSN") // such as clickhouse://reader@db1:9000
	client, err := cluster.Open(ctx, dsn, cluster.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// The client also names the frames that the rows leave unnamed.
	source := chtrace.Resolved(client, client)
	profile, notices, err := convert.Pprof(ctx, source, chtrace.Selection{QueryIDs: []string{"slow-report"}}, convert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, notice := range notices {
		log.Print(notice.Message)
	}
	for _, sample := range profile.Sample {
		fmt.Println(sample.Value[0], "samples in", sample.Location[0].Line[0].Function.Name)
	}
	// Unordered output:
	// 3 samples in DB::Aggregator::mergeBlocks
	// 7 samples in DB::MergeTreeReaderWide::readRows
}
