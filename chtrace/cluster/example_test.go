package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/chtrace/cluster"
	"github.com/chtrace/chtrace/convert"
)

// This builds the CPU profile of a query and its children, from every replica.
func Example() {
	ctx := context.Background()
	client, err := cluster.Open(ctx, "clickhouse://reader@clickhouse.example:9000", cluster.Options{})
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
	fmt.Println(len(profile.Sample), "stacks")
}
