package server

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/source/conn"
)

type stackRow struct {
	Hash      uint64 `column:"stack_hash"`
	Addresses string `column:"list"` // decimal, separated by spaces
}

// readStacks gives the events' stacks their frames, with the names that the rows store.
func (r *reading) readStacks(ctx context.Context, filter countedFilter) error {
	names, err := r.readNames(ctx, filter)
	if err != nil {
		return err
	}
	pending := map[uint64][]stackKey{}
	for key := range r.stacks {
		pending[key.hash] = append(pending[key.hash], key)
	}
	var addresses []uint64
	err = queryTraceNodes(ctx, r.servers, conn.Bind("stacks", filter), func(row *stackRow) error {
		addresses = addresses[:0]
		for text := range strings.FieldsSeq(row.Addresses) {
			address, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return fmt.Errorf("reading an address of a stack: %w", err)
			}
			addresses = append(addresses, address)
		}
		for _, key := range pending[row.Hash] {
			frames := make([]*chtrace.Frame, len(addresses))
			for i, address := range addresses {
				frames[i] = names.frame(key, address, key.sampled && i == 0)
			}
			r.stacks[key].Frames = frames
		}
		delete(pending, row.Hash)
		return nil
	})
	// The notice about a setting covers the stacks that it leaves without frames.
	if err == nil && len(pending) > 0 && len(r.servers.suspectSettings()) == 0 {
		return fmt.Errorf("%s went missing during the read: a replica stopped answering, or rows expired. Try again",
			human.Count(len(pending), "stack"))
	}
	return err
}

// storedNames holds the entries of the columns symbols and lines.
type storedNames struct {
	byAddress map[addressKey][]storedName
	// frames caches the frames of addresses with one name. Most addresses recur, and interning hashes their long names.
	frames map[frameKey]*chtrace.Frame
}

type addressKey struct {
	build   *build
	address uint64
}

type frameKey struct {
	addressKey
	interrupted bool
}

type storedName struct {
	symbol, line string
	stackHash    uint64 // of one stack in which the address has this name
}

type nameRow struct {
	BuildHash uint64 `column:"build_hash"`
	StackHash uint64 `column:"stack_hash"`
	Address   uint64 `column:"frame"`
	Symbol    string `column:"name"`
	Line      string `column:"place"`
}

// readNames fetches each distinct stored name once.
func (r *reading) readNames(ctx context.Context, filter countedFilter) (storedNames, error) {
	names := storedNames{byAddress: map[addressKey][]storedName{}, frames: map[frameKey]*chtrace.Frame{}}
	if !r.logs.traceLog.has("symbols") {
		return names, nil
	}
	err := queryTraceNodes(ctx, r.servers, conn.Bind("names", filter), func(row *nameRow) error {
		key := addressKey{build: r.counts.builds[row.BuildHash], address: row.Address}
		name := storedName{symbol: row.Symbol, line: row.Line, stackHash: row.StackHash}
		names.byAddress[key] = append(names.byAddress[key], name)
		return nil
	})
	return names, err
}

// frame returns the frame for an address in a stack.
func (n storedNames) frame(stack stackKey, address uint64, interrupted bool) *chtrace.Frame {
	key := frameKey{addressKey: addressKey{build: stack.build, address: address}, interrupted: interrupted}
	if f := n.frames[key]; f != nil {
		return f
	}
	candidates := n.byAddress[key.addressKey]
	if isStandIn(address) && len(candidates) > 0 {
		// One stand-in covers a whole function, so the line of one row would be wrong for others.
		n.frames[key] = stack.build.scope.Frame(0, interrupted, candidates[0].symbol, "")
		return n.frames[key]
	}
	if len(candidates) == 1 {
		f := stack.build.scope.Frame(address, interrupted, candidates[0].symbol, candidates[0].line)
		n.frames[key] = f
		return f
	}
	// An address with several names lies in several runs of the server. Each name goes
	// to the stack that it came with, and the intern table spreads it to the rest of that run.
	var name storedName
	if i := slices.IndexFunc(candidates, func(c storedName) bool { return c.stackHash == stack.hash }); i >= 0 {
		name = candidates[i]
	}
	return stack.build.scope.Frame(address, interrupted, name.symbol, name.line)
}
