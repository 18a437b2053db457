// Command chtrace turns ClickHouse's system.trace_log into flame graphs, pprof profiles and timelines.
package main

import (
	"os"

	"github.com/chtrace/chtrace/internal/app/cli"
	"github.com/chtrace/chtrace/internal/core/env"
)

func main() {
	os.Exit(cli.Run(cli.UntilInterrupted(), env.Process(), os.Args[1:], os.Stdout, os.Stderr))
}
