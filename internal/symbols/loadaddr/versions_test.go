//go:build versions

package loadaddr

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// ClickHouse calls what it stores file offsets. The resolver takes them for ELF addresses, which differ from those.
// These engines have no profiler here, so the stacks come from system.stack_trace, which follows trace_log's rule.
func TestVersionsStoreELFAddresses(t *testing.T) {
	t.Parallel()
	// Frames in other libraries are raw addresses in 26.9, and 0 in 26.11.
	for version, wantZeros := range map[string]bool{"26.9": false, "26.11": true} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			node := testcluster.Start(t, testcluster.Options{Version: version}).Nodes[0]
			stacks := runningStacks(t, node)
			library, err := os.Open(node.Library())
			if err != nil {
				t.Fatal(err)
			}
			defer library.Close()
			image, err := NewImage(library, library)
			if err != nil {
				t.Fatal(err)
			}
			noDWARF := func(context.Context) ([]uint64, error) { return nil, nil }
			placed, err := image.Locator(noDWARF).Place(t.Context(), stacks, Facts{Given: new(uint64(0)), Linux: true})
			if err != nil || placed[0].Base != 0 || placed[0].Contradicted || placed[0].Fit < 15 {
				t.Fatalf("got %+v, %v", placed, err)
			}
			for _, stack := range stacks {
				for _, f := range stack.Frames {
					if !image.Holds(0, f.Address) && (f.Address == 0) != wantZeros {
						t.Fatalf("a frame outside the library has the address %#x", f.Address)
					}
				}
			}
		})
	}
}

// runningStacks returns the stacks of the node's threads that answer.
func runningStacks(t *testing.T, node *testcluster.Node) (stacks []*chtrace.Stack) {
	const sql = `SELECT arrayStringConcat(trace, ' ') FROM system.stack_trace
		WHERE thread_id IN (SELECT arrayJoin(thread_ids) FROM system.processes) AND notEmpty(trace)
		SETTINGS storage_system_stack_trace_pipe_read_timeout_ms = 10000`
	for line := range strings.Lines(node.Query(t, sql)) {
		stack := &chtrace.Stack{}
		for i, text := range strings.Fields(line) {
			address, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			stack.Frames = append(stack.Frames, &chtrace.Frame{Address: address, Interrupted: i == 0})
		}
		stacks = append(stacks, stack)
	}
	return stacks
}
